"""What only a cgroup can count, and the records of OOM kills."""

import pytest

from harness import MIB, POOL, alive
from harness.policies import ABOVE_32M, QUIET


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


def test_an_oom_record_names_the_child_that_died_and_its_size(run, trace):
    """The top process exits with status 0 as soon as its child is gone."""
    worker = "sleep=0.5 rate=40M spawn=grow=1G"
    governor = run(POOL, "--no-replace", worker, budget="200M", settings={"workers.max": "48M"})

    record = governor.wait_event("oom")
    assert record["pid"] == trace.pids("child")[0]
    assert 24 * MIB < record["bytes"] < 56 * MIB
