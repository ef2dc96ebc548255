"""How memgov.service follows systemd's units, for pools and fleets alike."""

import re

import pytest

from harness import POOL, memgov, wait_for
from harness.policies import QUIET
from harness.systemd import UNIT_FILES, main_pid, systemctl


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


@pytest.mark.slow
def test_more_policies_than_the_bus_allows_pending_calls(daemon, journal):
    for i in range(160):
        daemon.policy(f"w{i}", {"match.units": f"absent{i}-*.service", "workload.budget": "200M"})
    daemon.start()
    journal.wait_events("start", 160, reason="adopted")
    assert not journal.events("warn", reason="failed")
