"""Lifting limits and removing cgroups, when something is in the way."""

import fcntl
import os
import signal

import pytest

from harness import AS_USER, cgroup_of, memgov, sh, wait_for
from harness.policies import QUIET
from harness.pools import limits_in, policy_for, start_pool, wait_until_placed
from harness.process import CGROUP_ROOT
from harness.systemd import unit_cgroup


def test_release_fails_if_it_cannot_lift_a_limit(units, trace, daemon, outsider):
    unit = start_pool(units, QUIET)
    daemon.policy("shop", policy_for(unit))
    unsupervised = outsider("memgov", "daemon")
    wait_until_placed(trace, trace.workers(1))
    unsupervised.send_signal(signal.SIGKILL)
    unsupervised.wait()
    # The guardian lifts every limit, so put back one that it might have missed.
    wait_for(lambda: limits_in(unit, "memory.high") == {"max"} and not sh("pgrep", "mg-", check=False))
    (cgroup_of(trace.workers(1)[0]) / "memory.high").write_text("100M")

    refused = memgov("release", prefix=AS_USER)
    assert refused.returncode == 1
    assert f"{unit}/memgov: Permission denied" in refused.stderr
    assert limits_in(unit, "memory.high") != {"max"}

    assert memgov("release").returncode == 0
    assert limits_in(unit, "memory.high") == {"max"}
    assert memgov("release", "--all").returncode == 0


def test_a_group_that_is_still_in_use_is_removed_later(units, trace, daemon, journal):
    unit = start_pool(units, QUIET)
    policy = daemon.policy("shop", policy_for(unit))
    daemon.start()
    [worker] = trace.workers(1)
    wait_until_placed(trace, [worker])
    obstacle = cgroup_of(worker) / "obstacle"
    obstacle.mkdir()

    policy.unlink()
    daemon.reload()
    journal.wait_event("finish")
    assert cgroup_of(worker) == unit_cgroup(unit)
    obstacle.rmdir()
    wait_for(lambda: not obstacle.parent.parent.exists())


@pytest.mark.slow
def test_a_lock_on_a_shared_cgroup_does_not_hang_a_run():
    base = CGROUP_ROOT / "locked"
    base.mkdir()
    os.setxattr(base, "trusted.delegate", b"1")
    lock = os.open(base, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)

    enter = ["sh", "-c", f'echo $$ >{base}/cgroup.procs && exec "$@"', "-"]
    done = memgov("run", "--budget", "50M", "--", "cat", "/proc/self/cgroup", prefix=enter, timeout=40)
    os.close(lock)
    assert done.stdout.startswith("0::/locked/memgov-")
    base.rmdir()
