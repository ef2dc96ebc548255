"""A governed pool in each kind of service, and through what systemd does to it."""

import os
import signal
from pathlib import Path

import pytest

from harness import MIB, alive, cgroup_of, cgroup_values, holds_for, sh, wait_for
from harness.paths import POOL
from harness.policies import HEAVY, QUIET, QUIET_SECONDS
from harness.pools import limits_in, policy_for, start_pool, wait_until_placed
from harness.process import children_of
from harness.servers import HttpLoad, gunicorn_command
from harness.systemd import main_pid, systemctl, unit_cgroup, unit_property

IN_BACKGROUND = ["sh", "-c", '"$@" &', "launcher"]


def needs_systemd(version):
    if int(systemctl("--version").split()[1]) < version:
        pytest.skip(f"needs systemd {version}")


def govern(daemon, unit, *arguments):
    daemon.policy("shop", policy_for(unit, *arguments))
    daemon.start()


def wait_until_all_placed(pids):
    wait_for(lambda: len({cgroup_of(pid) for pid in pids}) == len(pids), "a cgroup for each")


@pytest.mark.later_systemd
@pytest.mark.slow
def test_a_service_that_is_active_before_its_program_runs_always_starts(daemon, units, journal, trace):
    unit = units.name()
    govern(daemon, unit)
    start_pool(units, QUIET, name=unit, StartLimitIntervalSec=0)
    for count in range(1, 13):
        journal.wait_events("start", count, reason="adopted")
        assert len(trace.wait("master", count)) == count
        assert not journal.messages("219/CGROUP")
        systemctl("restart", unit)


