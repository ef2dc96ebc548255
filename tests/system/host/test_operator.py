"""status, why, doctor, the operator's orders and the control socket, against `memgov run --socket`."""

import json
import os
import re
import subprocess
import time

import pytest

from harness import HOG, MEMGOV, MIB, POOL, alive, holds_for, memgov, memgov_command, sh, wait_for
from harness.policies import ABOVE_32M, BY_SIGNAL, HEAVY, QUIET
from harness.process import children_of
from harness.terminal import Terminal
from harness.verbs import HOSTILE, HOSTILE_IN_JSON, HOSTILE_PLAIN, ask, connect, is_plain, refusal, say

AT = ("--socket", "control")
VERBS = ["status", "top", "why", "doctor", "recycle", "pause", "resume"]


@pytest.fixture
def start(run, work, trace, monkeypatch):
    """start(*workers) returns the run and the workers' PIDs. A socket's path is short, so it is relative."""
    monkeypatch.chdir(work)

    def start(*workers, replacement=QUIET, settings=BY_SIGNAL):
        started = run(
            POOL, "--replacement", replacement, *workers, budget="2G", settings=settings, options=AT
        )
        pids = trace.workers(len(workers))
        wait_for(lambda: set(pids) <= set(listed()) or started.events("recycle"))
        return started, pids

    return start


@pytest.fixture
def terminal(work, on_failure):
    """terminal(*arguments) runs memgov in tmux."""
    opened = []

    def start(*arguments, **options):
        (work / f"tmux{len(opened)}").mkdir()
        command = ["env", "--chdir", work, *memgov_command(*arguments)]
        opened.append(Terminal(work / f"tmux{len(opened)}", command, **options))
        on_failure("screen", opened[-1].screen)
        return opened[-1]

    yield start
    for one in opened:
        one.close()


def workload(*arguments):
    return ask("status", *AT, *arguments)["workloads"][0]


def listed():
    return {worker["pid"]: worker for worker in workload()["workers"]}


def wait_for_weight(pid, mebibytes):
    wait_for(lambda: listed()[pid]["weight"] >= mebibytes * MIB)


def rows(text):
    """The PIDs of a table of workers, in order."""
    return [int(pid) for pid in re.findall(r"^ *(\d+)  ", text, re.MULTILINE)]


def test_status_shows_weight_growth_and_time_left(start, trace):
    _, (light, leaker, heavy) = start(
        QUIET, "grow=8M rate=1M grow=400M", "grow=90M hold", settings={"workers.high": "500M"}
    )
    wait_for_weight(heavy, 90)
    leak = wait_for(lambda: (worker := listed()[leaker])["seconds_left"] and worker)
    assert leak["seconds_left"] == pytest.approx(
        (500 * MIB - leak["weight"]) / leak["growth_per_minute"] * 60
    )
    wait_for(lambda: listed()[heavy]["growth_per_minute"] == 0)

    status = workload()
    assert (status["budget"], status["n_workers"], status["state"]) == (2048 * MIB, 3, "ok")
    assert status["growth_per_minute"] == sum(worker["growth_per_minute"] for worker in status["workers"])
    assert not status["pressure_is_own"]
    assert "Pressure  not known" in say("status", *AT)
    assert status["used"] >= 100 * MIB
    assert rows(say("status", *AT)) == [heavy, leaker, light, trace.master()]
    assert "and 3 more" in say("status", *AT, "-n", 1)
    assert "never recycled" in say("status", *AT, trace.master())
    assert "'nope' is governed" in refusal("status", *AT, "nope")


