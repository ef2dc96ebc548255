"""Kernels that lack something. Each test needs a boot of its own, which `make test` gives it."""

import pytest

from harness import POOL, memgov
from harness.policies import ABOVE_32M, HEAVY, QUIET
from harness.pools import policy_for, start_pool


@pytest.mark.parametrize(
    ("reason", "cure"),
    [
        pytest.param("no-pressure-data", "psi=1", marks=pytest.mark.boot("psi=0")),
        pytest.param(
            "no-enforcement", "cgroup_enable=memory", marks=pytest.mark.boot("cgroup_disable=memory")
        ),
    ],
)
def test_it_governs_all_the_same_and_names_the_cure(daemon, units, journal, trace, run, reason, cure):
    daemon.policy("shop", policy_for(start_pool(units, HEAVY, QUIET)))
    daemon.start()
    assert journal.wait_event("recycled", workload="shop")["pid"] == trace.workers(1)[0]
    assert cure in journal.wait_event("warn", reason=reason, workload="shop")["message"]

    governor = run(POOL, "--replacement", QUIET, HEAVY, budget="200M", settings=ABOVE_32M)
    governor.wait_event("recycled")
    assert cure in governor.wait_event("warn", reason=reason)["message"]
    assert cure in memgov("doctor").stdout


@pytest.mark.boot("psi=0")
def test_continuous_reclaim_does_nothing_without_pressure_data_and_says_so(run):
    governor = run(POOL, HEAVY, budget="200M", settings={"reclaim.continuous": "yes"})
    assert "psi=1" in governor.wait_event("warn", reason="no-reclaim")["message"]
    assert not governor.events("reclaim")
    governor.stop()
