"""`memgov report` and `memgov suggest`, on recordings that the tests write."""

import json
import resource
from html.parser import HTMLParser

import pytest

from harness import CHECKOUT, MIB, memgov

VERSION_1 = CHECKOUT / "tests/data/recordings/version-1.rec"
HOSTILE = "</title><script>alert(1)</script>\"'&amp;\x1b[2J\n[recycle]\nmethod=command\u202e%s%n"


def write(path, programs, *, command="tofu", status=0, events=(), **header):
    """A recording of one moment. `programs` holds a name and a weight in MiB for each process."""
    sample = {"type": "sample", "ms": 10, "weight": sum(mib for _, mib in programs) * MIB}
    sample["new"] = [[pid, name, pid] for pid, (name, _) in enumerate(programs, 1)]
    sample["weights"] = [[pid, mib * MIB] for pid, (_, mib) in enumerate(programs, 1)]
    lines = [{"format": "memgov-recording", "version": 1, "command": command, **header}, sample]
    lines += [{"type": "event", "ms": 20, **event} for event in events]
    if status is not None:
        lines.append({"type": "end", "ms": 1000, "status": status})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def plan(path, version, mib, **options):
    return write(path, [("tofu", 300)] + [(f"terraform-provider-aws_v{version}_x5", mib)] * 8, **options)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_version_1_always_opens():
    report = json.loads(memgov("report", "--json", VERSION_1).stdout)
    assert (report["peak"], report["peak_seconds"], report["peak_used"]) == (400 * MIB, 6, 300 * MIB)
    assert (report["budget"], report["stall_seconds"], report["status"]) == (512 * MIB, 0.3, 0)
    assert report["unattributed"] == 40 * MIB
    assert report["actions"] == {"recycle": 1, "recycled": 1}
    assert [(p["name"], p["share"], p["at_once"], p["started"]) for p in report["programs"]] == [
        ("python", 65, 3, 4),
        ("convert-im6.q16", 25, 1, 1),
        ("sh", 0, 1, 1),
    ]


def test_a_recording_cut_short_opens_from_a_pipe_and_says_so():
    text = VERSION_1.read_text()
    result = memgov("report", "-", input=text[: text.index("above-high")])
    assert result.returncode == 0
    assert "cut short after 6 s" in result.stdout
    assert "400 MiB" in result.stdout


def test_the_gate_names_the_program_that_grew(work):
    old, new = plan(work / "old", "4.66.1", 100), plan(work / "new", "4.67.0", 125)
    result = memgov("report", new, "--baseline", old, "--tolerance", "10%")
    assert result.returncode == 1
    assert "terraform-provider-aws grew by 200 MiB (+25.0%), from 800 MiB to 1,000 MiB" in result.stdout
    assert "tofu grew" not in result.stdout
    assert memgov("report", new, "--baseline", old, "--tolerance", "20%").returncode == 0
    assert memgov("report", old, "--baseline", new).returncode == 0
    assert memgov("report", new, "--baseline", old, "--baseline", new, "--baseline", new).returncode == 0


