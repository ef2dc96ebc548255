"""The Debian package, in a guest that has never seen memgov. scripts/test-package runs this."""

import os
import signal
from pathlib import Path

import pytest

from harness import HOG, MIB, POOL, alive, cgroup_values, sh, wait_for
from harness.policies import QUIET
from harness.process import children_of
from harness.servers import HttpLoad, gunicorn_command
from harness.systemd import SETTINGS, UNIT_FILES, Daemon, main_pid, systemctl, unit_cgroup, unit_property

PACKAGE = os.environ.get("MEMGOV_PACKAGE")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PACKAGE, reason="scripts/test-package runs it")]


def traces():
    """Whatever is named after memgov, wherever a package or a daemon leaves things."""
    places = ["/etc", "/run", "/usr/bin", "/usr/lib/systemd", "/usr/libexec", "/usr/share", "/var/lib"]
    return sh("find", *places, "/sys/fs/cgroup", "-name", "*memgov*", check=False).split()


def limits_in(unit):
    group = unit_cgroup(unit)
    return {value for name in ("memory.high", "memory.max") for value in cgroup_values(group, name).values()}


def next_version(work):
    tree, package = work / "next", work / "next.deb"
    sh("dpkg-deb", "--raw-extract", PACKAGE, tree)
    sh("sed", "--in-place", "/^Version:/s/$/+next/", tree / "DEBIAN/control")
    sh("dpkg-deb", "-Znone", "--build", tree, package)
    return package


@pytest.fixture
def installed(journal):
    assert traces() == []
    sh("dpkg", "--install", PACKAGE)
    yield Daemon()
    sh("dpkg", "--purge", "memgov")
    sh("rm", "-rf", "/etc/memgov", UNIT_FILES / "memgov.service.d")


def test_it_installs_governs_upgrades_under_load_and_purges_clean(installed, units, journal, work):
    assert systemctl("is-enabled", installed.UNIT) == "enabled"
    assert systemctl("is-active", installed.UNIT) == "active"
    assert "memgov" in sh("journalctl", "--list-catalog")
    assert not journal.query("MEMGOV_ACTION=start") + journal.query("MEMGOV_ACTION=warn")

    shop = units.start(*gunicorn_command(work / "socket"), Delegate="yes", KillMode="mixed")
    idle = units.start(POOL, QUIET, QUIET, Delegate="yes")
    settings = {"workload.preset": "gunicorn", "workload.budget": "400M", "workers.high": "64M"}
    policies = [
        installed.policy("shop", {"match.pool": shop, **settings}),
        installed.policy("idle", {"match.pool": idle, "workload.budget": "100M"}),
    ]
    SETTINGS.write_text(SETTINGS.read_text() + "# Edited.\n")
    edited = {path: path.read_text() for path in [*policies, SETTINGS]}
    sh("memgov", "check")
    installed.reload()
    package = next_version(work)

    def recycled_by(pid):
        return [event for event in journal.events("recycled") if event["journal"]["_PID"] == str(pid)]

    old, master, workers = installed.pid, main_pid(shop), children_of(main_pid(idle))
    load = HttpLoad(work / "socket", 1500)
    wait_for(lambda: recycled_by(old), seconds=120)
    sh("dpkg", "--install", package)
    assert load.curl.poll() is None, "the load must outlast the upgrade"
    new = installed.pid
    assert new != old
    assert load.results() == {"ok": 1500}
    assert recycled_by(new)
    assert not journal.events("kill")
    assert main_pid(shop) == master
    assert len(workers) == 2
    assert children_of(main_pid(idle)) == workers
    assert {path: path.read_text() for path in edited} == edited
    assert str(100 * MIB) in limits_in(idle)

    for path in policies:
        path.unlink()
    sh("dpkg", "--purge", "memgov")
    assert limits_in(shop) == limits_in(idle) == {"max"}
    assert all(map(alive, [master, *workers]))
    assert traces() == []


def test_removal_after_a_crash_leaves_no_limit_and_keeps_the_policy(installed, units, trace):
    drop_in = UNIT_FILES / "memgov.service.d/stay-dead.conf"
    drop_in.parent.mkdir()
    drop_in.write_text("[Service]\nRestart=no\n")
    systemctl("daemon-reload")
    unit = units.start(POOL, QUIET, QUIET, Delegate="yes")
    workers = trace.workers(2)
    policy = installed.policy("shop", {"match.pool": unit, "workload.budget": "100M", "workers.max": "50M"})
    single = units.start(HOG, "grow=48M", "hold", MemoryMax="200M")
    installed.policy("single", {"match.units": single, "workers.max": "60M"})
    installed.reload()
    wait_for(lambda: unit_property(single, "MemoryMax") == str(60 * MIB))
    hard_limits = {str(100 * MIB), str(50 * MIB)}
    wait_for(lambda: limits_in(unit) >= hard_limits)

    os.kill(installed.pid, signal.SIGKILL)
    wait_for(lambda: unit_property(installed.UNIT, "ActiveState") == "failed")
    assert limits_in(unit) >= hard_limits

    sh("dpkg", "--remove", "memgov")
    assert limits_in(unit) == {"max"}
    assert unit_property(single, "MemoryMax") == str(200 * MIB)
    assert list(cgroup_values(unit_cgroup(unit), "cgroup.procs")) == [unit_cgroup(unit)]
    assert all(map(alive, workers))
    assert policy.exists()
    assert not Path("/usr/bin/memgov").exists()
