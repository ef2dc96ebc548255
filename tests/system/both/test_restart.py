"""recycle.method = restart under `run`."""

import json
import signal

import pytest

from harness import AS_USER, HOG, IN_GUEST, POOL, alive, cgroup_of, holds_for, memgov, wait_for

RESTART = {"recycle.method": "restart", "workers.high": "32M", "workers.sustain": "300ms"}
LEAK = "rate=40M grow=1G"
slow_in_guest = pytest.mark.slow_in_guest


def first_then(work, first, later):
    """A command whose first start differs from the others. The shell does not stay."""
    return ["sh", "-c", f"mkdir {work}/started 2>/dev/null && exec {first}; exec {later}"]


@pytest.mark.parametrize("user", ["own", "ordinary"] if IN_GUEST else ["own"])
def test_a_leaker_is_restarted_and_the_run_ends_with_its_status(run, trace, work, request, user):
    if user == "ordinary":
        request.getfixturevalue("user_manager")
    command = first_then(work, f"{HOG} {LEAK}", f"{HOG} await={work}/end exit=3")
    options = ["--record", work / "recording", "--socket", work / "socket"]
    prefix = AS_USER if user == "ordinary" else []
    governor = run(*command, budget="400M", settings=RESTART, options=options, prefix=prefix)

    recycled = governor.wait_event("recycled")
    old, new = (entry.pid for entry in trace.wait("start", 2))
    assert recycled["pid"] == old
    assert governor.pids("recycle") == trace.pids("signal") == [old]
    assert governor.pids("start", reason="replacing") == [new]
    assert not IN_GUEST or cgroup_of(new).name.startswith("worker-")
    status = memgov("status", "--json", "--socket", work / "socket", "sh", prefix=prefix).stdout
    assert [worker["pid"] for worker in json.loads(status)["workloads"][0]["workers"]] == [new]

    (work / "end").touch()
    assert governor.wait() == 3
    assert "1 recycle" in governor.wait_event("finish")["message"]
    assert "hog" in memgov("report", work / "recording").stdout


@slow_in_guest
@pytest.mark.parametrize("script", ["{hog}; true", "trap true TERM; {hog}; true", "{hog} | cat"])
def test_a_server_behind_a_shell_is_told_and_nothing_piles_up(run, trace, script):
    server = f"{HOG} orphan=name=helper {LEAK}"
    governor = run("sh", "-c", script.format(hog=server), budget="400M", settings=RESTART)

    governor.wait_events("recycled", 2)
    for event in "start", "child":
        for pid in trace.pids(event)[:2]:
            assert len(trace.entries("signal", pid)) == 1
            assert not alive(pid)
    assert not governor.events("kill", reason="grace-ended")

    # A shell with a trap holds a stop back, as it would without memgov.
    if "trap" in script:
        governor.process.kill()
    else:
        governor.stop()
        assert not any(alive(entry.pid) for entry in trace.entries())


@slow_in_guest
def test_a_wrapper_may_clean_up_after_its_server(run, work):
    script = f"{HOG} {LEAK}; sleep 0.3; touch {work}/clean"
    governor = run("sh", "-c", script, budget="400M", settings={**RESTART, "recycle.grace": "30s"})

    governor.wait_event("recycled")
    assert (work / "clean").exists()


def test_a_worker_that_grew_goes_alone(run, trace):
    governor = run(POOL, "--replacement", "hold", f"sleep=1 {LEAK}", "hold", budget="400M", settings=RESTART)

    leaker, _ = trace.workers(2)
    assert governor.wait_event("recycled")["pid"] == leaker
    assert trace.pids("signal") == [leaker]
    assert len(trace.entries("master")) == 1


MASTER = """
import os, signal, sys, time
signal.signal(signal.SIGCHLD, lambda *_: sys.argv[1] == "fragile" and os._exit(1))
for steps in sys.argv[3:]:
    if os.fork() == 0:
        os.execv(sys.argv[2], [sys.argv[2], steps])
leaked = []
while not time.sleep(0.1):
    leaked.append(b"x" * (2 << 20 if sys.argv[1] == "leaking" else 0))
"""


@slow_in_guest
def test_a_master_that_grew_is_restarted_with_its_workers(run, trace):
    governor = run("python3", "-c", MASTER, "leaking", HOG, "hold", "hold", budget="400M", settings=RESTART)

    workers = trace.wait("start", 2)[:2]
    assert governor.wait_event("recycled")["pid"] == workers[0].value
    assert sorted(trace.pids("signal")[:2]) == sorted(worker.pid for worker in workers)
    assert not any(alive(worker.pid) for worker in workers)
    trace.wait("start", 4)


@slow_in_guest
def test_a_master_that_ends_with_its_worker_is_restarted_whole_from_then_on(run, trace):
    governor = run("python3", "-c", MASTER, "fragile", HOG, f"sleep=1 {LEAK}", "hold", settings=RESTART)

    first, second = governor.wait_events("recycle", 2)[:2]
    starts = trace.wait("start", 4)
    assert first["pid"] in (starts[0].pid, starts[1].pid)
    assert second["pid"] == starts[2].value


@slow_in_guest
@pytest.mark.parametrize(("budget", "high"), [("400M", "32M"), ("70M", "none")])
def test_a_server_that_is_merely_large_is_restarted_once(run, trace, budget, high):
    governor = run(HOG, "grow=64M hold", budget=budget, settings={**RESTART, "workers.high": high})

    governor.wait_event("warn", reason="no-candidate" if high == "none" else "limit-too-low")
    count = len(trace.entries("start"))
    holds_for(lambda: len(trace.entries("start")) == count, 2)
    assert count <= 3


@slow_in_guest
def test_it_waits_for_an_idle_moment(run, trace, work):
    settings = {**RESTART, "recycle.busy": "cpu"}
    governor = run(HOG, f"grow=40M spin={work}/idle hold", budget="400M", settings=settings)

    governor.wait_event("hold", reason="busy")
    assert not trace.pids("signal")
    (work / "idle").touch()
    governor.wait_event("recycle")
    assert [entry.event for entry in trace.entries()][2:3] == ["spun"]


@slow_in_guest
def test_it_backs_off_and_a_stop_meanwhile_ends_the_run(run, trace):
    governor = run(HOG, "rate=60M grow=1G", budget="120M", settings={"recycle.method": "restart"})

    governor.wait_events("recycle", 5)
    starts = trace.entries("start")
    assert starts[4].time - starts[3].time > 1.5
    wait_for(lambda: not alive(starts[4].pid))
    assert governor.stop() == 0
    assert not any(alive(entry.pid) for entry in trace.entries())


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(signal.SIGQUIT, marks=slow_in_guest)])
def test_a_stop_during_a_restart_starts_nothing(run, trace, number):
    governor = run(HOG, "term-sleep=2 grow=40M hold", budget="400M", settings=RESTART)

    trace.wait("signal")
    assert governor.stop(number) == 0
    assert [entry.event for entry in trace.entries()] == ["start", "grown", "signal", "exit"]


@slow_in_guest
def test_one_that_ignores_the_signal_is_killed_and_replaced(run, trace):
    governor = run(
        HOG, "ignore-term grow=40M hold", budget="400M", settings={**RESTART, "recycle.grace": "1s"}
    )

    assert governor.wait_event("kill", reason="grace-ended")["pid"] == trace.wait("start", 2)[0].pid
    governor.process.kill()


def test_jobs_cannot_be_restarted():
    done = memgov("run", "--policy", "make", "--set", "recycle.method=restart", "--", "true")
    assert done.returncode == 125
    assert "a restart would lose the work of every job" in done.stderr
