"""Relief by memgov.service, from inside its sandbox."""

import os
import signal
from pathlib import Path

import pytest

from harness import MIB, wait_for
from harness.systemd import main_pid, unit_property

JDK = Path("/opt/jdk")
HARDENED = {"PrivateTmp": "yes", "ProtectSystem": "strict", "ProtectHome": "yes", "NoNewPrivileges": "yes"}

# Like sd-event, it connects only once. It grows when it is told to.
WATCHER = """
import os, signal, socket
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
connection = socket.socket(socket.AF_UNIX)
connection.connect(os.environ["MEMORY_PRESSURE_WATCH"])
signal.sigwait([signal.SIGUSR1])
cache = b"x" * 2**26
assert connection.recv(1)
del cache
signal.pause()
"""


def assert_relieved(journal, unit):
    relieved = journal.wait_event("relieved", workload=unit.partition(".")[0])
    assert int(relieved["amount"]) > 30 * MIB
    assert relieved["pid"] == main_pid(unit)
    assert not journal.events("recycle")


def stored(daemon):
    return int(unit_property(daemon.UNIT, "NFileDescriptorStore"))


def test_a_pressure_connection_outlives_a_restart_and_a_crash(daemon, units, journal):
    unit = units.name()
    policy = {"match.units": unit, "workers.high": "48M", "relief.method": "pressure", "relief.wait": "20s"}
    daemon.policy(unit.partition(".")[0], policy)
    daemon.start()
    watch = "MEMORY_PRESSURE_WATCH=/run/memgov/pressure"
    wait_for(Path(watch.partition("=")[2]).is_socket)
    units.start("python3", "-S", "-c", WATCHER, name=unit, User="user", Environment=watch)
    wait_for(lambda: stored(daemon) == 1)

    daemon.restart()
    os.kill(daemon.pid, signal.SIGKILL)
    os.kill(main_pid(unit), signal.SIGUSR1)
    assert_relieved(journal, unit)

    units.close()
    wait_for(lambda: stored(daemon) == 0)


@pytest.fixture
def jcmd(guest):
    if not JDK.exists():
        pytest.skip("`make test-relief` brings a JDK")
    link = Path("/usr/local/bin/jcmd")
    link.symlink_to(JDK / "bin/jcmd")
    yield
    link.unlink()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("match", "properties"),
    [
        ("match.units", {"User": "user", **HARDENED}),
        ("match.pool", {"DynamicUser": "yes", "Delegate": "yes"}),
        ("match.units", {"User": "user", "AmbientCapabilities": "CAP_NET_BIND_SERVICE"}),
    ],
    ids=["hardened", "dynamic-user", "capability"],
)
def test_the_preset_relieves_a_jvm(daemon, units, journal, jcmd, match, properties):
    java = [JDK / "bin/java", "-XX:+UseG1GC", "-Xms8m", "-cp", JDK / "classes", "Service"]
    unit = units.start(*java, **properties)
    limit = {"workers.high": "140M", "workers.sustain": "2s", "relief.interval": "1s"}
    daemon.policy(unit.partition(".")[0], {"workload.preset": "jvm", match: unit, **limit})
    daemon.start()
    assert_relieved(journal, unit)
