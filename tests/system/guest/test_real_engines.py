"""The daemon with real Docker and Podman: `make test-container-hosts`."""

import re
import shutil
import tarfile
from pathlib import Path

import pytest

from harness import HOG, MIB, alive, holds_for, sh, wait_for
from harness.engine import Leak, findings, workers
from harness.systemd import main_pid, systemctl, unit_property
from harness.verbs import say

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("podman"), reason="run by 'make test-container-hosts'"),
]
RESTART = {"recycle.method": "restart", "recycle.grace": "3s", "workers.sustain": "0"}
UNITS = {"docker": ["docker.service"], "podman": ["podman.socket", "podman.service"]}


@pytest.fixture(scope="module", params=UNITS)
def engine(request, guest, tmp_path_factory):
    archive = tmp_path_factory.mktemp("image") / "hog.tar"
    with tarfile.open(archive, "w", dereference=True) as tar:
        tar.add(HOG, "hog")
        for library in re.findall(r"/\S+", sh("ldd", HOG)):
            tar.add(library)
    systemctl("start", UNITS[request.param][0])
    sh(request.param, "import", archive, "hog")
    yield request.param
    systemctl("stop", *UNITS[request.param])


@pytest.fixture
def command(engine, work):
    """command(name, steps, *options) is the line that runs a hog in a container."""
    names = []

    def make(name, steps, *options):
        names.append(name)
        common = ["--name", name, "--network", "none", "-v", f"{work}:{work}"]
        return [shutil.which(engine), "run", *common, *options, "hog", "/hog", steps]

    yield make
    sh(engine, "rm", "-f", *names, check=False)


def test_a_leaking_container_is_restarted_beside_a_sound_one(engine, command, daemon, journal, work):
    leak = Leak(work, "leaky", "93M")
    sh(*command("sound", "grow=20M hold", "-d"))
    daemon.policy("w", {"match.containers": "sound leaky once", **RESTART})
    daemon.start()
    sound = wait_for(lambda: workers().get("sound"))["pid"]

    sh(*command("leaky", f"ignore-term {leak.steps}", "-d", "--memory", "100m"))
    wait_for(lambda: "leaky" in workers())
    leak.start()
    event = journal.wait_event("recycle")
    assert (event["container"], event["reason"], event["limit"]) == ("leaky", "near-max", str(100 * MIB))
    journal.wait_event("recycled", container="leaky")
    assert int(journal.wait_event("kill", container="leaky")["duration_usec"]) >= 3_000_000
    assert not alive(event["pid"]) and workers()["leaky"]["weight"] < 10 * MIB

    sh(*command("once", "grow=47M hold", "-d", "--rm", "--memory", "50m"))
    once = journal.wait_event("hold", reason="auto-remove", container="once")["pid"]
    assert 20 * MIB <= workers()["sound"]["weight"] < 25 * MIB
    assert alive(sound) and alive(once) and len(journal.events("recycle")) == 1
    assert not journal.events("oom") and not journal.events("warn", reason="failed")


def test_a_container_is_found_again_after_a_restart_of_its_engine(engine, command, daemon, journal):
    sh(*command("web", "hold", "-d", "--restart", "always"))
    daemon.policy("w", {"match.containers": "web", **RESTART})
    daemon.start()
    wait_for(lambda: "web" in workers())

    systemctl("stop", *UNITS[engine])
    wait_for(lambda: "running" in findings())
    # Docker's socket still listens, and would start it.
    holds_for(lambda: unit_property(f"{engine}.service", "ActiveState") == "inactive", 4)
    systemctl("start", UNITS[engine][0])
    wait_for(lambda: "web" in workers() and not findings())
    say("recycle", "web")
    journal.wait_event("recycled", container="web")


@pytest.mark.parametrize("match", ["units", "containers"])
def test_a_wrapping_unit_is_weighed_and_restarted(engine, command, units, daemon, journal, work, match):
    leak, unit = Leak(work, "app", "90M"), units.name("app")
    # Docker's client needs its time to remove the container, or the next run finds the name in use.
    units.start(*command("app", leak.steps, "--rm"), name=unit, KillMode="mixed")
    daemon.policy(
        "w",
        {
            f"match.{match}": unit if match == "units" else "app",
            **RESTART,
            "recycle.grace": "30s",
            "workers.high": "88M",
        },
    )
    daemon.start()
    assert wait_for(lambda: workers().get("app"))["unit"] == unit
    before = main_pid(unit)

    leak.start()
    event = journal.wait_event("recycle")
    assert (event["unit"], event["container"]) == (unit, "app") and event["bytes"] >= 88 * MIB
    journal.wait_event("recycled", unit=unit)
    assert wait_for(lambda: workers().get("app"))["pid"] == main_pid(unit) != before
    assert len(workers()) == 1 and not findings()


def test_a_kill_at_the_containers_limit_is_logged(engine, command, daemon, journal, work):
    leak = Leak(work, "burst", "200M")
    sh(*command("burst", leak.steps, "-d", "--memory", "30m"))
    daemon.policy("w", {"match.containers": "burst"})
    daemon.start()
    wait_for(lambda: "burst" in workers())
    leak.start()
    journal.wait_event("oom", container="burst")


def test_podmans_other_cgroups(engine, command, units, daemon, journal, work):
    """As Quadlet runs it; with the cgroupfs driver; and from a service that does more than wrap it."""
    if engine != "podman":
        pytest.skip("options of Podman")
    daemon.policy("w", {"match.containers": "c-*", **RESTART, "recycle.grace": "30s"})
    daemon.start()
    quadlet = units.start(
        *command(
            "c-split",
            "grow=30M hold",
            "-d",
            "--rm",
            "--replace",
            "--cgroups=split",
            "--sdnotify=conmon",
            "--memory",
            "100m",
        ),
        Type="notify",
        NotifyAccess="all",
        Delegate="yes",
        KillMode="mixed",
    )
    podman, *arguments = command("c-cgroupfs", "grow=30M hold", "-d")
    sh(podman, "--cgroup-manager=cgroupfs", *arguments)
    line = " ".join(f"'{word}'" for word in command("c-job", "grow=30M hold", "-d"))
    runner = units.start("sh", "-c", f"{line}; exec sleep 1000")

    wait_for(lambda: sum(30 * MIB <= worker["weight"] < 45 * MIB for worker in workers().values()) == 3)
    found, runner_pid = workers(), main_pid(runner)
    assert found["c-split"]["unit"] == quadlet and 90 * MIB <= found["c-split"]["limit"] < 100 * MIB
    assert "libpod_parent" in Path(f"/proc/{found['c-cgroupfs']['pid']}/cgroup").read_text()
    assert "unit" not in found["c-job"]

    say("recycle", "w", "--all")
    journal.wait_events("recycled", 3, seconds=120)
    assert main_pid(quadlet) != found["c-split"]["pid"] and main_pid(runner) == runner_pid
    wait_for(lambda: set(workers()) == set(found))
