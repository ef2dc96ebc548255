"""`match.containers` against a mock engine, whose containers are hogs in cgroups as the cgroupfs driver's."""

import subprocess

import pytest

from harness import HOG, MIB, alive, memgov, wait_for
from harness.engine import Leak, MockEngine, container_id, findings, reply, workers, workload
from harness.process import CGROUP_ROOT
from harness.systemd import systemctl
from harness.verbs import say

PARENT = CGROUP_ROOT / "mock-engine"
RESTART = {"recycle.method": "restart", "recycle.grace": "2500ms", "workers.sustain": "0"}


class Engine(MockEngine):
    def __init__(self, path):
        super().__init__(path)
        self.runs = {}
        self.restart = self.run_again

    def run(self, name, steps="hold", memory="max", auto_remove=False):
        cgroup = PARENT / container_id(name)
        cgroup.mkdir()
        (cgroup / "memory.max").write_text(memory)
        process = subprocess.Popen([HOG, f"await={self.path.parent}/{name}.placed {steps}"])
        (cgroup / "cgroup.procs").write_text(str(process.pid))
        (self.path.parent / f"{name}.placed").touch()
        self.runs[name] = process, steps, memory
        self.put(name, process.pid, auto_remove)
        return process.pid

    def end(self, name):
        process, *arguments = self.runs.pop(name)
        process.kill()
        process.wait()
        (PARENT / container_id(name)).rmdir()
        self.put(name, 0)
        return arguments

    def run_again(self, name):
        self.run(name, *self.end(name))


@pytest.fixture
def engine(guest, work):
    engine = Engine(work / "docker.sock")
    PARENT.mkdir()
    (PARENT / "cgroup.subtree_control").write_text("+memory")
    systemctl("set-environment", f"DOCKER_HOST=unix://{engine.path}", f"CONTAINER_HOST=unix://{work}/none")
    yield engine
    systemctl("unset-environment", "DOCKER_HOST", "CONTAINER_HOST")
    engine.stop()
    for name in list(engine.runs):
        engine.end(name)
    PARENT.rmdir()


def test_a_container_is_restarted_before_its_own_limit(engine, daemon, journal, work):
    leak = Leak(work, "leaky", "37M")
    sound, other = engine.run("sound", "grow=10M hold"), engine.run("other", "grow=37M hold", "40M")
    engine.start()
    hook = f"sh -c 'echo $MEMGOV_CONTAINER >{work}/hook'"
    daemon.policy("w", {"match.containers": "sound lea* once", **RESTART, "recycle.before_command": hook})
    daemon.policy("x", {"match.containers": "*", "workload.mode": "observe", **RESTART})
    daemon.start()
    assert journal.wait_event("recycle", workload="x", dry_run=True)["container"] == "other"
    assert "no container named 'once' is running" in findings()

    once = engine.run("once", "grow=37M hold", "40M", auto_remove=True)
    assert "--rm" in journal.wait_event("hold", reason="auto-remove", container="once")["message"]
    leaky = engine.run("leaky", leak.steps, "40M")
    leak.start()
    event = journal.wait_event("recycle", workload="w")
    assert (event["container"], event["pid"], event["reason"]) == ("leaky", leaky, "near-max")
    assert event["limit"] == str(40 * MIB) and "recycled container leaky" in event["message"]
    journal.wait_event("recycled", container="leaky")
    assert engine.restarts() == [f"POST /containers/{container_id('leaky')}/restart?t=3"]
    assert (work / "hook").read_text() == "leaky\n"

    found = workers()
    assert set(found) == {"sound", "leaky", "once"} and 10 * MIB <= found["sound"]["weight"] < 14 * MIB
    assert findings() == "container once is never recycled, since it is removed once it stops"
    assert all(map(alive, [sound, other, once]))


def test_a_faulty_engine_is_named_and_costs_no_container(engine, daemon, journal):
    web = engine.run("web")
    daemon.policy("w", {"match.containers": "web", **RESTART, "recycle.grace": "100ms"})
    daemon.start()
    assert "no container engine" in journal.wait_event("warn", reason="no-engine")["message"]
    assert workload()["state"] != "ok"
    engine.start()
    wait_for(lambda: "web" in workers() and not findings())

    # The engine takes the request and hangs. To kill the container now would leave it down.
    engine.faults["POST"] = None
    say("recycle", "web")
    wait_for(engine.restarts)
    engine.faults["/events"] = reply(200) + b"rubbish\n"
    engine.stream(b"rubbish\n")
    wait_for(lambda: "not of Docker's API" in findings())
    assert "not of Docker's API" in memgov("doctor").stdout
    engine.stop()
    assert "cannot restart container web" in journal.wait_event("warn", reason="failed")["message"]
    assert alive(web) and not journal.events("kill")

    wait_for(lambda: workers()["web"]["state"] == "running")
    assert "its engine does not answer" in say("recycle", "web")
    engine.faults.clear()
    engine.start()
    journal.wait_event("recycled", container="web")
    assert not alive(web)


@pytest.mark.slow
def test_a_stop_or_a_pause_is_not_undone_and_a_reload_passes_a_container_on(engine, daemon, journal):
    pids = {name: engine.run(name) for name in ("stopped", "paused", "reloading")}
    engine.start()
    daemon.policy("w", {"match.containers": "*", **RESTART, "workers.max": "1G"})
    daemon.start()
    journal.wait_event("start", reason="adopted")
    assert "workers.max is not a hard limit for container" in findings()

    engine.event("stopped", "kill", signal="15")
    engine.event("reloading", "kill", signal="1")
    engine.put("paused", pids["paused"], paused=True)
    # Events are taken in order, so this one shows that the others have been.
    engine.run("late")
    wait_for(lambda: "late" in workers())
    say("recycle", "w", "--all")
    journal.wait_event("hold", reason="leaving", container="stopped")
    journal.wait_event("hold", reason="container-paused", container="paused")
    journal.wait_events("recycled", 2)
    assert alive(pids["stopped"]) and alive(pids["paused"]) and not alive(pids["reloading"])

    first = daemon.policy("a", {"match.containers": "late"})
    daemon.reload()
    wait_for(lambda: set(workers("a")) == {"late"} and set(workers()) == set(pids))
    first.unlink()
    daemon.reload()
    wait_for(lambda: "late" in workers())
