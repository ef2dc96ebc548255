"""memgov.service, governing units."""

import os
import signal
from pathlib import Path

import pytest

from harness import HOG, MIB, alive, holds_for, memgov, wait_for
from harness.policies import ABOVE_32M, HEAVY, QUIET, QUIET_SECONDS
from harness.systemd import SETTINGS, main_pid, systemctl, unit_cgroup, unit_property

RESTART_ABOVE_32M = {"recycle.method": "restart", "workers.high": "32M"}


class Fleet:
    """Transient units in a slice of their own. By default each is heavy in its first life only."""

    def __init__(self, units, work):
        self.units = units
        self.work = work
        self.stem = units.name("fleet").removesuffix(".service")
        self.slice = f"{self.stem}.slice"
        self.match = {"match.units": f"{self.stem}@*.service"}

    def start(self, instance, first=HEAVY, later=f"exec {HOG} {QUIET}", **properties):
        born = self.work / f"born-{instance}"
        script = f"if [ -e {born} ]; then {later}; fi; : >{born}; exec {HOG} {first}"
        properties = {"Slice": self.slice, "DefaultDependencies": "no", **properties}
        return self.units.start("sh", "-c", script, name=f"{self.stem}@{instance}.service", **properties)


@pytest.fixture
def fleet(units, work):
    return Fleet(units, work)


def memory_max(unit):
    value = unit_property(unit, "MemoryMax")
    return None if value == "infinity" else int(value)


def restarted(journal):
    return [event["unit"] for event in journal.events("recycle")]


def test_the_heaviest_idle_unit_is_restarted_first_and_one_at_a_time(daemon, fleet, journal, trace, work):
    busy, asked, ready = work / "busy", work / "asked", work / "ready"
    busy.write_text("working\n")
    quiet = fleet.start("quiet", QUIET)
    working = fleet.start("working", "grow=80M hold")
    heavy, heavier = fleet.start("heavy"), fleet.start("heavier", "grow=64M hold")
    trace.wait("grown", 4)
    pids = {unit: main_pid(unit) for unit in (quiet, working, heavy, heavier)}
    ask = f"echo $MEMGOV_UNIT $MEMGOV_PID >>{asked}; grep -qx $MEMGOV_INSTANCE {busy}"
    hooks = {"recycle.busy": "children command", "recycle.busy_command": f"sh -c '{ask}'"}
    daemon.policy(
        "f", {**fleet.match, **RESTART_ABOVE_32M, **hooks, "recycle.ready_command": f"test -e {ready}"}
    )
    daemon.start()

    wait_for(lambda: len(trace.entries("grown")) == 5)
    holds_for(lambda: len(restarted(journal)) <= 1 and not journal.events("recycled"), QUIET_SECONDS)
    ready.touch()
    journal.wait_events("recycled", 2)
    assert restarted(journal) == [heavier, heavy]
    assert journal.wait_event("hold", reason="busy")["unit"] == working

    busy.write_text("")
    assert journal.wait_events("recycled", 3)[-1]["unit"] == working
    assert main_pid(quiet) == pids.pop(quiet)
    assert set(asked.read_text().splitlines()) == {f"{unit} {pid}" for unit, pid in pids.items()}


@pytest.mark.slow
def test_a_unit_with_children_is_busy_and_a_protected_one_stays(daemon, fleet, journal):
    protected = f"{fleet.stem}@protected.service"
    daemon.policy(
        "f", {**fleet.match, **RESTART_ABOVE_32M, "recycle.busy": "children", "workers.protect": protected}
    )
    daemon.start()
    fleet.start("protected")
    parent, idle = fleet.start("parent", "child grow=64M hold"), fleet.start("idle")

    assert journal.wait_event("hold", reason="busy")["unit"] == parent
    journal.wait_event("recycled")
    holds_for(lambda: restarted(journal) == [idle], QUIET_SECONDS)


def test_the_budget_is_a_sum_with_a_backstop_while_the_slice_is_theirs(daemon, fleet, journal, units, trace):
    daemon.policy("f", {**fleet.match, "recycle.method": "restart", "workload.budget": "100M"})
    daemon.start()
    fleet.start("a", "grow=20M hold")
    heaviest = fleet.start("b", "grow=50M hold")
    wait_for(lambda: memory_max(fleet.slice) == 100 * MIB)
    trace.wait("grown", 2)
    holds_for(lambda: not restarted(journal), QUIET_SECONDS)

    fleet.start("c", "grow=21M hold")
    journal.wait_event("recycled")
    assert [(event["unit"], event["reason"]) for event in journal.events("recycle")] == [
        (heaviest, "near-budget")
    ]

    units.start(HOG, "hold", Slice=fleet.slice)
    wait_for(lambda: memory_max(fleet.slice) is None)