@pytest.mark.needs_top
def test_1300_workers_stay_readable(run, work, terminal, monkeypatch):
    monkeypatch.chdir(work)
    started = run(
        POOL, *["hold"] * 1300, budget="4G", options=AT, env={**os.environ, "HOG_TRACE": os.devnull}
    )
    wait_for(lambda: (work / "control").exists() and workload("-n", 0)["n_workers"] == 1300)

    assert len(say("status", *AT).splitlines()) < 20
    assert len(rows(say("status", *AT, "--all"))) == 1301
    top = terminal("top", *AT)
    top.wait("1300 workers")
    top.press("p", "End")
    last = max(listed())
    wait_for(lambda: rows(top.screen())[-1:] == [last])
    assert "WEIGHT" in top.screen()

    # The reply is larger than a socket's buffer, so this client leaves some of it waiting.
    with connect("control") as deaf:
        deaf.sendall(b'{"version":1,"verb":"status"}\n')
        assert deaf.recv(1) == b"{"
        assert workload("-n", 0)["n_workers"] == 1300
    started.stop()
    assert not (work / "control").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_gets_no_names_and_a_bounded_share(start, work):
    _, workers = start(*["hold"] * 300)
    work.chmod(0o755)
    (work / "control").chmod(0o666)

    def request(verb):
        os.seteuid(65534)
        try:
            client = connect("control")
        finally:
            os.seteuid(0)
        with client:
            client.sendall(json.dumps({"version": 1, "verb": verb, "all": True}).encode() + b"\n")
            return client.makefile().readline()

    assert f'"pid":{workers[0]},' in request("status")
    assert not re.search('"(command|message)"|"pid":\\d+,"name"', request("status"))
    assert "only root" in request("pause")
    wait_for(lambda: any("too many requests" in request("status") for _ in range(500)))
    assert not workload()["paused"]


def test_pause_holds_back_a_recycle_until_resume(start, work):
    started, (worker,) = start(f"await={work}/go {HEAVY}", settings=ABOVE_32M)
    assert ask("pause", *AT, "pool")["results"][0]["changed"]
    assert not ask("pause", *AT, "--all")["results"][0]["changed"]
    (work / "go").touch()

    wait_for(lambda: listed()[worker].get("spared") == "paused")
    assert "above workers.high, but the workload is paused" in say("status", *AT, worker)
    assert "memgov resume pool" in refusal("recycle", *AT, worker)
    assert not started.events("recycle")

    say("resume", *AT, "pool")
    assert started.wait_event("recycle")["pid"] == worker
    assert len(started.events("start", reason="resumed")) == 1


def test_recycle_takes_the_named_worker_or_all_in_turn(start, trace):
    started, (named, *others) = start(QUIET, QUIET, QUIET)
    assert "never recycled" in refusal("recycle", *AT, trace.master())
    assert "--all" in refusal("recycle", *AT, "pool")

    say("recycle", *AT, named)
    assert started.wait_event("recycled")["pid"] == named
    assert started.pids("recycle", reason="requested") == [named]
    assert all(map(alive, others))

    assert "3 workers" in say("recycle", *AT, "--all", "pool")
    started.wait_events("recycled", 4)
    actions = [event["action"] for event in started.events() if event["action"].startswith("recycle")]
    assert actions == ["recycle", "recycled"] * 4


def test_a_pause_calls_off_requested_recycles(start, trace):
    started, workers = start(*["ignore-term mark=deaf hold"] * 3)
    trace.wait("deaf", 3)
    say("recycle", *AT, "--all", "pool")
    assert "called off: 2" in say("pause", *AT, "pool")
    say("resume", *AT, "pool")
    assert sorted(listed()[pid]["state"] for pid in workers) == ["leaving", "running", "running"]
    started.stop(9)


def test_recycle_refuses_a_part_of_a_worker(start):
    _, (worker,) = start("spawn=hold hold")
    (child,) = wait_for(lambda: children_of(worker))
    wait_for(lambda: listed()[worker]["processes"] == 2)
    assert f"only a part of worker {worker}" in refusal("recycle", *AT, child)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({}, "recycle.method = none"), ({**BY_SIGNAL, "workload.mode": "observe"}, "mode = observe")],
)
def test_recycle_keeps_to_the_policy(start, settings, cause):
    _, (worker,) = start(QUIET, settings=settings)
    assert cause in refusal("recycle", *AT, worker)
    holds_for(lambda: alive(worker), 1)


