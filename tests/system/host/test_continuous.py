"""reclaim.continuous where it cannot work."""

import pytest

from harness import HOG


def test_the_proc_back_end_says_that_it_has_no_effect(run):
    r = run(HOG, "hold", budget="100M", settings={"reclaim.continuous": "yes"})
    assert (
        "reclaim.continuous has no effect without cgroups"
        in r.wait_event("warn", reason="no-reclaim")["message"]
    )
    r.stop()


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("reclaim.stall_target", {"reclaim.stall_target": "1%"}),
        ("reclaim.daily_writes", {"reclaim.daily_writes": "1G"}),
        ("reclaim.continuous", {"reclaim.continuous": "yes", "reclaim.enabled": "no"}),
    ],
)
def test_a_key_that_another_turns_off_is_named(run, key, settings):
    r = run(HOG, "hold", budget="100M", settings=settings)
    assert f"{key} has no effect" in r.wait_event("warn", reason="no-effect")["message"]
    r.stop()