def test_limits_go_to_units_that_near_them_and_are_restored(daemon, fleet, trace, journal):
    far, near = fleet.start("far", QUIET), fleet.start("near", MemoryMax="200M")
    tight, over = fleet.start("tight", MemoryMax="56M"), fleet.start("over", "grow=70M hold")
    changed = fleet.start("changed")
    trace.wait("grown", 5)
    daemon.policy("f", {**fleet.match, "workers.max": "60M"})
    daemon.start()

    def limits():
        return [memory_max(unit) for unit in (far, near, tight, over, changed)]

    limited = [None, 60 * MIB, 56 * MIB, None, 60 * MIB]
    wait_for(lambda: limits() == limited)
    assert (unit_cgroup(near) / "memory.max").read_text() == f"{60 * MIB}\n"

    os.kill(daemon.pid, signal.SIGKILL)
    journal.wait_events("start", 2, reason="adopted")
    assert limits() == limited

    systemctl("set-property", "--runtime", changed, "MemoryMax=90M")
    daemon.stop()
    assert limits() == [None, 200 * MIB, 56 * MIB, None, 90 * MIB]
    assert not list(Path("/run/memgov/limits").iterdir())


@pytest.mark.parametrize("by", ["release", "the next daemon"])
@pytest.mark.slow
def test_limits_are_restored_after_a_crash(daemon, fleet, trace, outsider, by):
    fleet.start("a", QUIET)
    policy = daemon.policy("f", {**fleet.match, "workload.budget": "100M"})
    unsupervised = outsider("memgov", "daemon") if by == "release" else daemon.start()
    wait_for(lambda: memory_max(fleet.slice) == 100 * MIB)
    drop_ins = Path(f"/run/systemd/system.control/{fleet.slice}.d")
    assert drop_ins.exists()

    policy.unlink()
    if unsupervised:
        unsupervised.kill()
        unsupervised.wait()
        assert memgov("release", "--all").returncode == 0
        assert memory_max(fleet.slice) is None
    else:
        os.kill(daemon.pid, signal.SIGKILL)
    wait_for(lambda: memory_max(fleet.slice) is None and not drop_ins.exists())


def test_a_unit_that_the_operator_stops_stays_stopped(daemon, fleet, journal, trace, work):
    gate = work / "gate"
    unit = fleet.start("a", ExecStop=f"{HOG} mark=stopping await={gate}")
    daemon.policy("f", {**fleet.match, **RESTART_ABOVE_32M, "recycle.replace_timeout": "1s"})
    daemon.start()
    trace.wait("stopping")
    systemctl("stop", "--no-block", unit)
    gate.touch()

    wait_for(lambda: unit_property(unit, "ActiveState") == "inactive")
    holds_for(lambda: len(trace.entries("grown")) == 1 and not journal.events("warn"), QUIET_SECONDS)


def test_a_slow_restart_delays_no_other_workload_and_outlives_memgov(daemon, fleet, journal, trace, work):
    gate = work / "gate"
    slow = fleet.start("slow", ExecStopPost=f"{HOG} mark=stopped await={gate}")
    patient = {**RESTART_ABOVE_32M, "recycle.grace": "5min"}
    daemon.policy("first", {"match.units": slow, **patient})
    daemon.policy("second", {**fleet.match, **patient})
    daemon.start()
    trace.wait("stopped")

    other = fleet.start("other")
    journal.wait_event("recycled", unit=other)
    assert [(event["workload"], event["unit"]) for event in journal.events("recycle")] == [
        ("first", slow),
        ("second", other),
    ]

    pid = daemon.pid
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(pid))
    gate.touch()
    wait_for(lambda: unit_property(slow, "ActiveState") == "active")


def test_failed_restarts_pause_recycling_until_a_reload(daemon, fleet, journal, trace, work):
    once = work / "once"
    fleet.start("refuses", "grow=70M hold", ExecStartPre=f"mkdir {once}")
    fleet.start("dies", "grow=60M hold", later="exit 1")
    fleet.start("quits", "grow=50M hold", later="exit 0")
    last = fleet.start("last", f"await={work}/go grow=40M hold")
    trace.wait("grown", 3)
    daemon.policy("f", {**fleet.match, **RESTART_ABOVE_32M, "recycle.replace_timeout": "2s"})
    daemon.start()

    journal.wait_event("hold", reason="recycling-paused")
    (work / "go").touch()
    trace.wait("grown", 4)
    missed = journal.events("warn", reason="no-replacement")
    assert [event["journal"]["PRIORITY"] for event in missed] == ["3"] * 3
    assert (
        "@refuses.service: its job ended with the result 'failed'"
        in journal.wait_event("warn", reason="failed")["message"]
    )
    holds_for(lambda: last not in restarted(journal), QUIET_SECONDS)
    assert not journal.events("recycled")

    daemon.reload()
    journal.wait_event("recycle", unit=last)


