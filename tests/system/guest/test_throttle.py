"""Parallelism that needs the guest: real servers whose pools are resized, and swap for frozen jobs."""

import socket

import pytest

from harness import MIB, alive, cgroup_of, holds_for, wait_for
from harness.jobs import steadily, xargs
from harness.process import children_of
from harness.servers import APPS, HttpLoad

CELERY = "celery --broker=redis+socket://{work}/redis.sock"


def shrinks_to_and_grows_back(r, work, least, most):
    def size():
        return len([pid for pid in children_of(r.wait_event("start")["pid"]) if alive(pid)])

    wait_for(lambda: size() == most, seconds=120)
    (work / "load").touch()
    wait_for(lambda: size() == least, seconds=120)
    holds_for(lambda: size() == least, 2)
    (work / "load").unlink()
    wait_for(lambda: size() == most, seconds=120)
    assert len(r.events("throttle", reason="near-budget")) == len(r.events("unthrottle")) == most - least
    assert not r.events("oom")


def test_gunicorn_shrinks_and_grows_back_without_losing_a_request(run, work):
    command = [
        "gunicorn",
        "--workers=3",
        "--preload",
        f"--bind=unix:{work}/socket",
        f"--pythonpath={APPS}",
        "swelling",
    ]
    settings = {"throttle.method": "signal", "throttle.min": 2, "throttle.settle": "1s"}
    r = run(*command, budget="200M", settings=settings, options=["--backend", "proc"], cwd=work)
    load = HttpLoad(work / "socket", 200)
    shrinks_to_and_grows_back(r, work, 2, 3)
    assert load.results() == {"ok": 200}


@pytest.mark.slow
def test_celery_shrinks_and_grows_back(run, work, outsider, monkeypatch):
    outsider("redis-server", "--port", 0, "--save", "", "--unixsocket", work / "redis.sock", cwd=work)
    monkeypatch.setenv("PYTHONPATH", str(APPS))
    monkeypatch.setenv("CELERY", "1")
    control = CELERY.format(work=work) + f" control --timeout=5 --destination celery@{socket.gethostname()}"
    settings = {
        "throttle.method": "command",
        "throttle.down_command": f"{control} pool_shrink 1",
        "throttle.up_command": f"{control} pool_grow 1",
        "throttle.settle": "1s",
        "throttle.min": 2,
        "recycle.grace": "100s",
    }
    command = [
        "celery",
        "--app=swelling",
        "worker",
        "--concurrency=3",
        "--without-mingle",
        "--without-gossip",
        "-linfo",
    ]
    r = run(*command, budget="230M", settings=settings, options=["--backend", "proc"], cwd=work)
    wait_for(lambda: "ready." in r.stderr, seconds=120)
    shrinks_to_and_grows_back(r, work, 2, 3)


def test_a_frozen_job_is_paged_out(run, trace, work):
    jobs = [f"grow=24M mark=ready await={work}/go {steadily(50, 50)} mark=full await={work}/end"] * 2
    options = ["--policy", "batch", "--swap", "file"]
    r = run(*xargs(work, jobs, 2), budget="100M", options=options, settings={"workers.max": "90M"})
    trace.wait("ready")
    (work / "go").touch()

    frozen = r.wait_event("reclaim", reason="no-room")["pid"]
    assert frozen in r.pids("freeze")
    wait_for(lambda: int((cgroup_of(frozen) / "memory.swap.current").read_text()) > MIB)
    (work / "end").touch()
    assert r.wait() == 0
    assert len(trace.entries("exit")) == 2
