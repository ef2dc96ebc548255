"""What counts in a worker's weight, and what does not."""

import pytest

from harness import MIB, POOL, holds_for
from harness.policies import ABOVE_32M, BY_SIGNAL, QUIET, QUIET_SECONDS

FREES_72M = "rate=60M" + " lazy=12M" * 6


def assert_left_alone(governor, trace):
    holds_for(lambda: not governor.events("recycle"), QUIET_SECONDS)
    assert not trace.entries("signal")


def test_pages_freed_with_madv_free_count_only_when_written_again(run, trace, work):
    worker = f"{FREES_72M} await={work}/go rewrite burn=0.1 hold"
    governor = run(POOL, "--replacement", QUIET, worker, budget="400M", settings=ABOVE_32M)
    trace.wait("grown", 6)
    assert_left_alone(governor, trace)

    (work / "go").touch()
    assert governor.wait_event("recycle")["bytes"] > 32 * MIB


@pytest.mark.slow_in_guest
def test_pages_freed_with_madv_free_do_not_fill_the_budget(run, trace):
    governor = run(POOL, *[f"{FREES_72M} hold"] * 2, budget="100M", settings=BY_SIGNAL)
    trace.wait("grown", 12)
    assert_left_alone(governor, trace)


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("mib", [24, 96])
def test_an_orphans_pages_count_once_until_it_writes_them(run, trace, work, mib):
    """The smaller is read through smaps_rollup, and the larger through pagemap."""
    worker = f"grow={mib}M sleep=0.3 orphan=hold await={work}/go orphan=rewrite hold"
    settings = {**BY_SIGNAL, "workers.high": f"{mib * 3 // 2}M"}
    governor = run(POOL, "--replacement", QUIET, worker, budget="600M", settings=settings)
    trace.wait("child")
    assert_left_alone(governor, trace)

    (work / "go").touch()
    trace.wait("child", 2)
    governor.wait_event("recycle")


@pytest.mark.parametrize("delay", [0, pytest.param(0.5, marks=pytest.mark.slow_in_guest)])
def test_a_process_is_weighed_after_its_main_thread_has_exited(run, trace, delay):
    worker = f"sleep={delay} rate=30M thread=grow=200M"
    governor = run(POOL, "--replacement", QUIET, worker, budget="400M", settings=ABOVE_32M)

    assert [governor.wait_event("recycled")["pid"]] == trace.workers(1) == trace.pids("exit")
