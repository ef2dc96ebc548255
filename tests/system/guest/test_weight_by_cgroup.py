"""What only a cgroup can count, and the records of OOM kills."""

import pytest

from harness import HOG, MIB, POOL, alive, holds_for
from harness.policies import ABOVE_32M, QUIET, QUIET_SECONDS
from harness.pools import policy_for, start_pool, wait_until_placed


@pytest.mark.parametrize(
    "kind", ["pipes", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("sockets", "memfds"))]
)
def test_a_leak_of_kernel_memory_counts_against_its_worker(run, trace, kind):
    workers = [f"sleep=0.5 rate=20M {kind}=100M hold", "grow=20M hold"]
    governor = run(POOL, "--replacement", QUIET, *workers, budget="200M", settings=ABOVE_32M)
    leaker, sibling = trace.workers(2)

    assert governor.wait_event("recycled")["pid"] == leaker
    assert governor.events("recycle")[0]["reason"] == "above-high"
    assert alive(sibling)


def test_an_oom_name_files_the_child_that_died_and_its_size(run, trace):
    """The top process exits with status 0 as soon as its child is gone."""
    worker = "sleep=0.5 rate=40M spawn=grow=1G"
    governor = run(POOL, "--no-replace", worker, budget="200M", settings={"workers.max": "48M"})

    record = governor.wait_event("oom")
    assert record["pid"] == trace.pids("child")[0]
    assert 24 * MIB < record["bytes"] < 56 * MIB


FREES = "rate=60M" + " lazy=12M" * 6 + " hold"
LEAKS = "rate=30M pipes=48M hold"


@pytest.mark.slow
def test_the_daemon_weighs_a_pools_workers_as_run_does(daemon, units, journal, trace, work):
    steps = [FREES, LEAKS, "rate=30M thread=grow=48M"]
    unit = start_pool(units, *(f"await={work}/go {each}" for each in steps))
    daemon.policy("shop", policy_for(unit, budget="300M"))
    daemon.start()
    workers = trace.workers(3)
    wait_until_placed(trace, workers)
    (work / "go").touch()

    trace.wait("grown", 6, pid=workers[0])
    journal.wait_events("recycled", 2)
    holds_for(lambda: sorted(journal.pids("recycle")) == sorted(workers[1:]), QUIET_SECONDS)


@pytest.mark.slow
def test_a_unit_is_weighed_by_its_pipes_and_not_by_what_it_has_freed(daemon, units, journal, trace):
    stem = units.name("weight").removesuffix(".service")
    units.start(HOG, FREES, name=f"{stem}@frees.service")
    trace.wait("grown", 6)
    leaker = units.start(HOG, LEAKS, name=f"{stem}@leaks.service")
    daemon.policy("f", {"match.units": f"{stem}@*.service", "workers.high": "32M"})
    daemon.start()

    def warned():
        return {event["unit"] for event in journal.events("warn", reason="above-high")}

    journal.wait_event("warn", reason="above-high")
    holds_for(lambda: warned() == {leaker}, QUIET_SECONDS)
