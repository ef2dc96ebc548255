"""`run` as PID 1, as in a pod: a read-only cgroupfs rooted at its own cgroup, and one OOM kill for all."""

import os
import signal

import pytest

from harness import HOG, keyed_file, sh, wait_for
from harness.process import CGROUP_ROOT, children_of

pytestmark = pytest.mark.slow

READ_ONLY = "umount /sys/fs/cgroup && mount -t cgroup2 -o ro none /sys/fs/cgroup && mount -t tmpfs none /run"


@pytest.fixture
def container(guest, run):
    group = CGROUP_ROOT / "entry-point"
    group.mkdir()
    (group / "memory.max").write_text("100M")
    (group / "memory.oom.group").write_text("1")
    prefix = ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    prefix += ["unshare", "--cgroup", "--pid", "--fork", "--mount-proc", "--kill-child"]
    prefix += ["sh", "-c", f'{READ_ONLY} && exec "$@"', "sh"]

    yield lambda *command: run(*command, settings={"recycle.method": "restart"}, prefix=prefix)
    kills = keyed_file(group / "memory.events")["oom_kill"]
    (group / "cgroup.kill").write_text("1")
    wait_for(lambda: not keyed_file(group / "cgroup.events")["populated"])
    group.rmdir()
    assert kills == 0


def test_it_acts_before_the_limit_reaps_orphans_and_passes_signals_on(container, trace):
    # The tmpfs file counts against the limit, but is in no process's weight.
    fill = "test -e /run/file || head -c 30M /dev/zero >/run/file"
    governor = container("sh", "-c", f"{fill}; exec {HOG} orphan=exit=0 term-grow=6M rate=20M grow=1G")

    governor.wait_events("recycled", 2)
    assert not governor.events("kill")
    (init,) = children_of(governor.pid)
    wait_for(lambda: "Z" not in sh("ps", "-o", "stat=", "--ppid", init))

    os.kill(init, signal.SIGTERM)
    assert governor.wait() == 0
    assert len(trace.entries("signal")) == len(trace.entries("start"))
