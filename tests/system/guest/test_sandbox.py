"""memgov.service's sandbox is what docs/install.md says it is."""

import re
import subprocess

import pytest

from harness import CHECKOUT, POOL, sh, wait_for
from harness.policies import ABOVE_32M, HEAVY, QUIET
from harness.systemd import Daemon, unit_property

PAGE = CHECKOUT / "docs/install.md"

HOOK = """
attempt() { name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name=yes"; else echo "$name=no"; fi; }
{
    for place in /run /tmp /var/tmp /etc /usr /root; do
        attempt "$place" sh -c "touch $place/hook-was-here && rm $place/hook-was-here"
    done
    attempt sysctl sh -c 'cat /proc/sys/vm/swappiness >/proc/sys/vm/swappiness'
    attempt systemctl systemctl is-active memgov.service
    attempt user setpriv --reuid=1000 --regid=1000 --init-groups true
    attempt signal kill -TERM "$MEMGOV_PID"
} >"$0.new"
mv "$0.new" "$0.answers"
"""


@pytest.mark.slow
def test_the_unit_verifies_and_has_the_documented_score(guest):
    verify = ["systemd-analyze", "verify", "--man=no", Daemon.UNIT]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")

    page = PAGE.read_text()
    score = re.search(r"Overall exposure level .*: ([\d.]+)", sh("systemd-analyze", "security", Daemon.UNIT))
    # Each version of systemd weighs things anew.
    if sh("systemctl", "--version").split()[1] == "252":
        assert f"**{score[1]}**" in page
    capabilities = unit_property(Daemon.UNIT, "CapabilityBoundingSet").upper().split()
    assert capabilities
    for capability in capabilities:
        assert f"`{capability}`" in page


def test_what_a_hook_may_do(daemon, units, work):
    hook = work / "hook"
    hook.write_text(HOOK)
    as_user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
    unit = units.start(
        *as_user, "env", "-u", "HOG_TRACE", POOL, "--replacement", QUIET, HEAVY, Delegate="yes"
    )
    by_hook = {"recycle.method": "command", "recycle.command": f"sh {hook}"}
    daemon.policy("shop", {"match.pool": unit, **ABOVE_32M, **by_hook})
    daemon.start()

    answers = hook.with_suffix(".answers")
    wait_for(answers.exists)
    allowed = ["/run", "/tmp", "/var/tmp", "systemctl", "user", "signal"]
    refused = ["/etc", "/usr", "/root", "sysctl"]
    found = dict(line.split("=") for line in answers.read_text().split())
    assert found == dict.fromkeys(allowed, "yes") | dict.fromkeys(refused, "no")
