"""The daemon's history, and `report` on it."""

import json

import pytest

from harness import AS_USER, HOG, MIB, POOL, memgov, sh, wait_for
from harness.policies import ABOVE_32M, HEAVY
from harness.pools import policy_for, start_pool
from harness.systemd import HISTORY, SETTINGS

STATE = HISTORY.parent


def report(*arguments):
    result = memgov("report", "--json", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_it_spans_observe_mode_a_restart_and_a_stop(daemon, units, journal):
    unit = start_pool(units, HEAVY)
    daemon.policy("shop", policy_for(unit, {**ABOVE_32M, "workload.mode": "observe"}))
    daemon.start()
    journal.wait_event("recycle")

    # The first write is a minute away, so this comes from the daemon's memory.
    observed = report("shop")
    assert observed["dry_run_actions"]["recycle"] == observed["actions"]["recycle"] == 1
    assert 32 * MIB < observed["programs"][0]["largest"] <= observed["peak"] + MIB

    daemon.policy("shop", policy_for(unit, ABOVE_32M))
    daemon.restart()
    journal.wait_event("recycled")
    refused = memgov("report", "shop", prefix=AS_USER)
    assert refused.returncode == 2
    assert "only root may read the history" in refused.stderr
    daemon.stop()

    stopped = report(unit, "--since", "1h")
    assert stopped["peak"] >= observed["peak"]
    assert stopped["dry_run_actions"]["recycle"] == 1
    assert stopped["actions"]["recycle"] == len(journal.events("recycle")) > 1
    assert len(list(HISTORY.glob("*"))) == 2


def test_the_digest_names_the_unit_that_leaks(daemon, units, journal):
    leaker = units.start(HOG, "rate=4M grow=200M hold", name="leaky@1.service")
    daemon.policy("calm", policy_for(units.start(POOL, "hold", Delegate="yes")))
    daemon.policy("fleet", {"match.units": "leaky@*.service", "leak.window": "3s"})
    daemon.start()
    journal.wait_event("leak")

    worst, other = report()["workloads"]
    assert (worst["name"], other["name"]) == ("fleet", "calm")
    assert [leak["name"] for leak in worst["leaks"]] == [leaker]
    assert report("leaky@1")["actions"]["leak"] == 1


@pytest.mark.slow
def test_a_full_disk_is_named_and_loses_no_peak(daemon, units, journal):
    STATE.mkdir(exist_ok=True)
    sh("mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", STATE)
    try:
        (STATE / "ballast").write_bytes(b"x" * 4096)
        daemon.policy("shop", policy_for(start_pool(units, HEAVY)))
        daemon.start()
        wait_for(lambda: journal.messages("cannot write the history"), "the first write", seconds=120)
        assert "No space left" in memgov("status").stdout
        peak = report("shop")["peak"]

        (STATE / "ballast").unlink()
        sh("mount", "-o", "remount,size=1M", STATE)
        daemon.stop()
        assert report("shop")["peak"] >= peak > 32 * MIB
    finally:
        daemon.stop()
        sh("umount", STATE)


def test_it_can_be_turned_off(daemon, units, journal):
    SETTINGS.write_text("[history]\nsize = off\n")
    daemon.policy("shop", policy_for(start_pool(units, "hold")))
    daemon.start()
    journal.wait_event("start")

    assert "there is no history" in memgov("report").stderr
    daemon.stop()
    assert not HISTORY.exists()
