"""Busy workers finish first."""

import pytest

from harness import POOL, holds_for
from harness.policies import ABOVE_32M, QUIET, QUIET_SECONDS

# For each check: a worker that is busy until the file exists, and the settings.
CHECKS = {
    "cpu": ("grow=48M spin={done} hold", {}),
    "children": ("grow=48M spawn=await={done} hold", {}),
    "command": ("grow=48M hold", {"recycle.busy_command": "test ! -e {done}"}),
}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.slow_in_guest
def test_a_busy_worker_is_recycled_once_it_is_idle(run, trace, work, check):
    steps, more = CHECKS[check]
    done = work / "done"
    settings = {**ABOVE_32M, "recycle.busy": check, **{k: v.format(done=done) for k, v in more.items()}}
    governor = run(POOL, "--replacement", QUIET, steps.format(done=done), budget="400M", settings=settings)
    [worker] = trace.workers(1)

    assert governor.wait_event("hold", reason="busy")["pid"] == worker
    holds_for(lambda: not trace.entries("signal"), QUIET_SECONDS / 2)
    done.touch()
    assert governor.wait_event("recycled")["pid"] == worker
    assert len(governor.events("hold", reason="busy")) == 1


@pytest.mark.slow_in_guest
def test_the_wait_ends_at_max_wait(run, trace):
    busy = {"recycle.busy": "command", "recycle.busy_command": "true", "recycle.max_wait": "2s"}
    governor = run(POOL, "--replacement", QUIET, "grow=48M hold", budget="400M", settings=ABOVE_32M | busy)

    recycle = governor.wait_event("recycle")
    assert recycle["time"] - trace.entries("start")[0].time > 2
    assert "busy" in recycle["message"]
