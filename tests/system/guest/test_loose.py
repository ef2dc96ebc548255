"""memgov.service, governing processes by their command line and user."""

import os
import signal

import pytest

from harness import HOG, MIB, POOL, alive, cgroup_of, holds_for, wait_for
from harness.policies import ABOVE_32M, HEAVY, QUIET, QUIET_SECONDS
from harness.process import CGROUP_ROOT
from harness.systemd import main_pid, unit_cgroup, unit_property

SHELTER = "memgov-adopted-loose.scope"
MARKED = {"match.command": f"{HOG} mark=loose *"}
UNREPLACED = {**ABOVE_32M, "recycle.replace_timeout": "none", "recycle.concurrency": "4"}


@pytest.fixture
def session(outsider, trace):
    """session(steps) starts a hog as from a login: in a plain scope, which its shell keeps alive."""

    def start(steps, *options):
        before = len(trace.entries("loose"))
        outsider(
            "systemd-run", "--quiet", "--scope", *options, "sh", "-c", f"{HOG} mark=loose {steps} & wait"
        )
        return trace.wait("loose", before + 1)[-1].pid

    return start


def is_sheltered(pid):
    return cgroup_of(pid).name.startswith("worker-") and SHELTER in str(cgroup_of(pid))


def test_a_process_is_adopted_weighed_truly_and_sent_home(daemon, journal, session, trace):
    heavy, quiet = session(HEAVY), session(f"child {QUIET}")
    child = next(entry.pid for entry in trace.wait("grown", 2) if entry.pid != heavy)
    home = cgroup_of(quiet)
    daemon.policy("loose", {**MARKED, **UNREPLACED})
    daemon.start()

    recycle = journal.wait_event("recycle")
    assert recycle["pid"] == heavy
    assert 47 * MIB <= recycle["bytes"] < 52 * MIB
    wait_for(lambda: is_sheltered(quiet) and cgroup_of(child) == cgroup_of(quiet))
    late = session(HEAVY)
    journal.wait_event("recycle", pid=late)

    daemon.stop()
    assert cgroup_of(quiet) == cgroup_of(child) == home
    wait_for(lambda: unit_property(SHELTER, "ActiveState") == "inactive")


@pytest.mark.slow
def test_adopted_processes_outlive_the_daemon_and_are_found_again(daemon, journal, session, work):
    gate = work / "gate"
    pid = session(f"await={gate} {HEAVY}")
    daemon.policy("loose", {**MARKED, **UNREPLACED})
    daemon.start()
    wait_for(lambda: is_sheltered(pid))

    os.kill(daemon.pid, signal.SIGKILL)
    journal.wait_events("start", 2, reason="adopted")
    assert is_sheltered(pid)
    gate.touch()
    assert journal.wait_event("recycle")["pid"] == pid
    assert not journal.events("warn")


@pytest.mark.slow
def test_what_is_a_services_or_under_a_limit_is_watched_in_place(daemon, journal, session, units, work):
    gate = work / "gate"
    limited = session(f"await={gate} {HEAVY}", "--property=MemoryMax=200M")
    home = cgroup_of(limited)
    unit = units.start(HOG, "mark=loose", f"await={gate}", HEAVY)
    served, free = main_pid(unit), session(QUIET)
    daemon.policy("loose", {**MARKED, **UNREPLACED})
    daemon.start()

    wait_for(lambda: is_sheltered(free))
    group = unit_cgroup(unit)
    holds_for(lambda: (cgroup_of(served), cgroup_of(limited)) == (group, home), 1)
    gate.touch()
    assert {event["pid"] for event in journal.wait_events("recycle", 2)} == {served, limited}


def test_a_delegated_scope_keeps_its_process_without_systemds_marks(daemon, journal, session):
    """Before systemd 251 there is no user.delegate, and the daemon may not read trusted.delegate."""
    contained = session(QUIET, "--property=Delegate=yes")
    stranger = session(QUIET)
    homes = [cgroup_of(contained), CGROUP_ROOT / "unknown-to-systemd.scope"]
    homes[1].mkdir(exist_ok=True)
    (homes[1] / "cgroup.procs").write_text(str(stranger))
    for mark in "user.delegate", "trusted.delegate":
        os.removexattr(homes[0], mark)
    free = session(QUIET)
    daemon.policy("loose", {**MARKED, **UNREPLACED})
    daemon.start()

    wait_for(lambda: is_sheltered(free))
    holds_for(lambda: [cgroup_of(contained), cgroup_of(stranger)] == homes, 1)
    assert not journal.events("warn", reason="failed")


def test_a_pool_by_its_pid_file_stays_in_its_service(daemon, journal, units, work):
    unit = units.start(POOL, "--replacement", QUIET, HEAVY, QUIET)
    master = main_pid(unit)
    (work / "pid").write_text(f"{master}\n")
    daemon.policy("shop", {"match.pid_file": work / "pid", **ABOVE_32M})
    daemon.start()

    assert journal.wait_event("recycled")["pid"] != master
    assert "match.pool" in journal.wait_event("warn", reason="no-enforcement")["message"]
    assert cgroup_of(master) == unit_cgroup(unit)


def test_the_first_policy_that_matches_has_the_process(daemon, journal, session, units):
    owned = units.start(HOG, HEAVY, User="user")
    users = main_pid(units.start(HOG, "mark=loose", HEAVY, User="user"))
    roots = session(HEAVY)
    home = cgroup_of(roots)
    observe = {**ABOVE_32M, "workload.mode": "observe"}
    daemon.policy("a", {"match.user": "user", **observe})
    daemon.policy("b", {**MARKED, **observe})
    daemon.policy("c", {"match.units": owned, **observe})
    daemon.policy("d", {"match.user": "nosuchuser"})
    daemon.start()

    journal.wait_events("recycle", 3)
    holds_for(lambda: len(journal.events("recycle")) == 3, QUIET_SECONDS)
    found = {event["workload"]: event["pid"] for event in journal.events("recycle")}
    assert found == {"a": users, "b": roots, "c": main_pid(owned)}
    assert alive(roots)
    assert cgroup_of(roots) == home
    assert "there is no user 'nosuchuser'" in journal.wait_event("warn", workload="d")["message"]


@pytest.mark.slow
def test_memgov_and_pid_1_never_match(daemon, journal):
    daemon.policy("all", {"match.user": "root", "workload.mode": "observe", "workers.high": "1M"})
    daemon.policy("own", {"match.units": "memgov.* init.*", "workload.mode": "observe"})
    daemon.start()

    assert "governing 0 units" in journal.wait_event("start", workload="own")["message"]
    journal.wait_event("warn", reason="above-high")
    spared = {1, daemon.pid}
    holds_for(lambda: spared.isdisjoint(journal.pids("warn", reason="above-high")), 1)
