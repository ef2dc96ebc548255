"""A master that no policy names is found before its workers, counted as one, bring a remedy on it."""

import pytest

from harness import POOL, alive
from harness.policies import BY_SIGNAL, HEAVY, QUIET


def test_the_limits_of_a_worker_do_not_fall_on_a_pool_behind_wrappers(run, trace):
    workers = " ".join([f"'rate=20M {HEAVY}'", *["'rate=40M grow=24M hold'"] * 3])
    script = f"timeout 600 {POOL} --share=36M --replacement '{QUIET}' {workers}; exit"
    settings = {**BY_SIGNAL, "workers.high": "32M", "workers.max": "80M", "workers.sustain": "0"}
    governor = run("sh", "-c", script, budget="400M", settings=settings)

    governor.wait_event("recycled")
    assert governor.pids("recycle") == trace.pids("signal") == trace.workers(4)[:1]
    assert not governor.events("oom")


@pytest.mark.slow_in_guest
def test_a_master_behind_a_wrapper_is_not_recycled_for_the_budget(run, trace):
    script = f"{POOL} --replacement '{QUIET}' 'rate=40M grow=1G' '{QUIET}'; exit"
    governor = run("sh", "-c", script, budget="100M", settings=BY_SIGNAL)

    assert governor.wait_event("recycle")["pid"] == trace.workers(2)[0]
    assert alive(trace.pids("master")[0])
