"""The course of a recycle, and what can go wrong with it."""

import os
import signal

import pytest

from harness import POOL, alive, holds_for, wait_for
from harness.policies import ABOVE_32M, BY_SIGNAL, HEAVY, QUIET, QUIET_SECONDS


def most_down_at_once(governor):
    down = most = 0
    for event in governor.events():
        down += {"recycle": 1, "recycled": -1}.get(event["action"], 0)
        most = max(most, down)
    return most


@pytest.mark.slow_in_guest
def test_a_limit_below_a_fresh_worker_brings_one_warning_and_no_loop(run, trace):
    governor = run(POOL, HEAVY, HEAVY, budget="400M", settings=ABOVE_32M)

    warning = governor.wait_event("warn", reason="limit-too-low")
    assert "32 MiB" in warning["message"]
    tries = len(governor.events("recycle"))
    # The other worker's line may be one step behind.
    holds_for(lambda: len(governor.events("recycle")) <= tries + 1, 2 * QUIET_SECONDS)
    assert tries <= 8
    assert len(governor.events("warn", reason="limit-too-low")) == 1


@pytest.mark.slow_in_guest
def test_no_more_than_concurrency_are_down_at_once(run, trace):
    settings = {**ABOVE_32M, "recycle.concurrency": 2}
    workers = ["term-sleep=1.5 grow=36M hold"] * 4
    governor = run(POOL, "--replacement", QUIET, *workers, budget="400M", settings=settings)

    governor.wait_events("recycled", 4)
    assert most_down_at_once(governor) == 2
    assert sorted(governor.pids("recycle")) == sorted(trace.pids("signal")) == sorted(trace.workers(4))


@pytest.mark.slow_in_guest
def test_a_replacement_that_never_gets_ready_is_not_called_missing(run):
    settings = {**ABOVE_32M, "recycle.ready_command": "false", "recycle.replace_timeout": "3s"}
    governor = run(POOL, "--replacement", QUIET, "grow=36M hold", QUIET, budget="400M", settings=settings)
    message = governor.wait_event("warn", reason="no-replacement")["message"]
    assert "no replacement passed recycle.ready_command" in message


@pytest.mark.parametrize("stubbornness", ["ignores", "stopped"])
def test_a_worker_that_stays_is_killed_after_its_grace(run, trace, stubbornness):
    settings = {**ABOVE_32M, "recycle.grace": "1s"}
    governor = run(POOL, "--replacement", QUIET, f"ignore-term {HEAVY}", budget="400M", settings=settings)
    [worker] = trace.workers(1)
    if stubbornness == "stopped":
        trace.wait("grown")
        os.kill(worker, signal.SIGSTOP)

    governor.wait_event("recycled")
    [recycle], [kill] = governor.events("recycle"), governor.events("kill")
    assert (kill["pid"], kill["reason"]) == (worker, "grace-ended")
    assert kill["time"] - recycle["time"] > 0.9
    assert trace.killed() == [worker]


@pytest.mark.slow_in_guest
def test_recycling_pauses_when_no_replacement_comes(run, trace):
    settings = {**ABOVE_32M, "recycle.replace_timeout": "1s"}
    governor = run(POOL, "--no-replace", HEAVY, HEAVY, budget="400M", settings=settings)

    governor.wait_event("hold", reason="recycling-paused")
    assert governor.pids("warn", reason="no-replacement") == governor.pids("recycle")
    holds_for(lambda: len(trace.entries("signal")) == 1, QUIET_SECONDS)
    assert governor.pids("recycle") == trace.pids("signal")
    assert not governor.events("recycled")


@pytest.mark.slow_in_guest
def test_observe_mode_tells_what_it_would_do_and_does_nothing(run, trace):
    settings = {**ABOVE_32M, "workload.mode": "observe", "recycle.grace": "500ms"}
    governor = run(POOL, "grow=80M hold", QUIET, budget="50M", settings=settings)
    heavy = trace.workers(2)[0]

    recycle = governor.wait_event("recycle")
    assert (recycle["pid"], recycle["dry_run"]) == (heavy, True)
    trace.wait("grown", pid=heavy)
    holds_for(lambda: alive(heavy) and not trace.entries("signal"), QUIET_SECONDS)
    assert governor.pids("recycle").count(heavy) == 1


@pytest.mark.slow_in_guest
def test_a_busy_worker_goes_all_the_same_rather_than_break_the_budget(run, trace):
    settings = {**BY_SIGNAL, "recycle.busy": "children"}
    governor = run(
        POOL, "--replacement", QUIET, "child grow=60M rate=8M grow=1G", budget="100M", settings=settings
    )
    [worker] = trace.workers(1)

    assert governor.wait_event("recycle")["pid"] == worker
    wait_for(lambda: not alive(worker))
    assert governor.pids("hold", reason="busy") == [worker]
    assert not governor.events("oom")


@pytest.mark.slow_in_guest
def test_the_next_recycle_waits_until_the_replacement_has_started(run, trace, work):
    workers = [f"grow=16M sleep=2 mark=settled await={work}/go grow=32M hold"] * 2
    loading = "rate=4M grow=12M mark=serves hold"
    governor = run(POOL, "--replacement", loading, *workers, budget="400M", settings=ABOVE_32M)
    trace.wait("settled", 2)
    (work / "go").touch()

    governor.wait_events("recycle", 2)
    assert trace.entries("serves")
