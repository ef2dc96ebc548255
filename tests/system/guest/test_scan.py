"""`memgov scan` under systemd, and the presets that only warn."""

import shutil

import pytest

from harness import AS_USER, HOG, MIB, POOL, cgroup_of, memgov, sh, wait_for
from harness.load import free_port
from harness.servers import POSTGRESQL, postgresql_command
from harness.systemd import POLICIES, main_pid, unit_cgroup
from harness.verbs import ask, say


def services(*arguments, **options):
    return {service["name"]: service for service in ask("scan", *arguments, **options)["services"]}


def lacks(service):
    return [lack["name"] for lack in service["lacks"]]


def test_each_shape_gets_a_policy_that_is_safe_to_enforce(units, daemon, work):
    (work / "php-fpm").symlink_to(POOL)
    (work / "sshd").symlink_to(HOG)
    pool = [work / "php-fpm", "hold", "hold"]
    odd = r"odd\x2d:x.service"
    units.start(*pool, name="plain.service")
    units.start(*pool, name="delegated.service", Delegate="yes")
    units.start(POOL, "hold", "hold", name="unknown.service", Restart="always")
    units.start(HOG, "grow=30M hold", name=odd, Restart="always")
    units.start(HOG, "hold", name="once.service")
    units.start(HOG, "hold", name="spawner.service", Restart="always", KillMode="process")
    units.start(HOG, "hold", name="early.service", Restart="always", DefaultDependencies="no")
    units.start(HOG, "hold", name="mine.service")
    units.start(work / "sshd", "hold", name="innocent.service", Restart="always")
    for name in "a", "b", "c":
        units.start(HOG, "hold", name=f"family@{name}.service", Restart="always")
    daemon.policy("own", {"match.units": "mine"})
    wait_for(lambda: services()[odd]["weight"] > 30 * MIB)

    found = services("--write", POLICIES)
    expected = {
        "plain.service": ("pool", "recycle", ["Delegate=yes"]),
        "delegated.service": ("pool", "recycle", []),
        "unknown.service": ("pool", "warn", []),
        odd: ("process", "restart", []),
        "once.service": ("process", "warn", ["Restart=on-failure"]),
        "spawner.service": ("process", "warn", []),
        "early.service": ("process", "none", []),
        "innocent.service": ("process", "none", []),
        "family@*.service": ("family", "restart", []),
        "dbus.service": ("process", "none", []),
        "systemd-journald.service": ("process", "none", []),
    }
    assert {n: (found[n]["shape"], found[n]["remedy"], lacks(found[n])) for n in expected} == expected
    assert all(bool(found[name]["written"]) == (row[1] != "none") for name, row in expected.items())
    assert (found["mine.service"]["policy"], found["mine.service"]["written"]) == ("own", None)

    checked = ask("check", "--matches")
    assert checked["ok"]
    matched = {
        policy["name"]: [match["unit"] for match in policy["matches"]] for policy in checked["policies"]
    }
    assert matched["family"] == [f"family@{name}.service" for name in "abc"]
    assert matched["odd_x2d_x"] == [odd]

    files = {path: path.read_text() for path in POLICIES.iterdir()}
    again = services("--write", POLICIES)
    assert {path: path.read_text() for path in POLICIES.iterdir()} == files
    assert again["family@*.service"]["policy"] == "family"

    unprivileged = services(prefix=AS_USER)
    assert {name: unprivileged[name]["remedy"] for name in expected} == {n: expected[n][1] for n in expected}
    assert unprivileged["plain.service"]["governed"]


def test_the_fix_for_a_listener_names_its_address(units, work):
    unit = units.start(
        shutil.copy("/usr/bin/systemd-socket-activate", work / "api"), "--listen=127.0.0.1:8123", "true"
    )
    wait_for(lambda: services()[unit]["remedy"] == "restart")
    assert "'ListenStream=127.0.0.1:8123'" in say("scan")


def test_an_empty_status_points_to_scan(daemon):
    daemon.start()
    assert "memgov scan" in say("status")


def assert_only_warned(unit, journal):
    journal.wait_event("warn", reason="no-remedy")
    assert {event["action"] for event in journal.events()} <= {"start", "warn", "hold", "leak"}
    assert cgroup_of(main_pid(unit)) == unit_cgroup(unit)
    for name in "memory.max", "memory.high":
        assert {path.read_text() for path in unit_cgroup(unit).rglob(name)} == {"max\n"}


@pytest.mark.parametrize("match", ["pool", "units"])
def test_redis_outgrows_its_budget_unharmed(units, daemon, journal, work, match):
    client = ["redis-cli", "-s", work / "socket"]
    server = ["redis-server", "--port", 0, "--unixsocket", work / "socket", "--dir", work]
    unit = units.start(*server, name=f"cache@{match}.service", Delegate="yes")
    daemon.policy("cache", {"workload.preset": "redis", "workload.budget": "32M", f"match.{match}": unit})
    daemon.start()
    wait_for(lambda: (work / "socket").exists() and ask("status")["workloads"][0]["state"] == "ok")

    assert sh(*client, "setrange", "key", 80 * MIB, "x") == str(80 * MIB + 1)
    assert_only_warned(unit, journal)
    assert memgov("recycle", main_pid(unit)).returncode == 1
    assert sh(*client, "strlen", "key") == str(80 * MIB + 1)


@pytest.mark.slow
@pytest.mark.skipif(not POSTGRESQL, reason="`make test-walk-through` installs it")
def test_postgresql_outgrows_its_budget_unharmed(units, daemon, journal, work):
    port = free_port()
    unit = units.start(*postgresql_command(work, port), Delegate="yes", User="postgres")
    query = [POSTGRESQL / "psql", "-h", "127.0.0.1", "-p", port, "-U", "postgres", "-Atc"]
    large = "SELECT length(x), pg_sleep(4) FROM (SELECT repeat(md5(random()::text), 5000000) x OFFSET 0) t"
    wait_for(lambda: sh(*query, "SELECT 1", check=False) == "1")
    policy = {"workload.preset": "postgresql", "workload.budget": "100M", "match.pool": unit}
    daemon.policy("db", policy)
    daemon.start()
    journal.wait_event("start")
    assert sh(*query, large) == "160000000|"
    assert_only_warned(unit, journal)

    # The same budget, as a hard limit, kills the backend.
    daemon.policy("db", {**policy, "workload.warn_only": "no"})
    daemon.reload()
    limit = unit_cgroup(unit) / "memgov/memory.max"
    wait_for(lambda: limit.exists() and limit.read_text() != "max\n")
    assert sh(*query, large, check=False) == ""
    journal.wait_event("oom")
