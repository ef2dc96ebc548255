"""How memgov.service follows systemd's units, for pools and fleets alike."""

import re
from pathlib import Path

import pytest

from harness import HOG, MIB, POOL, holds_for, memgov, sh, wait_for
from harness.policies import HEAVY, QUIET, QUIET_SECONDS
from harness.pools import limits_in, policy_for, start_pool
from harness.records import whole_lines
from harness.systemd import SETTINGS, UNIT_FILES, main_pid, systemctl, unit_property
from harness.verbs import ask, refusal, say


@pytest.mark.parametrize("kind", ["pool", "units"])
@pytest.mark.slow
def test_a_unit_named_by_an_alias_is_followed_through_a_restart(daemon, units, journal, kind):
    unit, alias = units.name("real"), units.name("alias")
    units.files.append(UNIT_FILES / alias)
    units.files[-1].symlink_to(unit)
    units.write(unit, f"[Service]\nDelegate=yes\nExecStart={POOL} '{QUIET}'\n")
    systemctl("start", unit)
    policy = daemon.policy("w", {f"match.{kind}": alias, "workload.budget": "200M"})
    daemon.start()
    journal.wait_event("start", reason="adopted")

    systemctl("restart", unit)
    pid = main_pid(unit)
    wait_for(lambda: re.search(rf'"pid": ?{pid}\b', memgov("status", "w", "--json").stdout))
    assert unit in memgov("check", "--matches", policy).stdout
    if kind == "pool":
        assert any(event.get("reason") == "adopted" for event in journal.query("--unit", unit))


@pytest.mark.slow
def test_more_policies_than_the_bus_allows_pending_calls(daemon, journal):
    for i in range(160):
        daemon.policy(f"w{i}", {"match.units": f"absent{i}-*.service", "workload.budget": "200M"})
    daemon.start()
    journal.wait_events("start", 160, reason="adopted")
    assert not journal.events("warn", reason="failed")


@pytest.mark.slow
def test_a_limit_above_two_slices_counts_once(daemon, units, journal):
    stem = units.name("top").removesuffix(".service")
    for side in "ab":
        units.start(HOG, "hold", name=f"{stem}-{side}.service", Slice=f"{stem}-{side}.slice")
    systemctl("set-property", "--runtime", f"{stem}.slice", "MemoryMax=100M")
    daemon.policy("w", {"match.units": f"{stem}-*.service", "workload.budget": "1G"})
    daemon.start()
    assert journal.wait_event("start", reason="adopted")["budget"] == str(100 * MIB)


@pytest.mark.slow
def test_a_paused_workload_has_the_same_hard_limit_after_a_restart(daemon, units, journal):
    slice_unit = units.name("own").replace(".service", ".slice")
    fleet = {"match.units": units.start(HOG, "hold", Slice=slice_unit)}
    pool = start_pool(units, QUIET)

    def configure(budget):
        daemon.policy("fleet", {**fleet, "workload.budget": budget})
        daemon.policy("pool", policy_for(pool, {}, budget))

    def limited():
        limit = str(100 * MIB)
        return unit_property(slice_unit, "MemoryMax") == limit and limit in limits_in(pool, "memory.max")

    configure("100M")
    daemon.start()
    wait_for(limited)
    say("pause", "--all")
    configure("60M")
    daemon.restart()
    wait_for(limited)


def test_the_last_start_before_the_start_limit_is_left_to_the_operator(daemon, units, journal):
    unit = units.start(HOG, *QUIET.split(), StartLimitBurst=4, StartLimitIntervalSec="1h")
    daemon.policy("w", {"match.units": unit, "recycle.method": "restart"})
    daemon.start()
    journal.wait_event("start", reason="adopted")
    say("recycle", unit)
    journal.wait_event("recycled", unit=unit)
    systemctl("restart", unit)

    pid = main_pid(unit)
    wait_for(lambda: pid in [worker["pid"] for worker in ask("status", "w")["workloads"][0]["workers"]])
    say("recycle", unit)
    journal.wait_event("hold", reason="start-limit", unit=unit)
    assert main_pid(unit) == pid
    systemctl("restart", unit)
    assert {"requested", "start-limit"} <= {event.get("reason") for event in journal.query("--unit", unit)}


@pytest.mark.slow
def test_systemd_is_not_made_to_search_its_unit_directories(daemon, units, journal, outsider, work):
    """GetAll includes UnitFileState, which costs it that search for each unit, after each daemon-reload."""
    unit = units.start(HOG, *QUIET.split())
    calls = work / "calls"
    with calls.open("w") as output:
        outsider("busctl", "monitor", "--json=short", "org.freedesktop.systemd1", stdout=output)
    ping = ["busctl", "call", "org.freedesktop.systemd1", "/", "org.freedesktop.DBus.Peer", "Ping"]
    wait_for(lambda: sh(*ping) or calls.read_text())

    daemon.policy("w", {"match.units": unit, "recycle.method": "restart"})
    daemon.start()
    journal.wait_event("start", reason="adopted")
    systemctl("daemon-reload")

    def asked():
        path = unit.replace(".", "_2e")
        return [line for line in whole_lines(calls) if '"method_call"' in line and path in line]

    wait_for(lambda: sum("GetAll" in line or "StartLimitBurst" in line for line in asked()) >= 2)
    assert not [line for line in asked() if "GetAll" in line or "UnitFile" in line]


