"""The static program as memgov.service, with systemd, D-Bus, the journal and cgroups."""

import json

import pytest

from harness import CHECKOUT, MEMGOV, POOL, cgroup_of, sh
from harness.policies import ABOVE_32M, HEAVY, QUIET
from harness.verbs import say

STATIC = CHECKOUT / "build/static/memgov"
pytestmark = pytest.mark.skipif(not STATIC.exists(), reason="see make static")


@pytest.fixture
def static(guest):
    sh("mount", "--bind", STATIC, MEMGOV)
    yield
    sh("umount", "--lazy", MEMGOV)


def test_it_governs_a_service_and_reads_a_compressed_journal(static, daemon, journal, units, trace):
    unit = units.start(POOL, "--replacement", QUIET, HEAVY, Delegate="yes")
    daemon.policy("shop", {"match.pool": unit, **ABOVE_32M})
    daemon.start()
    assert "libc.so" not in sh("cat", f"/proc/{daemon.pid}/maps")
    [leaker] = trace.workers(1)
    journal.wait_event("recycled", pid=leaker)
    assert "memgov" in cgroup_of(trace.master()).parts

    # journald compresses each field of 512 bytes or more.
    entry = next(entry for entry in journal.entries() if entry.get("MEMGOV_ACTION") == "recycled")
    fields = {key: value for key, value in entry.items() if key.startswith(("MEMGOV_", "MESSAGE"))}
    fields["MESSAGE"] = "shop: " + "long " * 150 + "end"
    sh("logger", "--journald", input="".join(f"{key}={value}\n" for key, value in fields.items()))
    sh("journalctl", "--sync")
    assert json.dumps(fields["MESSAGE"]) in say("why", "shop", "--json")