@pytest.mark.slow
def test_a_unit_that_ignores_term_is_killed_after_its_grace(daemon, fleet, journal):
    unit = fleet.start("a", "ignore-term grow=48M hold")
    pid = main_pid(unit)
    daemon.policy("f", {**fleet.match, **RESTART_ABOVE_32M, "recycle.grace": "2s"})
    daemon.start()

    journal.wait_event("recycled", unit=unit)
    assert journal.pids("kill") == [pid]


@pytest.mark.parametrize("oom_policy", ["stop", "continue"])
def test_a_kill_by_the_kernel_is_reported_once(daemon, fleet, journal, work, oom_policy):
    gate = work / "gate"
    steps = f"await={gate} grow=100M hold"
    unit = fleet.start(
        "a", steps if oom_policy == "stop" else f"child {steps}", MemoryMax="30M", OOMPolicy=oom_policy
    )
    daemon.policy("f", fleet.match)
    daemon.start()
    journal.wait_event("start", reason="adopted")
    gate.touch()

    assert journal.wait_event("oom")["unit"] == unit
    holds_for(lambda: len(journal.events("oom")) == 1, 1)


def test_observing_changes_nothing(daemon, fleet, journal):
    unit = fleet.start("a")
    pid = main_pid(unit)
    limits = {"workload.budget": "100M", "workers.max": "60M"}
    daemon.policy("f", {**fleet.match, **RESTART_ABOVE_32M, **limits, "workload.mode": "observe"})
    daemon.start()

    assert journal.wait_event("recycle", unit=unit)["dry_run"]
    holds_for(
        lambda: alive(pid) and memory_max(unit) is None and memory_max(fleet.slice) is None, QUIET_SECONDS
    )


@pytest.fixture
def ballast():
    """A third of the host, since no reserve may be as large as an empty one."""
    file = os.memfd_create("ballast")
    os.posix_fallocate(file, 0, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 3)
    yield
    os.close(file)


@pytest.mark.usefixtures("ballast")
@pytest.mark.slow
def test_when_the_host_is_short_the_lowest_priority_gives_way_first(daemon, fleet, journal, trace):
    def reserve_more_than_is_available():
        available = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        SETTINGS.write_text(f"[host]\nreserve = {available + 30 * 1024}K\n")

    sizes = {"low": "120M", "high": "150M"}
    low, high = (fleet.start(name, f"grow={size} hold") for name, size in sizes.items())
    trace.wait("grown", 2)
    daemon.policy("high", {"match.units": high, "recycle.method": "restart", "workload.priority": "5"})
    daemon.policy("low", {"match.units": low, "recycle.method": "restart", "workload.priority": "-5"})
    reserve_more_than_is_available()
    daemon.start()

    journal.wait_event("recycled")
    holds_for(lambda: restarted(journal) == [low], 4)
    assert journal.events("recycle")[0]["reason"] == "host-short"

    reserve_more_than_is_available()
    daemon.reload()
    journal.wait_event("recycle", unit=high)
    assert restarted(journal) == [low, high]
    assert [event["workload"] for event in journal.events("warn", reason="host-short")] == [
        "low",
        "low",
        "high",
    ]


def test_a_reserve_that_does_not_fit_the_host_is_refused(daemon, journal):
    SETTINGS.write_text("[host]\nreserve = 1T\n")
    daemon.start()
    assert "no reserve is kept" in journal.wait_event("warn", reason="bad-policy")["message"]


def test_a_scope_has_no_main_process_so_all_get_the_signal(daemon, journal, outsider, trace):
    outsider("systemd-run", "--quiet", "--scope", "--unit=hogs.scope", HOG, "child", HEAVY)
    trace.wait("grown")
    daemon.policy("f", {"match.units": "hogs.scope", **ABOVE_32M, "recycle.replace_timeout": "none"})
    daemon.start()

    assert len({entry.pid for entry in trace.wait("signal", 2)}) == 2
    assert journal.wait_event("recycle")["unit"] == "hogs.scope"


@pytest.mark.slow
def test_units_are_followed_through_a_restart_of_the_bus(daemon, fleet, journal):
    daemon.policy("f", {**fleet.match, **RESTART_ABOVE_32M})
    daemon.start()
    journal.wait_event("start", reason="adopted")
    systemctl("restart", "dbus.service")

    unit = fleet.start("a")
    journal.wait_event("recycled", unit=unit)