def test_the_gate_does_not_vouch_for_half_a_run(work):
    whole, cut = plan(work / "whole", "1.0", 100), plan(work / "cut", "1.0", 100, status=None)
    assert memgov("report", cut, "--baseline", whole).returncode == 2
    assert "cannot be a baseline" in memgov("report", whole, "--baseline", cut).stderr
    failed = plan(work / "failed", "1.0", 10, status=1)
    assert "another status" in memgov("report", failed, "--baseline", whole).stdout
    assert memgov("report", write(work / "empty", []), "--baseline", whole).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["one", "two"], "takes one recording"),
        ([VERSION_1, "--tolerance", "5%"], "needs a --baseline"),
        ([VERSION_1, "--baseline", VERSION_1, "--tolerance", "5"], "such as 10%"),
        ([VERSION_1, "--baseline"], "a value must follow '--baseline'"),
        ([VERSION_1, "--htm1"], "unknown option '--htm1'"),
        ([VERSION_1, *["--baseline", VERSION_1] * 33], "at most 32"),
        ([CHECKOUT / "missing"], "No such file"),
        ([CHECKOUT / "Makefile"], "Makefile:1: it is not a memgov recording"),
        (["/dev/zero"], "/dev/zero:1: it is not a memgov recording"),
    ],
)
def test_trouble_is_status_2(arguments, complaint):
    result = memgov("report", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_the_page_spares_a_recording_on_standard_input(work):
    recording = work / "plan.rec"
    recording.write_bytes(VERSION_1.read_bytes())
    with recording.open() as stream:
        assert memgov("report", "-", "--html", recording, stdin=stream).returncode == 2
    assert recording.read_bytes() == VERSION_1.read_bytes()


def test_a_newer_version_is_refused(work):
    result = memgov("report", write(work / "new", [], version=2))
    assert result.returncode == 2
    assert "version 2" in result.stderr
    assert "newer memgov" in result.stderr


def test_the_page_never_replaces_a_recording(work):
    recording = plan(work / "plan", "1.0", 100)
    assert memgov("report", recording, "--html", recording).returncode == 2
    assert memgov("report", recording).returncode == 0


def test_hostile_names_stay_text(work):
    event = {"action": "oom", "reason": HOSTILE, "name": HOSTILE, "pid": 1}
    bad = write(work / "bad", [(HOSTILE, 900)], command=HOSTILE, backend=HOSTILE, events=[event])
    old = write(work / "old", [("sh", 1)])

    text = memgov("report", bad, "--baseline", old, "--html", work / "page.html").stdout
    assert "\\x1b[2J\\x0a[recycle]" in text
    assert all(line.isprintable() for line in text.split("\n"))

    page = Page(work / "page.html")
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href", "style"}
    assert "</title><script>alert(1)</script>\"'&amp;\\x1b[2J" in page.text
    assert json.loads(memgov("report", "--json", bad).stdout)["programs"][0]["name"] == HOSTILE


def test_a_large_recording_opens_in_little_memory(work):
    """Under a limit on its data that is smaller than the file."""
    if "sanitize" in memgov("--version").args[0]:
        pytest.skip("ASan reserves terabytes")
    recording = write(work / "large", [("make", 1)], status=None)
    with recording.open("a") as out:
        for pid in range(2, 200_000):
            changes = f'"gone":[{pid - 1}],"new":[[{pid},"job{pid}x",{pid}]],"weights":[[{pid},{pid}]]'
            out.write(f'{{"type":"sample","ms":{pid}000,"weight":{pid},{changes}}}\n')
    limit = 20 * MIB
    assert recording.stat().st_size > limit

    result = memgov(
        "report",
        "--json",
        recording,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert sum(program["started"] for program in json.loads(result.stdout)["programs"]) == 199_999


@pytest.mark.parametrize(
    ("header", "preset", "high"),
    [
        ({"command": "tofu"}, "terraform", None),
        ({"command": "php-fpm8.2"}, "php-fpm", 384 * MIB),
        ({"command": "python3", "preset": "gunicorn"}, "gunicorn", 384 * MIB),
        ({"command": "unheard-of"}, None, None),
        ({"command": HOSTILE, "preset": "../policies/gunicorn"}, None, None),
    ],
)
def test_a_suggestion_passes_check(work, header, preset, high):
    recording = plan(work / "run", "1.0", 100, **header)
    policy = work / "suggested.ini"
    policy.write_text(memgov("suggest", recording).stdout)
    assert memgov("check", policy).returncode == 0
    assert "\n[recycle]" not in policy.read_text()

    suggestion = json.loads(memgov("suggest", "--json", recording).stdout)
    assert (suggestion["preset"], suggestion["budget"], suggestion["high"]) == (preset, 1536 * MIB, high)
    assert suggestion["policy"] == policy.read_text()


def build(path, moments, events=()):
    """A recording of jobs of one program. Each moment gives the MiB of the jobs that are alive, by PID."""
    lines, alive = [{"format": "memgov-recording", "version": 1, "command": "make"}], set()
    for ms, jobs in enumerate(moments):
        lines.append(
            {"type": "sample", "ms": ms, "weight": sum(jobs.values()) * MIB, "gone": list(alive - set(jobs))}
        )
        lines[-1]["new"] = [[pid, "cc1", pid] for pid in set(jobs) - alive]
        lines[-1]["weights"] = [[pid, mib * MIB] for pid, mib in jobs.items()]
        alive = set(jobs)
    lines += [{"type": "event", "ms": 99, **event} for event in events] + [
        {"type": "end", "ms": 99, "status": 0}
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def verdict(*arguments):
    done = memgov("report", "--json", *arguments)
    return done.returncode, json.loads(done.stdout)["comparison"]["basis"]


def test_jobs_that_overlap_by_chance_pass_and_more_or_larger_ones_fail(work):
    apart = build(work / "apart", [{1: 50, 2: 10}, {2: 50, 3: 10}])
    assert verdict(build(work / "r", [{1: 50, 2: 50}, {3: 10}]), "--baseline", apart) == (0, "chance")
    assert verdict(build(work / "r", [{1: 30, 2: 30, 3: 30}]), "--baseline", apart) == (1, "peak")
    assert verdict(build(work / "r", [{1: 70, 2: 10}, {2: 70}]), "--baseline", apart) == (1, "peak")


def test_a_throttled_build_is_judged_by_its_jobs(work):
    frozen = [{"action": "freeze", "reason": "no-room"}]
    old = build(work / "old", [{1: 100, 2: 100}, {3: 100}], frozen)
    assert verdict(build(work / "r", [{1: 140, 2: 60}, {2: 140}], frozen), "--baseline", old) == (1, "jobs")
    assert verdict(build(work / "r", [{1: 100, 2: 100, 3: 100}], frozen), "--baseline", old) == (0, "jobs")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--tolerance 30M", 0),
        ("--tolerance 10M", 1),
        ("--tolerance 10M --tolerance 25%", 0),
        ("--tolerance 30M --tolerance 5%", 0),
        ("--tolerance 30M --max 110M", 1),
        ("--tolerance 30", 2),
    ],
)
def test_tolerances_and_a_ceiling(work, options, status):
    old, new = write(work / "old", [("a", 100)]), write(work / "new", [("a", 120)])
    assert memgov("report", new, "--baseline", old, *options.split()).returncode == status


def test_a_ceiling_and_a_first_run_need_no_baseline(work):
    recording = write(work / "new", [("a", 120)])
    assert [memgov("report", recording, "--max", size).returncode for size in ("120M", "119M")] == [0, 1]

    refused = memgov("report", recording, "--baseline", work / "none")
    assert refused.returncode == 2 and "--allow-missing" in refused.stderr
    allowed = memgov("report", recording, "--baseline", work / "none", "--allow-missing")
    assert allowed.returncode == 0 and "no baseline yet" in allowed.stdout


def test_markdown_keeps_names_as_text(work):
    name = "a|b <img src=x> [c](http://d.e) *f* `g`\n# h"
    recording = write(work / "r", [(name, 120)], command=name)
    text = memgov("report", "--markdown", recording, "--max", "1M").stdout

    assert "**Failed: the peak of 120 MiB is above the maximum of 1 MiB.**" in text
    escaped = r"a\|b \<img src\=x\> \[c\]\(http\://d\.e\) \*f\* \`g\`\\x0a\# h"
    assert f"### Memory of {escaped}\n" in text and f"| {escaped} | 120 MiB |" in text


def test_a_signal_to_what_a_worker_left_behind_is_no_kill(work):
    events = [{"action": "kill", "reason": reason, "pid": 1} for reason in ("left-behind", "grace-ended")]
    recording = write(work / "run", [("worker", 50)], events=events)
    assert json.loads(memgov("report", "--json", recording).stdout)["actions"] == {"kill": 1}
