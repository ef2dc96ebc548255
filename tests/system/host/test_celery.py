"""The preset celery on a blocking broker, where one idle child reads the pipe and the others wait for a lock.

guest/test_presets.py has it on Redis.
"""

import subprocess

import pytest

from harness import holds_for, wait_for
from harness.policies import QUIET_SECONDS
from harness.records import whole_lines
from harness.servers import APPS

CELERY = ["/usr/bin/python3", "-m", "celery", "--app=waiting_tasks"]


@pytest.fixture
def govern(run, work, monkeypatch):
    def start(children, names):
        monkeypatch.setenv("TASKS", names)
        command = [*CELERY, "worker", f"--concurrency={children}"]
        settings = {"workers.high": "90M"}
        return run(*command, budget="1G", settings=settings, options=["--policy", "celery"], cwd=work)

    (work / "queue").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(APPS))
    return start


def tasks(work, event):
    lines = map(str.split, whole_lines(work / "tasks"))
    return {name: int(pid) for kind, name, pid in lines if kind == event}


def assert_the_pool_works(governor, work):
    subprocess.run([*CELERY, "call", "waiting_tasks.note", '--args=["end", "last"]'], cwd=work, check=True)
    wait_for(lambda: "last" in tasks(work, "end"))
    assert not governor.events("kill")
    # Whether TERM hangs the pool depends on a race, so see that it was not sent.
    assert "SIGTERM" not in governor.stderr


def test_idle_children_are_recycled_and_waiting_tasks_are_not(govern, work):
    governor = govern(4, "sleeping joining short")
    # The fourth child gets no task and keeps the pipe, so each of the others waits for the lock afterwards.
    wait_for(lambda: len(tasks(work, "begin")) == 3, seconds=120)
    (work / "begun").touch()
    pids = tasks(work, "begin")
    governor.wait_event("recycled", pid=pids["short"])

    for name in "sleeping", "joining":
        governor.wait_event("hold", reason="busy", pid=pids[name])
    holds_for(lambda: governor.pids("recycle") == [pids["short"]], QUIET_SECONDS)
    (work / "go").touch()
    wait_for(lambda: set(governor.pids("recycled")) == set(pids.values()))
    assert tasks(work, "end") == pids
    assert_the_pool_works(governor, work)


def test_the_child_that_holds_the_pipe_leaves_it_unlocked(govern, work):
    (work / "begun").touch()
    governor = govern(1, "short")
    pid = wait_for(lambda: tasks(work, "end").get("short"), seconds=120)
    governor.wait_event("recycled", pid=pid)
    assert_the_pool_works(governor, work)