@pytest.mark.later_systemd
def test_nothing_is_moved_while_systemd_sets_the_main_process_up(daemon, units, journal, trace, work):
    unit = units.name()
    govern(daemon, unit)
    # systemd opens the FIFO for the service, and waits there for a writer.
    os.mkfifo(work / "input")
    start_pool(units, QUIET, name=unit, StandardInput=f"file:{work}/input")
    group = unit_cgroup(unit)
    holds_for(lambda: not (group / "memgov").exists(), QUIET_SECONDS)

    (work / "input").write_text("")
    wait_until_placed(trace, trace.workers(1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [pytest.param("simple", marks=pytest.mark.later_systemd), "exec", "notify", "forking"]
)
def test_the_commands_around_the_main_one_run(daemon, units, journal, trace, work, kind):
    unit = units.name()
    govern(daemon, unit)
    prefix = {"forking": IN_BACKGROUND, "notify": ["sh", "-c", 'systemd-notify --ready; exec "$@"', "-"]}
    names = ["ExecStartPre", "ExecStartPost", "ExecReload", "ExecStop", "ExecStopPost"]
    commands = {name: f"sh -c 'echo {name} >>{work}/ran'" for name in names}
    units.start(
        *prefix.get(kind, []),
        POOL,
        QUIET,
        name=unit,
        Type=kind,
        Delegate="yes",
        NotifyAccess="all",
        **commands,
    )
    wait_until_placed(trace, trace.workers(1))

    systemctl("reload", unit)
    systemctl("restart", unit)
    wait_until_all_placed([trace.wait("master", 2)[1].pid, trace.workers(2)[1]])
    assert (work / "ran").read_text().split() == names + names[:2]


@pytest.mark.later_systemd
def test_a_service_that_keeps_its_cgroup_comes_back_after_a_crash(daemon, units, journal, trace):
    needs_systemd(254)
    unit = start_pool(units, QUIET, Restart="always", RestartMode="direct", RestartSec=1)
    govern(daemon, unit)
    wait_until_placed(trace, trace.workers(1))

    os.kill(trace.master(), signal.SIGKILL)
    wait_until_all_placed([trace.wait("master", 2)[1].pid, trace.workers(2)[1]])


@pytest.mark.later_systemd
def test_a_pool_in_a_subgroup_is_enforced_and_put_back(daemon, units, journal, trace):
    needs_systemd(254)
    unit = start_pool(units, QUIET, QUIET, DelegateSubgroup="main")
    workers = trace.workers(2)
    govern(daemon, unit)
    wait_until_placed(trace, workers)
    assert str(200 * MIB) in limits_in(unit, "memory.max")

    os.kill(daemon.pid, signal.SIGKILL)
    journal.wait_events("start", 2, reason="adopted")
    daemon.stop()
    assert {cgroup_of(pid) for pid in (trace.master(), *workers)} == {unit_cgroup(unit) / "main"}
    assert not journal.events("warn")


@pytest.mark.later_systemd
@pytest.mark.parametrize(
    "properties",
    [{"Type": "forking", "GuessMainPID": "no"}, pytest.param({"ExitType": "cgroup"}, marks=pytest.mark.slow)],
    ids=["forking", "exit-type"],
)
def test_a_service_with_no_main_process_is_enforced(daemon, units, journal, trace, properties):
    unit = units.name()
    govern(daemon, unit)
    # An older process with no children must not be taken for the master.
    launcher = ["sh", "-c", 'sleep 600 & "$@" &', "launcher"]
    units.start(
        *launcher, POOL, "--replacement", QUIET, HEAVY, QUIET, name=unit, Delegate="yes", **properties
    )

    heavy, *rest = trace.workers(3)
    wait_until_placed(trace, rest)
    assert main_pid(unit) == 0
    assert journal.wait_event("recycle")["pid"] == heavy
    assert str(200 * MIB) in limits_in(unit, "memory.max")


@pytest.mark.later_systemd
def test_a_new_main_process_in_the_pid_file_is_followed(daemon, units, journal, trace, work):
    pid_file = work / "pid"
    launcher = ["sh", "-c", f'("$@"; exit) & echo $! >{pid_file}', "launcher"]
    unit = units.start(*launcher, POOL, QUIET, QUIET, Type="forking", PIDFile=pid_file, Delegate="yes")
    workers = trace.workers(2)
    govern(daemon, unit)
    old = journal.wait_event("start", reason="adopted")["pid"]

    # As nginx does in an upgrade. systemd reads the file again when the old process ends, and tells nobody.
    pid_file.write_text(f"{trace.master()}\n")
    os.kill(old, signal.SIGKILL)
    journal.wait_event("start", reason="adopted", pid=trace.master())
    wait_until_placed(trace, workers)
    assert not trace.entries("signal")


@pytest.mark.slow
def test_gunicorn_is_upgraded_with_its_workers_untouched(daemon, units, journal, work):
    unit = units.start(
        *gunicorn_command(work / "socket"), f"--pid={work}/pid", Delegate="yes", ExitType="cgroup"
    )
    govern(daemon, unit, {"workload.preset": "gunicorn", "workers.high": "150M"}, "800M")
    old = journal.wait_event("start", reason="adopted")["pid"]
    wait_for(lambda: len(children_of(old)) == 4)
    load = HttpLoad(work / "socket", 60)

    os.kill(old, signal.SIGUSR2)
    new = int(wait_for(lambda: (work / "pid.2").exists() and (work / "pid.2").read_text()))
    workers = wait_for(lambda: len(found := children_of(new)) == 4 and found)
    assert load.results() == {"ok": 60}
    os.kill(old, signal.SIGTERM)

    journal.wait_event("start", reason="adopted", pid=new)
    wait_until_all_placed([new, *workers])
    holds_for(lambda: children_of(new) == workers and all(map(alive, workers)), QUIET_SECONDS)
    assert not journal.events("recycle") + journal.events("kill")


def test_the_cgroups_of_a_service_with_a_similar_name_are_removed(daemon, units, journal, trace):
    other = units.name("app")
    unit = start_pool(units, QUIET, name=f"my{other}")
    govern(daemon, unit)
    wait_until_placed(trace, trace.workers(1))

    daemon.policy("shop", policy_for(other))
    os.kill(daemon.pid, signal.SIGKILL)
    group = unit_cgroup(unit)
    wait_for(lambda: list(cgroup_values(group, "cgroup.procs")) == [group])


@pytest.mark.later_systemd
@pytest.mark.slow
def test_a_reload_needs_no_other_program_and_returns_when_it_is_done(daemon, units):
    daemon.start()
    assert f"path={Path(f'/proc/{daemon.pid}/exe').readlink()} " in unit_property(daemon.UNIT, "ExecReload")

    pid = daemon.pid
    daemon.policy("shop", policy_for(units.name()))
    os.kill(pid, signal.SIGSTOP)
    try:
        systemctl("reload", "--no-block", daemon.UNIT)
        wait_for(lambda: unit_property(daemon.UNIT, "ActiveState") == "reloading")
        holds_for(lambda: unit_property(daemon.UNIT, "ActiveState") == "reloading", 1)
    finally:
        os.kill(pid, signal.SIGCONT)
    wait_for(lambda: unit_property(daemon.UNIT, "ActiveState") == "active")
    assert unit_property(daemon.UNIT, "ReloadResult") == "success"
    assert "shop" in sh("memgov", "status")


@pytest.mark.parametrize(
    ("method", "ending"),
    [
        ("signal", "stop"),
        pytest.param("signal", "crash", marks=pytest.mark.slow),
        pytest.param("command", "removal", marks=pytest.mark.slow),
    ],
)
def test_a_shrunk_pool_gets_its_workers_back(daemon, units, journal, trace, method, ending):
    worker = "grow=30M hold"
    unit = units.start(POOL, *[worker] * 4, Delegate="yes")
    trace.wait("grown", 4)
    settings = {"throttle.method": method, "throttle.min": 1, "throttle.settle": "1h"}
    if method == "command":
        settings["throttle.down_command"] = f"kill -TTOU {trace.master()}"
        settings["throttle.up_command"] = f"sh -c 'kill -TTIN {trace.master()}; sleep 1'"
    path = daemon.policy("shop", policy_for(unit, settings, "50M"))
    daemon.start()
    trace.wait("reap", 3)

    if ending == "crash":
        os.kill(daemon.pid, signal.SIGKILL)
        journal.wait_events("start", 2, reason="adopted")
    if ending == "removal":
        path.unlink()
        daemon.reload()
        trace.wait("fork", 7)
    daemon.stop()
    trace.wait("grown", 7)
    assert len(children_of(trace.master())) == 4
    assert not trace.killed()
