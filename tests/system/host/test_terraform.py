"""The terraform preset, with stand-ins for the core and its providers."""

import shutil

import pytest

from harness import HOG, MEMGOV, POOL, holds_for


@pytest.fixture
def tofu(work):
    return shutil.copy(POOL, work / "tofu")


def test_no_provider_is_touched_however_short_memory_is(run, trace, tofu):
    r = run(tofu, "grow=40M hold", "grow=40M hold", budget="50M", options=["--policy", "terraform"])
    trace.wait("grown", 2)
    r.wait_event("warn", reason="no-remedy")
    holds_for(lambda: not trace.entries("signal"), 1)
    r.stop()
    assert {event["action"] for event in r.events()} == {"start", "warn", "finish"}


def test_under_a_wrapper_each_provider_is_still_a_worker(run, trace, tofu):
    script = f"{tofu} 'name=provider grow=40M hold' 'name=provider grow=20M hold'; true"
    r = run("sh", "-c", script, budget="50M", options=["--policy", "terraform"])
    trace.wait("grown", 2)
    assert r.wait_event("warn", reason="no-remedy")["pid"] in trace.workers(2)


def test_plans_that_do_not_fit_together_queue(run, trace):
    plan = f"{MEMGOV} job --size 60M -- {HOG} grow=50M sleep=0.3"
    r = run("sh", "-c", f"{plan} & {plan} & {plan} & wait", budget="100M", options=["--policy", "terraform"])
    assert r.wait() == 0
    assert [entry.event for entry in trace.entries()] == ["start", "grown", "exit"] * 3
    assert not r.events("freeze")
