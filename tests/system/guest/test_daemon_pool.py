"""memgov.service, governing the pool of another service."""

import os
import signal

import pytest

from harness import MIB, POOL, alive, cgroup_of, cgroup_values, holds_for, keyed_file, memgov, sh, wait_for
from harness.policies import ABOVE_32M, BY_SIGNAL, HEAVY, QUIET, QUIET_SECONDS
from harness.pools import limits_in, policy_for, start_pool, wait_until_placed
from harness.servers import HttpLoad, gunicorn_command
from harness.systemd import main_pid, systemctl, unit_cgroup, unit_property


def test_gunicorn_loses_no_request_even_when_the_daemon_is_killed(daemon, units, journal, work):
    unit = units.name("shop")
    daemon.policy("shop", policy_for(unit, {"workload.preset": "gunicorn", "workers.high": "64M"}, "400M"))
    daemon.start()
    units.start(*gunicorn_command(work / "socket"), name=unit, Delegate="yes", KillMode="mixed")
    load = HttpLoad(work / "socket", 900)

    journal.wait_events("recycled", 2, seconds=120)
    killed = daemon.pid
    os.kill(killed, signal.SIGKILL)
    assert load.results() == {"ok": 900}

    group = unit_cgroup(unit)
    assert keyed_file(group / "memory.events")["oom_kill"] == 0
    assert int((group / "memory.peak").read_text()) <= 400 * MIB
    assert not journal.events("kill")

    def logged_exactly():
        exited = {int(text.split("pid: ")[1].rstrip(")")) for text in journal.messages("Worker exiting")}
        return exited == set(journal.pids("recycle"))

    wait_for(logged_exactly, "a record for each worker that gunicorn saw leave")
    recycles = journal.query("MEMGOV_ACTION=recycle")
    assert len({event["pid"] for event in recycles}) == len(recycles) >= 6
    assert {int(event["journal"]["_PID"]) for event in recycles} == {killed, daemon.pid}


def test_a_record_has_its_fields_and_a_catalog_entry(daemon, units, journal, trace):
    daemon.policy("shop", policy_for(start_pool(units, HEAVY)))
    daemon.start()
    [worker] = trace.workers(1)

    event = journal.wait_event("recycle")
    assert (event["workload"], event["reason"], event["pid"]) == ("shop", "above-high", worker)
    # The worker grew before memgov came, so its charges are not in its own group.
    assert 32 * MIB < event["bytes"] < 56 * MIB
    assert event["message"].startswith(f"shop: recycled worker {worker} (pool): ")
    sh("journalctl", "--update-catalog")
    assert event["journal"]["MESSAGE_ID"] in sh("journalctl", "--list-catalog")


def test_at_three_times_its_budget_several_go_at_once(daemon, units, journal, trace):
    unit = start_pool(units, *["term-sleep=1 grow=30M hold"] * 6)
    trace.wait("grown", 6)
    daemon.policy("shop", policy_for(unit, {**BY_SIGNAL, "recycle.concurrency": 3}, "60M"))
    daemon.start()

    journal.wait_events("recycled", 5)
    actions = [event["action"] for event in journal.events() if event["action"].startswith("recycle")]
    assert actions[:4] == ["recycle"] * 3 + ["recycled"]
    assert not trace.killed()
    wait_for(lambda: str(60 * MIB) in limits_in(unit, "memory.max"), "the budget, once the pool fits in it")


def test_a_hook_that_hangs_delays_no_other_workload(daemon, units, journal, trace, work):
    hangs = {"recycle.method": "command", "recycle.command": "sleep 600", "recycle.hook_timeout": "10min"}
    daemon.policy(
        "stuck", policy_for(start_pool(units, HEAVY), {**ABOVE_32M, **hangs, "recycle.grace": "10min"})
    )
    daemon.policy("other", policy_for(start_pool(units, f"await={work}/go {HEAVY}")))
    daemon.start()

    journal.wait_event("recycle", workload="stuck")
    (work / "go").touch()
    journal.wait_event("recycled", workload="other")
    assert not journal.events("recycled", workload="stuck")


