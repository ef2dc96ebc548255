"""Priorities: telling the kernel, and stopping a service for the host."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import HOG, holds_for, memgov, wait_for
from harness.systemd import SETTINGS, main_pid, systemctl, unit_cgroup, unit_property

MIB = 1 << 20


def score(pid):
    return int(Path(f"/proc/{pid}/oom_score_adj").read_text())


def low(cgroup):
    return (cgroup / "memory.low").read_text().strip()


def state(name):
    return json.loads(memgov("status", "--json", name).stdout)["workloads"][0]["state"]


def test_the_kernel_is_told_and_its_values_are_restored(daemon, units, journal, outsider):
    unit = units.start(HOG, "hold", OOMScoreAdjust=7, MemoryLow="1M")
    pid, cgroup = main_pid(unit), unit_cgroup(unit)
    loose = outsider("sleep", "7654").pid
    told = {"workload.tell_kernel": "yes", "workload.priority": "10"}
    policy = {"match.units": unit, "workers.high": "64M", **told}
    daemon.policy("app", policy)
    daemon.policy("extra", {"match.command": "sleep 7654", **told, "workload.priority": "-30"})
    own = (7, str(MIB), score(loose))

    def values():
        return score(pid), low(cgroup), score(loose)

    daemon.start()
    wait_for(lambda: values() == (-500, str(64 * MIB), 750))
    assert "system.slice" in journal.wait_event("warn", reason="no-effect", workload="app")["message"]

    daemon.policy("app", {**policy, "workload.tell_kernel": "no"})
    daemon.reload()
    wait_for(lambda: values() == (*own[:2], 750))

    # The daemon that follows the crash has no policy, so it sets nothing anew.
    path = daemon.policy("app", policy)
    daemon.reload()
    wait_for(lambda: values() == (-500, str(64 * MIB), 750))
    path.unlink()
    os.kill(daemon.pid, signal.SIGKILL)
    wait_for(lambda: values() == (*own[:2], 750) and unit_property(daemon.UNIT, "ActiveState") == "active")

    daemon.stop()
    assert values() == own


class Ballast:
    """Memory that no policy governs, and a reserve that only it breaks."""

    def __init__(self):
        self.file = os.memfd_create("ballast")
        os.posix_fallocate(self.file, 0, 200 * MIB)
        available = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        SETTINGS.write_text(f"[host]\nreserve = {available + 40 * 1024}K\n")

    def drop(self):
        os.ftruncate(self.file, 0)


@pytest.fixture
def short_host(daemon, units, trace):
    """Two services that may be stopped, on a host that is short by less than one of them."""
    units.write(
        "shed@.service",
        f"[Service]\nEnvironment=HOG_TRACE={os.environ['HOG_TRACE']}\nExecStart={HOG} grow=100M hold\n",
    )
    systemctl("start", "shed@low", "shed@high")
    trace.wait("grown", 2)
    for name, priority in ("low", -5), ("high", 5):
        shed = {"shed.enabled": "yes", "shed.settle": "1s"}
        daemon.policy(name, {"match.units": f"shed@{name}.service", "workload.priority": priority, **shed})
    ballast = Ballast()
    yield ballast
    os.close(ballast.file)


def is_up(name):
    return unit_property(f"shed@{name}.service", "ActiveState") == "active"


def test_the_lowest_priority_is_stopped_and_comes_back(daemon, journal, short_host):
    daemon.start()
    assert journal.wait_event("shed")["workload"] == "low"
    wait_for(lambda: state("low") == "shed")
    assert "available for" in " ".join(memgov("why", "low").stdout.split())
    assert not journal.events("unshed")

    short_host.drop()
    assert journal.wait_event("unshed")["reason"] == "room"
    wait_for(lambda: is_up("low"))
    assert len(journal.events("shed")) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("short_host")
def test_only_what_memgov_stopped_is_started_when_it_ends(daemon, journal):
    def stopped(n):
        wait_for(lambda: len(journal.events("shed", workload="low")) == n and state("low") == "shed")

    daemon.start()
    stopped(1)
    os.kill(daemon.pid, signal.SIGKILL)
    journal.wait_event("unshed", reason="stopped")
    stopped(2)

    commands = {f"shed.{verb}_command": f"systemctl {verb} shed@low" for verb in ("stop", "start")}
    daemon.stop()
    wait_for(lambda: is_up("low"))
    low_policy = {"match.units": "shed@low.service", "workload.priority": -5, "shed.enabled": "yes"}
    path = daemon.policy("low", low_policy | commands)
    daemon.start()
    stopped(3)
    path.unlink()
    daemon.reload()
    journal.wait_event("unshed", reason="reloaded")
    wait_for(lambda: is_up("low"))

    journal.wait_event("shed", workload="high")
    wait_for(lambda: state("high") == "shed")
    systemctl("stop", "shed@high")
    journal.wait_event("unshed", reason="requested", workload="high")
    daemon.stop()
    holds_for(lambda: not is_up("high"), 1)