@pytest.mark.slow
def test_starts_from_before_the_daemon_count_until_their_interval_has_passed(daemon, units, journal):
    unit = units.start(HOG, *HEAVY.split(), StartLimitBurst=3, StartLimitIntervalSec="1h")
    systemctl("restart", unit)
    daemon.policy("w", {"match.units": unit, "recycle.method": "restart", "workers.high": "32M"})
    daemon.start()
    journal.wait_event("hold", reason="start-limit", unit=unit)
    holds_for(lambda: not journal.events("recycle"), QUIET_SECONDS)

    drop_in = UNIT_FILES / f"{unit}.d/limit.conf"
    drop_in.parent.mkdir()
    units.files.append(drop_in)
    drop_in.write_text("[Unit]\nStartLimitIntervalSec=1s\n")
    systemctl("daemon-reload")
    journal.wait_event("recycle", unit=unit)


@pytest.mark.slow
def test_a_scope_is_not_restarted_and_that_is_a_problem(daemon, journal, outsider):
    outsider("systemd-run", "--quiet", "--scope", "--unit=heavy.scope", HOG, *HEAVY.split())
    daemon.policy("w", {"match.units": "heavy.scope", "recycle.method": "restart", "workers.high": "32M"})
    daemon.start()
    journal.wait_event("hold", reason="not-restartable")
    [workload] = ask("status")["workloads"]
    assert workload["state"] == "degraded"
    assert "recycle.method" in [problem["key"] for problem in workload["problems"]]
    assert "cannot restart a scope" in refusal("recycle", "heavy.scope")
    assert not journal.events("recycle")


@pytest.mark.slow
def test_a_short_host_pages_out_first_and_names_the_holder(swap_file, daemon, units, journal, trace):
    sh("swapon", swap_file)
    unit = units.start(HOG, *HEAVY.split())
    holder = units.start(HOG, "grow=600M", "hold")
    trace.wait("grown", 2)
    available = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    SETTINGS.write_text(f"[host]\nreserve = {available + 150 * 1024}K\n")
    daemon.policy("w", {"match.units": unit, "recycle.method": "restart"})
    daemon.start()

    named = journal.wait_event("warn", reason="host-holder")
    assert named["pid"] == main_pid(holder)
    assert holder in named["message"]
    journal.wait_event("warn", reason="host-short")
    steps = [event for event in journal.events() if event["action"] in ("reclaim", "recycle")]
    assert (steps[0]["action"], steps[0]["unit"]) == ("reclaim", unit)


def units_listed():
    return {worker["unit"]: worker for worker in ask("status", "w")["workloads"][0]["workers"]}


@pytest.mark.slow
def test_a_unit_that_comes_back_in_another_slice_is_weighed_there(daemon, units, journal):
    text = "[Service]\nExecStart={} grow={} hold\nSlice={}\n"
    units.write("mover.service", text.format(HOG, "5M", "before.slice"))
    systemctl("start", "mover.service")
    # At the reload, systemd would turn off the memory controller in a slice that no unit names any more.
    units.start(HOG, "hold", Slice="before.slice")
    daemon.policy("w", {"match.units": "mover.service", "recycle.method": "restart"})
    daemon.start()
    journal.wait_event("start")

    (UNIT_FILES / "mover.service").write_text(text.format(HOG, "20M", "after.slice"))
    systemctl("daemon-reload")
    say("recycle", "mover.service")
    journal.wait_event("recycled")
    wait_for(lambda: units_listed()["mover.service"]["weight"] >= 20 * MIB)
    assert units_listed()["mover.service"]["pid"] == main_pid("mover.service")


@pytest.mark.slow
def test_a_large_fleet_sees_a_slight_growth_and_each_restart(daemon, units, journal, work):
    names = [f"many@{number}.service" for number in range(130)]
    units.write(
        "many@.service",
        f"""
        [Unit]
        DefaultDependencies=no
        [Service]
        ExecStart={HOG} rest
        """,
    )
    systemctl("start", *names)
    grower = units.start(HOG, "grow=2M", f"await={work}/go", "grow=512K", "rest", name="many-grower.service")
    daemon.policy("w", {"match.units": "many*.service", "recycle.method": "restart", "workers.high": "64M"})
    daemon.start()
    journal.wait_event("start")

    for name in names[:3]:
        say("recycle", name)
    systemctl("restart", *names[3:6])
    journal.wait_events("recycled", 3)
    wait_for(lambda: all(units_listed().get(name, {}).get("pid") == main_pid(name) for name in names[:6]))

    before = units_listed()[grower]["weight"]
    (work / "go").touch()
    wait_for(lambda: units_listed()[grower]["weight"] >= before + MIB // 4)
