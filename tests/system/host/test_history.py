"""`memgov report` and `memgov suggest`, on histories that the tests write."""

import json
import time

import pytest

from harness import MIB, memgov

HOUR = 3600
FIRST_LINE = {"format": "memgov-history", "version": 1}
MARKUP = "<script>*[x]\x1b[2J"


def recording(workload, mib, *, hours=2, name="app", leaks=False, events=(), **header):
    """One period, which ended an hour ago."""
    start, ms = int(time.time()) - (hours + 1) * HOUR, hours * HOUR * 1000
    sample = {
        "type": "sample",
        "ms": ms,
        "weight": mib * MIB,
        "new": [[1, name, 1]],
        "weights": [[1, mib * MIB]],
    }
    return [
        {"workload": workload},
        {"format": "memgov-recording", "version": 1, "time": start, "command": workload, **header},
        *(
            {"type": "event", "ms": 5, "action": action, "reason": "above-high", "name": name}
            for action in events
        ),
        {**sample, "leaks": [[1, MIB, 40 * MIB]]} if leaks else sample,
    ]


def write(directory, number, *lines, first=FIRST_LINE):
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in [first, *lines])
    (directory / f"{number:06}-{number:016x}.history").write_text(text)


@pytest.fixture
def history(work):
    write(
        work,
        1,
        *recording("big", 900, unit="large.service"),
        *recording("shop", 300, name=MARKUP, leaks=True, events=["recycle"], dry_run=True),
        *recording("queue", 100, name="queue@7.service", events=["oom"]),
    )
    return lambda verb, *arguments, **options: memgov(verb, "--directory", work, *arguments, **options)


def test_the_digest_has_the_worst_first_and_names_the_leaker(history):
    assert [each["name"] for each in json.loads(history("report", "--json").stdout)["workloads"]] == [
        "queue",
        "shop",
        "big",
    ]
    assert history("report").stdout.startswith("3 workloads, worst first. Leaking: shop.\n")


@pytest.mark.parametrize("name", [[], ["shop"]])
def test_each_form_shows_the_leak_and_the_dry_run_as_plain_text(history, work, name):
    text = history("report", "--html", work / "page.html", *name).stdout
    markdown, page = history("report", "--markdown", *name).stdout, (work / "page.html").read_text()

    for output in text, markdown, page:
        assert "growing 1 MiB/min from 40 MiB to 300 MiB" in output
        assert "observe mode would have done 1 recycle" in output
        assert "\x1b" not in output
    assert "<script>" not in markdown + page
    assert "<svg" in page


@pytest.mark.parametrize(("name", "mib"), [("large", 900), ("large.service", 900), ("queue@7", 100)])
def test_a_unit_is_found_by_its_name(history, name, mib):
    assert json.loads(history("report", "--json", name).stdout)["peak"] == mib * MIB


def test_a_file_comes_before_a_workload(history, work):
    (work / "shop").write_text("text\n")
    assert "not a memgov recording" in memgov("report", "shop", cwd=work).stderr
    assert history("report", "shop", cwd=work).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shpo"], "no such workload or unit; 'memgov report' lists the workloads"),
        (["shop", "--since", "10min"], "nothing on shop in the last 10 min"),
        (["shop", "--since", "7"], "such as 12h or 7d"),
        (["shop", "--since", "yesterday"], "such as 12h or 7d"),
        (["./shop"], "not for a recording"),
        (["shop", "--directory", "/nonexistent"], "there is no history in /nonexistent"),
    ],
)
@pytest.mark.parametrize("verb", ["report", "suggest"])
def test_an_error_names_the_way_out(history, verb, arguments, message):
    result = history(verb, *arguments)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert message in result.stderr


def test_damage_and_newer_files_are_named_and_the_rest_is_read(history, work):
    write(work, 2, *recording("big", 999), first={**FIRST_LINE, "version": 2})
    write(work, 3, *recording("big", 1)[:2], {"type": "sample"}, *recording("big", 998), *recording("new", 5))
    result = history("report", "--json")

    peaks = {each["name"]: each["peak"] // MIB for each in json.loads(result.stdout)["workloads"]}
    assert peaks == {"big": 900, "shop": 300, "queue": 100, "new": 5}
    assert "a newer memgov wrote it" in result.stderr
    assert ".history:4: 'ms' is missing; the rest of big in this file is left out" in result.stderr


def test_a_suggestion_is_a_policy_and_says_what_it_lacks(history, work):
    policy = history("suggest", "shop").stdout
    assert "leaks: it grew by 1 MiB/min" in policy
    assert "too little to go by" in policy
    assert "high = 60M" in policy
    (work / "shop.ini").write_text(policy)
    assert memgov("check", work / "shop.ini").returncode == 0