def test_why_tells_of_a_dead_worker_and_of_those_passed_over(start, work):
    started, (victim, sibling) = start(f"await={work}/go {HEAVY}", QUIET, settings=ABOVE_32M)
    (work / "go").touch()
    replacement = started.wait_event("recycled")["replacement"]
    events = ("--events", started.events_path)

    story = say("why", *events, victim)
    assert f"recycled worker {victim} (pool)" in story
    assert f"TERM to {victim}" in story
    assert re.search(rf"passed over: {sibling} \(pool\) .*, since it would free less", story)
    assert "Next      it is recycled once it has been above 32 MiB" in say("why", *events, *AT, sibling)

    def actions(*arguments):
        return [event["action"] for event in ask("why", *events, *arguments)["events"]]

    assert actions(victim) == ["recycle", "recycled"]
    assert actions(sibling) == ["recycle"]
    assert actions(replacement) == ["recycled"]
    assert actions("pool", "-n", 1) == ["recycled"]
    assert ask("why", *events, "--since", "1h")["events"] == started.events()
    assert actions("--since", time.strftime("%F", time.localtime(time.time() + 2 * 86400))) == []
    assert "no event names '1'" in refusal("why", *events, 1)


def test_why_names_the_line_of_a_bad_file(work):
    good = '{"time":1,"workload":"w","action":"warn","message":"\x9b31m"}\n'
    (work / "cut").write_text(good + good[:20])
    (work / "bad").write_text(good + "hello\n")
    assert len(ask("why", "--events", work / "cut")["events"]) == 1
    assert f"{work}/bad:2: " in refusal("why", "--events", work / "bad")
    assert "/dev/zero:1: " in refusal("why", "--events", "/dev/zero")
    assert "Is a directory" in refusal("why", "--events", work)


@pytest.mark.needs_top
def test_a_hostile_name_stays_text_in_every_output(start, work, terminal):
    started, (worker, sibling) = start(*[f"name={HOSTILE} {QUIET}"] * 2)
    wait_for(lambda: listed()[worker]["name"] == listed()[sibling]["name"] == HOSTILE_IN_JSON)
    assert HOSTILE_PLAIN in say("status", *AT)

    top = terminal("top", *AT, columns=160)
    top.wait(HOSTILE_PLAIN)
    assert "31m" not in top.screen("-e").replace(HOSTILE_PLAIN, "")
    terminal("top", *AT, sibling, columns=160).wait(f"{sibling} ({HOSTILE_PLAIN})", "Command")

    say("recycle", *AT, worker)
    started.wait_event("recycled")
    assert f"recycled worker {worker} ({HOSTILE_PLAIN})" in say("status", *AT)
    story = ("why", "--events", started.events_path, *AT, sibling)
    assert f"passed over: {sibling} ({HOSTILE_PLAIN})" in say(*story)
    assert ask(*story)["events"][0]["name"] == HOSTILE_IN_JSON
    assert HOSTILE_PLAIN in refusal("status", *AT, HOSTILE)
    assert is_plain((started.directory / "stderr").read_text() + started.events_path.read_text())


def test_check_lists_the_processes_that_match(outsider, work, trace):
    word = f"mark=w{os.getpid()}"
    hog = outsider(HOG, word, f"name={HOSTILE}", "hold")
    trace.wait("start")
    for name, glob in {"a": f"*{word}*", "b": f"*hog {word}*", "c": f"no-{word}"}.items():
        (work / f"{name}.ini").write_text(f"[match]\ncommand = {glob}\n")
    files = sorted(work.glob("*.ini"), reverse=True)

    match = {"pid": hog.pid, "command": f"{HOG} {word} name={HOSTILE_IN_JSON} hold"}
    found = {policy["name"]: policy["matches"] for policy in ask("check", "--matches", *files)["policies"]}
    assert found == {"a": [match], "b": [{**match, "taken_by": "a"}], "c": []}
    assert f"{hog.pid} {HOG} {word} name={HOSTILE_PLAIN}" in say("check", "--matches", *files)

    (work / "a.ini").write_text("[match]\nuser = no-such-user\n")
    assert "no user 'no-such-user'" in refusal("check", "--matches", work / "a.ini")


