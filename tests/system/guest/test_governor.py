"""What could stop the governor itself."""

import os
import signal
from pathlib import Path

import pytest

from harness import BUILD, alive, cgroup_of, cgroup_values, holds_for, keyed_file, memgov, sh, wait_for
from harness.churn import footprint
from harness.policies import ABOVE_32M, BY_SIGNAL, HEAVY, QUIET
from harness.pools import limits_in, policy_for, start_pool, wait_until_placed
from harness.process import children_of, state_of
from harness.systemd import main_pid, systemctl, unit_cgroup

SPARE_GROUPS = 16


@pytest.fixture
def frozen_file(work, units):
    """A file whose pages cannot be dirtied. It thaws before the units are stopped."""
    disk, mount = work / "disk", work / "mount"
    sh("mkfs.ext4", "-q", "-O", "^has_journal", disk, "4M")
    sh("mount", "-o", "loop,X-mount.mkdir", disk, mount)
    (mount / "file").write_text("text")
    sh("fsfreeze", "--freeze", mount)
    yield mount / "file"
    sh("fsfreeze", "--unfreeze", mount)
    sh("umount", "--lazy", mount)


def blocked_reads(pid):
    """The stacks of those threads that wait for another process's address space."""
    stacks = (sh("cat", task / "stack", check=False) for task in Path(f"/proc/{pid}/task").iterdir())
    return [stack for stack in stacks if "cmdline_read" in stack or "smaps" in stack]


def test_decisions_go_on_while_a_workers_proc_files_block(daemon, units, journal, trace, work, frozen_file):
    unit = start_pool(units, "--share=8M", f"file={frozen_file} jam hold", f"await={work}/go {HEAVY}")
    jammed, leaker = trace.workers(2)
    wait_for(lambda: state_of(jammed) == "D")
    daemon.policy("shop", policy_for(unit))
    daemon.start()
    pid = daemon.pid
    wait_for(lambda: blocked_reads(pid))

    (work / "go").touch()
    assert journal.wait_event("recycled")["pid"] == leaker
    assert str(jammed) in sh("memgov", "status", "--json")
    assert blocked_reads(pid)


def test_empty_pressure_files_leave_weight_to_decide(daemon, units, journal, trace, work):
    unit = start_pool(units, f"await={work}/go {HEAVY}")
    daemon.policy("shop", policy_for(unit))
    daemon.start()
    wait_until_placed(trace, trace.workers(1))

    pressure = unit_cgroup(unit) / "memgov/memory.pressure"
    (work / "empty").touch()
    sh("mount", "--bind", work / "empty", pressure)
    try:
        daemon.reload()
        assert "psi=1" in journal.wait_event("warn", reason="no-pressure-data")["message"]
        (work / "go").touch()
        journal.wait_event("recycled")
    finally:
        sh("umount", "--lazy", pressure)


def news_dropped():
    connector = "11"
    rows = map(str.split, Path("/proc/net/netlink").read_text().splitlines())
    return sum(int(row[8]) for row in rows if row[1] == connector)


def test_a_storm_of_10000_forks_leaves_no_stray_and_no_pile_of_groups(daemon, units, journal, work):
    """The daemon follows the first half as best it can, and is stopped for the second, to lose its news."""
    unit = units.start(
        BUILD / "tests/forker", "storm", 5000, Delegate="yes", StandardOutput=f"file:{work}/storm"
    )
    daemon.policy("storm", policy_for(unit, BY_SIGNAL, "1500M"))
    daemon.start()
    journal.wait_event("start", workload="storm")
    group, leader, pid = unit_cgroup(unit), main_pid(unit), daemon.pid
    _, descriptors = footprint(pid)

    def storm(number):
        os.kill(leader, signal.SIGUSR2)
        wait_for(lambda: (work / "storm").read_text().count("calm") > number, seconds=100)

    storm(1)
    os.kill(pid, signal.SIGSTOP)
    (cgroup_of(leader) / "memory.high").write_text("max")
    storm(2)
    os.kill(pid, signal.SIGCONT)
    assert news_dropped() > 0

    stayers = wait_for(lambda: len(children := children_of(leader)) == 10 and children)
    wait_for(lambda: len({*map(cgroup_of, [leader, *stayers])}) == 11, "a group for each")
    most = len(stayers) + SPARE_GROUPS
    wait_for(lambda: keyed_file(group / "cgroup.stat")["nr_descendants"] <= 2 + most)
    wait_for(lambda: keyed_file(group / "cgroup.stat")["nr_dying_descendants"] <= SPARE_GROUPS)
    wait_for(lambda: footprint(pid)[1] <= descriptors + 6 * most)
    assert not journal.events("recycle")


def test_workers_and_limits_come_through_a_daemon_reload_and_a_restart(daemon, units, journal, trace, work):
    unit = start_pool(units, f"await={work}/go {HEAVY}", QUIET)
    workers = trace.workers(2)
    daemon.policy("shop", policy_for(unit, {**ABOVE_32M, "workers.max": "100M"}))
    daemon.start()
    hard_limits = {"max", str(100 << 20), str(200 << 20)}

    def is_governed():
        wait_until_placed(trace, workers)
        wait_for(lambda: limits_in(unit, "memory.max") == hard_limits)
        return all(map(alive, workers))

    assert is_governed()
    before = cgroup_values(unit_cgroup(unit), "memory.max"), list(map(cgroup_of, workers))
    systemctl("daemon-reload")
    assert (cgroup_values(unit_cgroup(unit), "memory.max"), list(map(cgroup_of, workers))) == before
    daemon.restart()
    assert is_governed()

    (work / "go").touch()
    assert journal.wait_event("recycled")["pid"] == workers[0]
    assert trace.pids("signal") == workers[:1]


def test_release_takes_nothing_from_a_running_daemon(daemon, units, trace):
    unit = start_pool(units, QUIET)
    daemon.policy("shop", policy_for(unit))
    daemon.start()
    wait_until_placed(trace, trace.workers(1))

    refused = memgov("release", "--all")
    assert (refused.returncode, "daemon is running" in refused.stderr) == (1, True)
    assert str(200 << 20) in limits_in(unit, "memory.max")


def test_a_service_that_stops_while_its_pool_is_shrunk_leaves_the_daemon_alive(daemon, units, journal, trace):
    unit = start_pool(units, *["grow=32M hold"] * 3)
    trace.wait("grown", 3)
    resizing = {"throttle.method": "signal", "throttle.down_signal": "TTOU", "throttle.up_signal": "TTIN"}
    daemon.policy("shop", policy_for(unit, {**resizing, "throttle.settle": "200ms"}, "100M"))
    daemon.start()
    pid = daemon.pid
    journal.wait_event("throttle")
    wait_for(lambda: str(100 << 20) in limits_in(unit, "memory.max"))

    systemctl("stop", unit)
    journal.wait_event("finish")
    holds_for(lambda: alive(pid), 3)


def test_workers_that_last_only_a_moment_are_not_moved(daemon, units, journal, work):
    """Each move would hold up all forks, as it did those of PostgreSQL for each connection."""
    child = f"sleep 0.05; grep -o '[^/]*$' /proc/self/cgroup >>{work}/groups"
    (work / "server").write_text(f"while :; do for i in 1 2 3 4 5 6; do ({child}) & done; wait; done")
    unit = units.start("sh", work / "server", Delegate="yes")
    daemon.policy("shop", policy_for(unit, BY_SIGNAL))
    daemon.start()
    journal.wait_event("start", workload="shop")

    wait_for(lambda: (work / "groups").read_text().split()[-60:] == ["leader"] * 60)
