"""The Salt presets' busy commands, and the manual's, against real jobs. `make test-salt` runs these."""

import os
import re

import pytest

from harness import CHECKOUT, holds_for, wait_for
from harness.salt import Job, Salt, busy_command_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("SALT_VENV" not in os.environ, reason="see make test-salt"),
]
# Longer than a minion counts as busy after its cache has changed.
LINGER_SECONDS = 12
EITHER_MODE = pytest.mark.parametrize("multiprocessing", [False, True], ids=["threads", "processes"])


@pytest.fixture
def salt(work, on_failure):
    salt = Salt(work, os.environ["SALT_VENV"])
    on_failure("Salt", salt.report)
    try:
        salt.start_master()
        yield salt
    finally:
        salt.close()


def assert_busy_for_a_job(salt, command, instance, target, meanwhile=lambda: None):
    wait_for(lambda: not salt.is_busy(command, instance))
    job = Job(salt, target)
    holds_for(lambda: salt.is_busy(command, instance), LINGER_SECONDS)
    meanwhile()
    job.finish()
    wait_for(lambda: not salt.is_busy(command, instance))


@EITHER_MODE
def test_a_deltaproxy_is_busy_with_the_jobs_of_its_own_devices(salt, multiprocessing):
    def only_its_own():
        assert not salt.is_busy(command, "hub")
        # Asking its control proxy does not show the job.
        assert salt.ask("hub-2", "saltutil.running") == []

    command = busy_command_of("salt-proxy")
    salt.start_proxy("hub", ["router"], multiprocessing=multiprocessing)
    salt.start_proxy("hub-2", ["switch", "firewall"], multiprocessing=multiprocessing)
    assert_busy_for_a_job(salt, command, "hub-2", "firewall", only_its_own)


@EITHER_MODE
def test_a_minion_is_busy_with_its_job(salt, multiprocessing):
    salt.start_minion("web", multiprocessing=multiprocessing)
    assert_busy_for_a_job(salt, busy_command_of("salt-minion"), "", "web")


def test_only_the_master_can_ask_for_a_job_that_is_a_thread(salt, work):
    (advice,) = re.findall(r"busy_command = .*saltutil.running.*", (CHECKOUT / "docs/fleets.md").read_text())
    (work / "asking.ini").write_text(f"[workload]\npreset = salt-proxy\n[recycle]\n{advice}\n")
    asking, preset = busy_command_of(work / "asking.ini"), busy_command_of("salt-proxy")
    salt.start_proxy("router", multiprocessing=False)
    wait_for(lambda: not salt.is_busy(asking, "router"))
    assert salt.is_busy(asking, "unknown")

    job = Job(salt, "router")
    assert salt.is_busy(asking, "router")
    holds_for(lambda: salt.is_busy(preset, "router"), LINGER_SECONDS)

    local = salt.run("salt-call", "--proxyid=router", "--out=txt", "saltutil.running")
    assert local.stdout == "local: []\n"
    wait_for(lambda: not salt.is_busy(preset, "router"))
    job.finish()