def test_a_broken_policy_keeps_its_last_good_version_and_stops_no_other(daemon, units, journal, trace, work):
    first, second = (start_pool(units, f"await={work}/go {HEAVY}") for _ in range(2))
    daemon.policy("first", policy_for(first))
    daemon.start()
    journal.wait_event("start", workload="first")
    pid = daemon.pid

    daemon.policy("first", f"[match]\npool = {first}\n[workers]\nhihg = 1G\n")
    daemon.policy("second", policy_for(second))
    systemctl("reload", daemon.UNIT, check=False)
    assert "first.ini:4" in journal.wait_event("warn", reason="bad-policy")["message"]
    assert "first.ini" in memgov("reload").stderr

    (work / "go").touch()
    journal.wait_event("recycled", workload="first")
    journal.wait_event("recycled", workload="second")
    assert daemon.pid == pid


def test_reload_applies_a_change_and_releases_a_removed_policy(daemon, units, journal, trace):
    unit = start_pool(units, HEAVY)
    daemon.policy("shop", policy_for(unit, {**BY_SIGNAL, "workers.high": "100M"}))
    daemon.start()
    wait_until_placed(trace, trace.workers(1))
    trace.wait("grown")
    holds_for(lambda: not journal.events("recycle"), QUIET_SECONDS)

    path = daemon.policy("shop", policy_for(unit))
    daemon.reload()
    journal.wait_event("recycled")

    path.unlink()
    daemon.reload()
    wait_for(lambda: limits_in(unit, "memory.high") == limits_in(unit, "memory.max") == {"max"})


def test_a_policy_that_others_can_write_is_refused(daemon, units, journal, trace):
    daemon.policy("shop", policy_for(start_pool(units, HEAVY))).chmod(0o666)
    daemon.start()
    assert "shop.ini" in journal.wait_event("warn", reason="bad-policy")["message"]
    trace.wait("grown")
    holds_for(lambda: not trace.entries("signal"), QUIET_SECONDS)


def test_a_pool_without_delegation_is_watched_in_place(daemon, units, journal, trace):
    unit = start_pool(units, HEAVY, QUIET, Delegate="no")
    daemon.policy("shop", policy_for(unit))
    daemon.start()

    assert journal.wait_event("recycled")["pid"] == trace.workers(2)[0]
    assert any(unit in message for message in journal.messages("Delegate=yes"))
    assert list(cgroup_values(unit_cgroup(unit), "cgroup.procs")) == [unit_cgroup(unit)]


def test_a_restart_adopts_the_same_workers_and_a_stop_restores_every_limit(
    daemon, units, journal, trace, work
):
    unit = start_pool(units, f"await={work}/go {HEAVY}", QUIET, MemoryMax="500M")
    workers = trace.workers(2)
    daemon.policy("shop", policy_for(unit))
    daemon.start()
    wait_until_placed(trace, workers)
    groups = list(map(cgroup_of, workers))

    os.kill(daemon.pid, signal.SIGKILL)
    journal.wait_events("start", 2)
    wait_until_placed(trace, workers)
    assert list(map(cgroup_of, workers)) == groups
    (work / "go").touch()
    assert journal.wait_event("recycled")["pid"] == workers[0]
    assert str(200 * MIB) in limits_in(unit, "memory.max")

    daemon.stop()
    assert limits_in(unit, "memory.high") == {"max"}
    assert limits_in(unit, "memory.max") - {"max"} == {str(500 * MIB)}
    assert unit_property(unit, "MemoryMax") == str(500 * MIB)
    assert alive(workers[1])


def test_a_worker_returns_when_the_daemon_dies_in_mid_recycle(daemon, units, journal, trace):
    daemon.policy("shop", policy_for(start_pool(units, f"term-sleep=1 term-grow=40M {HEAVY}")))
    daemon.start()
    trace.wait("signal")
    os.kill(daemon.pid, signal.SIGKILL)

    worker, replacement = trace.workers(2)
    assert trace.pids("exit") == [worker]
    wait_until_placed(trace, [replacement])


