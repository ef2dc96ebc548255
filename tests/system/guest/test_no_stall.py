"""A sound worker never runs into memory.high, and none waits long for a governor that has stopped."""

import os
import signal

from harness import MIB, POOL, cgroup_of, cgroup_values, keyed_file, wait_for
from harness.policies import ABOVE_32M, BY_SIGNAL, QUIET
from harness.pools import policy_for, start_pool, wait_until_placed
from harness.systemd import unit_cgroup


def test_workers_that_fill_half_the_budget_at_once_never_cross_a_limit(run, trace, work):
    steps = f"await={work}/go" + " grow=20M free" * 3 + " grow=20M mark=done hold"
    governor = run(POOL, *[steps] * 8, budget="350M", settings={**BY_SIGNAL, "workers.high": "40M"})
    wait_until_placed(trace, trace.workers(8))
    (work / "go").touch()
    trace.wait("done", 8)
    assert keyed_file(cgroup_of(trace.master()).parent / "memory.events")["high"] == 0
    assert [event["action"] for event in governor.events()] == ["start"]


def test_the_daemon_notices_a_budget_that_no_single_worker_fills(daemon, units, journal, trace, work):
    unit = start_pool(units, "--replacement", QUIET, *[f"await={work}/go rate=8M grow=60M hold"] * 4)
    daemon.policy("shop", policy_for(unit, BY_SIGNAL, "200M"))
    daemon.start()
    wait_until_placed(trace, trace.workers(4))
    top = unit_cgroup(unit) / "memgov"
    wait_for(lambda: 160 * MIB < int((top / "memory.high").read_text().replace("max", "0")) < 190 * MIB)

    (work / "go").touch()
    journal.wait_event("recycle", reason="near-budget")
    journal.wait_event("recycled")
    assert keyed_file(top / "memory.events")["oom_kill"] == 0


def grows_while_stopped(governor_pid, worker, trace, work):
    """The worker passes workers.high while the governor is stopped, and is recycled once that runs again."""
    wait_until_placed(trace, [worker])
    top = cgroup_of(worker).parent
    os.kill(governor_pid, signal.SIGSTOP)
    try:
        (work / "go").touch()
        trace.wait("grown", pid=worker)
        assert set(cgroup_values(top, "memory.high").values()) == {"max"}
    finally:
        os.kill(governor_pid, signal.SIGCONT)
    wait_for(lambda: (top / "leader/memory.high").read_text() != "max\n")
    wait_for(lambda: (top / "memory.high").read_text() != "max\n")


def test_a_stopped_run_stalls_nobody(run, trace, work):
    governor = run(
        POOL, "--replacement", QUIET, f"await={work}/go grow=100M hold", budget="300M", settings=ABOVE_32M
    )
    [worker] = trace.workers(1)
    grows_while_stopped(governor.pid, worker, trace, work)
    governor.wait_event("warn", reason="governor-stalled")
    assert governor.wait_event("recycle")["pid"] == worker


def test_a_stopped_daemon_stalls_nobody(daemon, units, journal, trace, work):
    unit = start_pool(units, "--replacement", QUIET, f"await={work}/go grow=100M hold")
    daemon.policy("shop", policy_for(unit, ABOVE_32M, "300M"))
    daemon.start()
    [worker] = trace.workers(1)
    grows_while_stopped(daemon.pid, worker, trace, work)
    journal.wait_event("warn", reason="governor-stalled")
    assert journal.wait_event("recycle")["pid"] == worker
