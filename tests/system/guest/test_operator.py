"""The operator's verbs against memgov.service. host/test_operator.py has what needs no daemon."""

import json
import os
from pathlib import Path

import pytest

from harness import AS_USER, HOG, MEMGOV, MIB, POOL, alive, holds_for, memgov, sh, wait_for
from harness.policies import ABOVE_32M, HEAVY, QUIET, QUIET_SECONDS
from harness.systemd import SETTINGS
from harness.terminal import Terminal
from harness.verbs import HOSTILE, HOSTILE_PLAIN, ask, connect, refusal, samples, say

SOCKET = "/run/memgov/control"


def shop_start(daemon, units, journal, *workers, **properties):
    unit = units.start(POOL, "--replacement", QUIET, *workers, **{"Delegate": "yes", **properties})
    daemon.policy("shop", {"match.pool": unit, "workload.budget": "200M", **ABOVE_32M})
    daemon.start()
    journal.wait_event("start", workload="shop", reason="adopted")
    return unit


def keep(name, text):
    """For `scripts/guest -o`."""
    if Path("/job/out").is_dir():
        Path("/job/out", name).write_text(text)


@pytest.mark.needs_top
def test_a_dead_worker_is_explained_and_counted(daemon, units, journal, trace, work):
    metrics = Path("/run") / f"{work.name}.prom"
    SETTINGS.write_text(f"[metrics]\nfile = {metrics}\ninterval = 1s\n")
    unit = shop_start(daemon, units, journal, f"await={work}/go {HEAVY}", QUIET)
    victim, sibling = trace.workers(2)
    (work / "go").touch()
    journal.wait_event("recycled", pid=victim)

    story = say("why", victim)
    keep("why.txt", story + say("why", "shop") + say("status") + memgov("doctor").stdout)
    assert f"recycled worker {victim}" in story
    assert "above its 32 MiB limit" in story
    assert f"passed over: {sibling} " in story
    assert "Now" not in story
    assert "it is recycled once it has been above 32 MiB" in say("why", sibling)

    for target in (victim, "shop", unit, unit.removesuffix(".service")):
        recycle = [event for event in ask("why", target)["events"] if event["action"] == "recycle"][-1]
        assert (recycle["pid"], recycle["pids"], recycle["limit"]) == (victim, [victim], 32 * MIB)

    recycles = 'memgov_actions_total{workload="shop",action="recycle"}'
    wait_for(lambda: samples(metrics).get(recycles) == 1)
    keep("memgov.prom", metrics.read_text())
    assert samples(metrics)['memgov_budget_bytes{workload="shop"}'] == 200 * MIB
    assert samples(metrics)['memgov_enforced{workload="shop"}'] == 1
    assert metrics.stat().st_mode & 0o777 == 0o644
    assert ask("doctor")["ok"]

    terminal = Terminal(work, [MEMGOV, "top", sibling])
    try:
        keep("top.txt", terminal.wait(f"{sibling} (pool) in shop", f"recycled worker {victim}"))
    finally:
        terminal.close()

    SETTINGS.write_text("[metrics]\nfile = /usr/memgov.prom\n")
    daemon.reload()
    wait_for(lambda: journal.messages("can write only below /var and /run"))
    assert not metrics.exists()


def test_a_pause_outlasts_a_restart(daemon, units, journal, trace, work):
    shop_start(daemon, units, journal, f"await={work}/go {HEAVY}", QUIET)
    heavy, quiet = trace.workers(2)
    say("pause", "shop")
    journal.wait_event("hold", reason="paused")
    daemon.restart()
    journal.wait_events("start", 2, reason="adopted")

    (work / "go").touch()
    wait_for(lambda: ask("status", heavy)["workloads"][0]["workers"][0].get("spared") == "paused")
    holds_for(lambda: alive(heavy), QUIET_SECONDS / 2)
    say("resume", "shop")
    journal.wait_event("recycled", pid=heavy)
    assert not list(Path("/run/memgov/paused").iterdir())

    say("recycle", quiet)
    journal.wait_event("recycle", pid=quiet, reason="requested")