def test_a_governed_service_restarts_and_stops_as_without_memgov(daemon, units, journal, trace):
    unit = start_pool(units, QUIET, f"detach {QUIET}", KillMode="mixed")
    daemon.policy("shop", policy_for(unit))
    daemon.start()
    wait_until_placed(trace, trace.workers(2))

    systemctl("restart", unit)
    later = trace.workers(4)[2:]
    wait_for(lambda: len({cgroup_of(pid) for pid in (main_pid(unit), *later)}) == 3)

    group = unit_cgroup(unit)
    systemctl("stop", unit)
    assert not any(alive(entry.pid) for entry in trace.entries())
    # A master that systemd had to kill would have seen no signal.
    assert [len(trace.entries("signal", master)) for master in trace.pids("master")] == [1, 1]
    wait_for(lambda: not group.exists())


def test_observe_mode_sets_no_limit(daemon, units, journal, trace):
    unit = start_pool(units, HEAVY)
    daemon.policy("shop", policy_for(unit, {**ABOVE_32M, "workload.mode": "observe"}))
    daemon.start()

    assert journal.wait_event("recycle")["journal"]["MEMGOV_DRY_RUN"] == "1"
    assert limits_in(unit, "memory.high") == limits_in(unit, "memory.max") == {"max"}
    holds_for(lambda: not trace.entries("signal"), QUIET_SECONDS)


def test_the_service_is_watched_and_safe_from_the_oom_killer(daemon):
    daemon.start()
    assert unit_property(daemon.UNIT, "Type") == "notify"
    assert unit_property(daemon.UNIT, "WatchdogUSec") not in ("0", "infinity")
    assert int(sh("cat", f"/proc/{daemon.pid}/oom_score_adj")) <= -900


def test_a_pool_that_is_nearly_full_keeps_its_hard_limit_through_a_crash(daemon, units, journal, trace, work):
    unit = start_pool(units, f"await={work}/go grow=288M hold")
    daemon.policy("shop", policy_for(unit, {}, "300M"))
    daemon.start()
    wait_until_placed(trace, trace.workers(1))
    (work / "go").touch()
    trace.wait("grown")

    os.kill(daemon.pid, signal.SIGKILL)
    journal.wait_events("start", 2, reason="adopted")
    wait_until_placed(trace, trace.workers(1))
    assert str(300 * MIB) in limits_in(unit, "memory.max")


def test_a_reload_protects_a_worker_of_an_idle_pool_at_once(daemon, units, journal, trace):
    unit = start_pool(units, f"name=keeper {HEAVY}", HEAVY)
    trace.wait("grown", 2)
    daemon.policy("shop", policy_for(unit, {}))
    daemon.start()
    wait_until_placed(trace, trace.workers(2))

    daemon.policy(
        "shop", policy_for(unit, {**ABOVE_32M, "workers.protect": "keeper", "recycle.concurrency": 2})
    )
    daemon.reload()
    journal.wait_event("recycled")
    assert journal.pids("recycle") == trace.workers(2)[1:]


def test_the_last_worker_of_a_master_that_replaces_none_outlasts_a_reload_and_a_restart(
    daemon, units, journal, trace
):
    unit = start_pool(units, "--no-replace", HEAVY, HEAVY)
    workers = trace.workers(2)
    daemon.policy("shop", policy_for(unit, {**ABOVE_32M, "recycle.replace_timeout": "1s"}))
    daemon.start()
    journal.wait_event("hold", reason="recycling-paused")

    daemon.reload()
    holds_for(lambda: any(map(alive, workers)), 1)
    systemctl("restart", daemon.UNIT)
    wait_for(lambda: len(journal.events("hold", reason="recycling-paused")) == 2, "the pause, again")
    holds_for(lambda: any(map(alive, workers)), QUIET_SECONDS)

    sh("memgov", "resume", "shop")
    wait_for(lambda: not any(map(alive, workers)), "the last worker's recycle")


@pytest.mark.slow
def test_workers_that_all_leak_at_once_and_exit_slowly_are_not_killed(daemon, units, journal, trace, work):
    leaker = f"term-sleep=3 await={work}/go rate=8M grow=1G"
    unit = units.start(POOL, *[leaker] * 4, Delegate="yes")
    daemon.policy("shop", policy_for(unit, {**BY_SIGNAL, "workers.high": "40M"}, "200M"))
    daemon.start()
    wait_until_placed(trace, trace.workers(4))
    (work / "go").touch()

    journal.wait_events("recycled", 5, seconds=120)
    assert not trace.killed()
