"""Three governors take turns through a real etcd. The replicas themselves tell when they were down."""

import contextlib
import shutil
import signal
import socket
import subprocess

import pytest

from harness import CHECKOUT, POOL, sh, wait_for
from harness.records import whole_lines

pytestmark = pytest.mark.slow

REPLICA = CHECKOUT / "tests/system/apps/replica.sh"


def free_url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


class Etcd:
    def __init__(self, work, outsider):
        assert shutil.which("etcd") and shutil.which("etcdctl"), "install etcd-server and etcd-client"
        url, peer = free_url(), free_url()
        self.client = ["etcdctl", f"--endpoints={url}"]
        options = [f"--data-dir={work}/etcd", f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        options += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        self.server = outsider(
            "etcd", *options, f"--initial-cluster=default={peer}", stderr=subprocess.DEVNULL
        )
        wait_for(lambda: subprocess.run([*self.client, "get", "x"], capture_output=True).returncode == 0)
        # With so long a lease, a lock that was not given back stops the test.
        self.lock_command = " ".join([*self.client, "lock", "--ttl=600", "shop"])

    def keys(self):
        return sh(*self.client, "get", "--prefix", "--keys-only", "shop").split()


class Replicas:
    def __init__(self, run, work, lock_command):
        self.run, self.work, self.lock_command, self.log = run, work, lock_command, work / "log"
        self.governors = {name: self.start(name) for name in "abc"}

    def start(self, name):
        settings = {
            "workers.command": f"sh {REPLICA} *",
            "recycle.method": "signal",
            "recycle.max_age": "1s",
            "recycle.ready_command": f"test -e {self.work}/{name}.up",
            "recycle.lock_command": self.lock_command,
        }
        master = 'while :; do sh "$@"; done'
        return self.run("sh", "-c", master, "master", REPLICA, self.work, name, settings=settings)

    def changes(self):
        """In the order in which they happened, since all append to one file."""
        return [tuple(line.split()) for line in whole_lines(self.log)]

    def count(self):
        return sum(state == "down" for _, state in self.changes())

    def overlaps(self):
        down, n = set(), 0
        for name, state in self.changes():
            n += state == "down" and bool(down - {name})
            down = down | {name} if state == "down" else down - {name}
        return n

    def stop(self):
        """The replicas now go down together, which is no recycle, so the log ends here."""
        self.log = self.log.rename(self.work / "final")
        for governor in self.governors.values():
            governor.close()


@pytest.fixture
def etcd(work, outsider):
    return Etcd(work, outsider)


def kill_a_holder(replicas):
    """Kills a governor whose replica is down, and later starts it again, as a supervisor would."""
    (replicas.work / "a.slow").touch()
    wait_for((replicas.work / "a.waiting").exists)
    replicas.governors["a"].stop(signal.SIGKILL)
    before = replicas.count()
    # The others are due within a second, and would now go if the lock had gone with its holder.
    with contextlib.suppress(pytest.fail.Exception):
        wait_for(lambda: replicas.count() > before, seconds=3)
    replicas.governors["a"].close()
    for name in "a.slow", "a.waiting":
        (replicas.work / name).unlink()
    replicas.governors["a"] = replicas.start("a")


def test_replicas_take_turns_even_if_a_holder_is_killed(etcd, run, work):
    replicas = Replicas(run, work, etcd.lock_command)
    for count in 20, 60:
        wait_for(lambda count=count: replicas.count() >= count, seconds=200)
        kill_a_holder(replicas)
    wait_for(lambda: replicas.count() > 100, seconds=200)
    replicas.stop()

    turns = [replicas.changes().count((name, "down")) for name in "abc"]
    print(f"\nwith the lock: {turns} recycles, {replicas.overlaps()} overlaps")
    assert replicas.overlaps() == 0 and min(turns) > 25
    for name in "abc":
        (work / f"{name}.up").touch()
    wait_for(lambda: not etcd.keys())


def test_without_the_lock_they_overlap(run, work):
    replicas = Replicas(run, work, "")
    wait_for(lambda: replicas.count() >= 30, seconds=100)
    replicas.stop()
    print(f"\nwithout the lock: {replicas.count()} recycles, {replicas.overlaps()} overlaps")
    assert replicas.overlaps() > 0


def test_an_etcd_that_is_down_delays_only_until_the_budget_is_at_stake(etcd, run):
    etcd.server.kill()
    settings = {"recycle.method": "signal", "workers.high": "32M", "recycle.lock_command": etcd.lock_command}
    governor = run(POOL, "--replacement", "hold", "rate=20M grow=400M hold", budget="200M", settings=settings)
    governor.wait_event("hold", reason="lock")
    governor.wait_event("warn", reason="lock-skipped")
    assert governor.wait_event("recycle")["used"] < 200 << 20