def test_a_unit_is_a_worker_by_its_name(daemon, units, journal, trace):
    unit = units.start(HOG, *QUIET.split(), name=units.name("agent"))
    daemon.policy("agents", {"match.units": "agent*.service", "recycle.method": "restart"})
    daemon.start()
    wait_for(lambda: unit in say("status"))

    say("recycle", unit.removesuffix(".service"))
    journal.wait_event("recycled", unit=unit)
    story = say("why", unit)
    assert f"recycled {unit}" in story
    assert f"({unit}) in agents: running" in story


def test_another_user_changes_nothing_and_sees_no_secret(daemon, units, journal, trace):
    shop_start(daemon, units, journal, f"mark=s3cret {HEAVY}", QUIET)
    journal.wait_event("recycled")
    worker = trace.workers(2)[1]
    wait_for(lambda: "s3cret" in say("status", worker))

    seen = ask("status", prefix=AS_USER)["workloads"][0]
    assert worker in [entry["pid"] for entry in seen["workers"]]
    assert not [entry for entry in seen["workers"] if {"name", "command"} & set(entry)]
    assert (seen["last"]["action"], seen["last"].get("message")) == ("recycle", None)
    assert f"{worker} (pool)" in say("status", worker, prefix=AS_USER)
    assert "s3cret" not in say("why", worker, prefix=AS_USER)

    sh("mount", "-o", "remount,hidepid=2", "/proc")
    try:
        assert f"{worker} (hidden)" in say("status", worker, prefix=AS_USER)
    finally:
        sh("mount", "-o", "remount,hidepid=0", "/proc")

    for order in (["recycle", worker], ["pause", "shop"], ["resume", "--all"]):
        assert "only root" in refusal(*order, prefix=AS_USER)
    holds_for(lambda: alive(worker), 1)

    # The kernel takes a peer's credentials when it connects.
    os.seteuid(1000)
    try:
        idlers = [connect(SOCKET) for _ in range(20)]
    finally:
        os.seteuid(0)
    assert "too many connections" in idlers[4].makefile().readline()
    assert not ask("status")["workloads"][0]["paused"]
    for idler in idlers:
        idler.close()


def test_check_and_doctor_read_what_the_daemon_reads(daemon, units, journal):
    unit = shop_start(daemon, units, journal, QUIET, Delegate="no")
    daemon.policy("wide", {"match.units": unit})
    SETTINGS.write_text("[host]\nreserve = 64M\n")
    journal.wait_event("warn", reason="no-enforcement")

    checked = ask("check", "--matches")
    assert checked["config"]["file"] == str(SETTINGS)
    assert {policy["name"]: policy["matches"] for policy in checked["policies"]} == {
        "shop": [{"unit": unit}],
        "wide": [{"unit": unit, "taken_by": "shop"}],
    }

    broken = daemon.policy("typo", {"match.pool": "x", "workers.hihg": "1G"})
    check, doctor = memgov("check"), memgov("doctor", "--json")
    assert (check.returncode, doctor.returncode) == (1, 1)
    assert f"{broken}:4: unknown key" in check.stderr
    assert f"pool = {unit}" in check.stdout

    faults = {
        entry["topic"]: entry for entry in json.loads(doctor.stdout)["findings"] if entry["grade"] == "fault"
    }
    assert set(faults) == {"policies", "daemon", "workload"}
    assert all(fault["fix"] for fault in faults.values())
    assert f"'Delegate=yes' in /etc/systemd/system/{unit}.d/" in faults["workload"]["fix"]
    assert faults["daemon"]["fix"].startswith("systemctl reload memgov")

    daemon.stop()
    assert "systemctl start memgov" in refusal("status")


def test_the_journal_tells_of_a_run_with_a_hostile_name(run, trace, journal):
    started = run(POOL, "--replacement", QUIET, f"name={HOSTILE} {HEAVY}", settings=ABOVE_32M)
    victim = journal.wait_event("recycled")["pid"]
    assert started.stop() == 0

    assert f"recycled worker {victim} ({HOSTILE_PLAIN})" in say("why", victim)
    assert HOSTILE_PLAIN in [event.get("name") for event in ask("why", victim)["events"]]