@pytest.mark.parametrize(
    ("request_bytes", "cause"),
    [
        (b"x" * 100_000, "shorter than 2048 bytes"),
        (b"\xff\0\n", "not JSON"),
        (b'{"version":2,"verb":"status"}\n', "another version"),
        (b'{"version":1,"verb":"explode"}\n', "'verb' must be"),
        (b'{"version":1,"verb":"pause","target":7}\n', "'target' must be"),
        (b'{"version":1,"verb":"pause"}\n', "name a workload"),
    ],
    ids=["oversized", "binary", "version", "verb", "target", "no-target"],
)
def test_a_bad_request_is_refused(start, request_bytes, cause):
    start(QUIET)
    with connect("control") as client:
        client.send(request_bytes)
        assert cause in json.loads(client.makefile().readline())["error"]
    assert not workload()["paused"]


def test_slow_clients_hold_nothing_up_and_are_dropped(start, work):
    started, (worker,) = start(f"await={work}/go {HEAVY}", settings=ABOVE_32M)
    with connect("control") as silent, connect("control") as halting:
        halting.sendall(b'{"version":1,')
        assert workload()["n_workers"] == 1
        halting.sendall(b'"verb":"status"}\n')
        assert json.loads(halting.makefile().readline())["workloads"]

        (work / "go").touch()
        assert started.wait_event("recycle")["pid"] == worker
        assert silent.recv(1) == b""
    # The end of memgov would close the connection too.
    assert started.stop() == 0


def test_a_run_takes_only_a_dead_socket(start, work):
    (work / "file").write_text("precious")
    assert "cannot listen" in refusal("run", "--socket", "file", "true", status=125)
    assert (work / "file").read_text() == "precious"

    started, _ = start(QUIET)
    assert (work / "control").stat().st_mode & 0o777 == 0o600
    assert "cannot listen" in refusal("run", *AT, "true", status=125)
    started.stop(9)
    wait_for(lambda: memgov("run", *AT, "true").returncode == 0)


@pytest.mark.needs_top
def test_top_sorts_opens_and_quits(start, terminal, trace):
    started, (steady, grower) = start(
        "grow=200M hold", "rate=2M grow=150M hold", settings={"workers.high": "250M"}
    )
    wait_for_weight(steady, 200)
    top = terminal("top", *AT)
    top.wait("1 workload, 2 workers", "▇▇")
    assert rows(top.screen()) == [steady, grower, trace.master()]

    top.press("g")
    wait_for(lambda: rows(top.wait("by growth"))[0] == grower)
    top.press("w", "r")
    assert rows(top.wait("by weight, reversed")) == [trace.master(), grower, steady]

    top.press("Enter")
    top.wait("pool: ok", "Pressure")
    top.press("End", "Enter")
    top.wait(f"{steady} (pool) in pool", "above 250 MiB")
    top.press("Left", "Left")
    top.wait("WORKLOAD")

    top.resize(40, 10)
    wait_for(lambda: "HISTORY" not in (screen := top.screen()) and len(rows(screen)) == 3)
    top.resize(5, 2)
    top.resize(100, 24)
    started.stop()
    top.wait("no answer")
    top.press("q")
    top.wait("status 0")


@pytest.mark.needs_top
def test_colour_width_and_locale_are_respected(start, terminal):
    start(QUIET)
    say("pause", *AT, "pool")
    for verb in ("status", "top"):
        for environment, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
            screen = terminal(verb, *AT, **environment)
            screen.wait("WEIGHT")
            assert ("\x1b[33m" in screen.screen("-e")) == coloured

    narrow = terminal("status", *AT, columns=36, rows=40)
    narrow.wait("WEIGHT", "status 0")
    assert max(len(line.rstrip()) for line in narrow.screen("-J").splitlines()) <= 36
    assert terminal("top", *AT, LC_ALL="C").wait("WEIGHT", "_").isascii()
    assert "Pressure" in say("top", *AT)


