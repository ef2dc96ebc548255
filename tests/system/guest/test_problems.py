"""What the daemon cannot govern is named, and costs no other workload."""

import json
import os

import pytest

from harness import AS_USER, HOG, MEMGOV, POOL, memgov, sh, wait_for
from harness.policies import ABOVE_32M, QUIET
from harness.verbs import ask, refusal, say


def status():
    done = memgov("status", "--json", "-n", 0)
    return json.loads(done.stdout) if done.returncode == 0 else {"workloads": [], "problems": []}


def workloads():
    return {workload["name"]: workload for workload in status()["workloads"]}


def reasons():
    return {name: {problem["reason"] for problem in w["problems"]} for name, w in workloads().items()}


def test_each_problem_is_named_with_its_fix_until_it_is_gone(daemon, units, journal):
    single = units.start(HOG, "grow=42M hold", Delegate="yes")
    heavy = units.start(HOG, "grow=42M hold")
    pool = units.start(POOL, QUIET)
    daemon.policy("single", {"match.pool": single, **ABOVE_32M})
    daemon.policy("heavy", {"match.units": heavy, "workload.budget": "20M"})
    daemon.policy("plain", {"match.pool": pool})
    daemon.policy("typo", {"match.pool": "x", "workers.hihg": "1G"})
    daemon.start()

    expected = {"single": {"no-workers"}, "heavy": {"over-budget", "no-effect"}, "plain": {"no-enforcement"}}
    wait_for(lambda: reasons() == expected)
    wait_for(lambda: [w["state"] for w in workloads().values()] == ["critical", "degraded", "degraded"])
    (broken,) = status()["problems"]
    assert "hihg" in broken["detail"]
    assert "hihg" not in sh(*AS_USER, MEMGOV, "status")
    assert "cannot be loaded" in refusal("status", "typo")

    shown, findings = say("status"), json.loads(memgov("doctor", "--json").stdout)["findings"]
    for problem in [broken, *(p for w in workloads().values() for p in w["problems"])]:
        assert problem["fix"] in shown
        assert any((f["grade"], f["fix"]) == ("fault", problem["fix"]) for f in findings)
    assert not [f for f in findings if (f["topic"], f["grade"]) == ("workload", "ok")]
    journal.wait_event("warn", reason="over-budget")
    assert len(journal.events("warn", reason="over-budget")) == 1

    daemon.policy("single", {"match.pool": single})
    daemon.policy("heavy", "[match")
    daemon.policy("plain", {"match.pool": pool, "environment.A": "b"})
    daemon.policy("typo", {"match.pool": "x"})
    daemon.reload()
    wait_for(lambda: not status()["problems"] and workloads()["single"]["state"] == "ok")
    assert "bad-policy" in reasons()["heavy"]
    wait_for(lambda: "no-effect" in reasons()["plain"])
    assert "environment has no effect" in memgov("check", "--quiet").stderr


@pytest.mark.slow
def test_policies_past_the_limit_cost_no_others(daemon, units):
    daemon.policy("zoo", {"match.pool": units.start(POOL, QUIET, Delegate="yes")})
    daemon.start()
    for n in range(257):
        daemon.policy(f"p{n:03}", {"match.units": f"none{n}.service"})
    daemon.reload()

    problems = wait_for(lambda: status()["problems"])
    assert [problem["key"].rpartition("/")[2] for problem in problems] == ["p255.ini", "p256.ini"]
    assert len(workloads()) == 256
    assert ask("status", "zoo")["workloads"][0]["n_workers"] == 1


def test_no_bus_and_a_hung_user_lookup_are_named(daemon, outsider, work):
    """Opening a FIFO blocks, as a directory service that does not answer would."""
    passwd = work / "passwd"
    os.mkfifo(passwd)
    daemon.policy("shop", {"match.pool": "shop"})
    daemon.policy("user", {"match.user": "12345", "workload.mode": "observe"})
    environment = {**os.environ, "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={work}/none"}
    script = f"mount --bind {passwd} /etc/passwd && exec {MEMGOV} daemon"
    process = outsider("unshare", "--mount", "sh", "-c", script, env=environment)

    wait_for(lambda: reasons() == {"shop": {"no-bus"}})
    assert workloads()["shop"]["state"] == "degraded"
    assert "still being looked up" in status()["problems"][0]["finding"]

    os.close(os.open(passwd, os.O_WRONLY))
    wait_for(lambda: "user" in workloads())
    assert not status()["problems"]
    process.terminate()
    assert process.wait() == 0
