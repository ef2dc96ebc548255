"""A pool in a service, for the daemon to govern. Guest only."""

from .paths import POOL
from .policies import ABOVE_32M, QUIET
from .process import cgroup_of, cgroup_values
from .systemd import unit_cgroup
from .wait import wait_for


def start_pool(units, *arguments, **properties):
    return units.start(POOL, "--replacement", QUIET, *arguments, **{"Delegate": "yes", **properties})


def policy_for(unit, settings=ABOVE_32M, budget="200M"):
    return {"match.pool": unit, "workload.budget": budget, **settings}


def limits_in(unit, name):
    return set(cgroup_values(unit_cgroup(unit), name).values())


def wait_until_placed(trace, workers):
    def placed():
        groups = [cgroup_of(pid) for pid in workers]
        highs = {cgroup_values(group, "memory.high").get(group, "max") for group in groups}
        return len({cgroup_of(trace.master()), *groups}) > len(groups) and "max" not in highs

    wait_for(placed, "a group and a limit for each worker")