@pytest.mark.needs_top
def test_only_top_loads_ncurses():
    assert "curses" not in sh("ldd", MEMGOV)
    assert "ncursesw" in sh("ldd", f"{MEMGOV}-top")


def test_doctor_gives_a_fix_for_each_fault():
    done = memgov("doctor", "--json")
    findings = json.loads(done.stdout)["findings"]
    faults = {finding["topic"]: finding["fix"] for finding in findings if finding["grade"] == "fault"}
    assert done.returncode == bool(faults)
    assert all(faults.values())

    controllers = subprocess.run(
        ["cat", "/sys/fs/cgroup/cgroup.controllers"], capture_output=True, check=False
    )
    assert ("cgroups" in faults) == (b"memory" not in controllers.stdout)


@pytest.mark.parametrize("verb", VERBS)
def test_wrong_usage_is_status_2(verb):
    assert say(verb, "--help").startswith(f"Usage: memgov {verb}")
    assert "'--bogus'" in refusal(verb, "--bogus", status=2)
    assert "unexpected argument" in refusal(verb, "a", "b", status=2)
    refusal(verb, "", status=2)


@pytest.mark.parametrize("verb", ["status", "check", "report", "suggest"])
def test_the_option_at_fault_is_the_one_that_is_named(verb):
    assert "unknown option '-x'" in refusal(verb, "--json", "-xy", status=2)
    assert "unknown option '-x'" in refusal(verb, "name", "-xy", status=2)
    assert "unknown option '--json=1'" in refusal(verb, "name", "--json=1", status=2)
    assert f"unknown option '--{HOSTILE_PLAIN}'" in refusal(verb, f"--{HOSTILE}", status=2)


def test_job_names_the_option_at_fault():
    assert "unknown option '-xy'" in refusal("job", "--retry", "-xy", "true", status=2)


def test_nothing_of_memgovs_takes_the_place_of_a_closed_stream(work):
    script = 'test -e /proc/$$/fd/2 || targets=$(readlink /proc/$PPID/fd/[012]); echo "$targets" >targets'
    command = memgov_command("run", "--", "sh", "-c", script)
    sh("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", *command, cwd=work)
    assert (work / "targets").read_text().split() == ["/dev/null"] * 3


@pytest.mark.skipif(os.path.exists("/run/systemd/journal/socket"), reason="this host has a journal")
def test_why_does_not_blame_the_user_where_there_is_no_journal():
    complaint = memgov("why", "--socket", "nobody", "shop").stderr
    assert "there is no journal here" in complaint
    assert "be root" not in complaint


def test_a_limit_for_workers_on_one_process_is_a_problem(run, work, monkeypatch):
    monkeypatch.chdir(work)
    started = run(HOG, "grow=48M hold", budget="2G", settings=ABOVE_32M, options=AT)
    wait_for(lambda: (work / "control").exists() and workload()["state"] == "degraded")

    (fault,) = (problem for problem in workload()["problems"] if not problem["minor"])
    assert (fault["reason"], fault["key"]) == ("no-workers", "workers.high")
    assert fault["fix"] in say("status", *AT)
    assert fault["fix"] in started.wait_event("warn", reason="no-workers")["message"]


def test_keys_without_effect_are_named(start):
    started, _ = start(QUIET, settings={"workers.max": "1G", "recycle.command": "true"})
    wait_for(lambda: len(started.events("warn", reason="no-effect")) == 2)
    status = workload()
    assert status["state"] == "degraded"
    assert {p["key"] for p in status["problems"] if not p["minor"]} == {"workers.max", "recycle.command"}


def test_a_presets_key_that_is_left_unused_is_no_problem(start):
    start(QUIET, settings={"workload.preset": "celery", "recycle.busy": "none"})
    assert workload()["state"] == "ok"
