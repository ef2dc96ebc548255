"""The main job, where the kernel enforces nothing."""

import os
import signal

import pytest

from harness import alive, holds_for, wait_for
from harness.policies import BY_SIGNAL
from harness.process import children_of
from harness.servers import APPS, WRAPPER, HttpLoad, gunicorn_command


def test_a_leaking_gunicorn_loses_no_request(run, work):
    settings = {**BY_SIGNAL, "workers.high": "64M"}
    governor = run(*gunicorn_command(work / "socket"), budget="400M", settings=settings)

    assert HttpLoad(work / "socket", 900).results() == {"ok": 900}
    assert governor.stop() == 0
    assert len(governor.events("recycled")) >= 4
    assert not governor.events("kill")
    assert len(governor.events(reason="no-enforcement")) == 1


def test_the_preset_finds_the_master_behind_a_wrapper(run, work):
    command = [*WRAPPER, *gunicorn_command(work / "socket")]
    governor = run(*command, settings={"workers.high": "32M"}, options=["--policy", "gunicorn"])

    assert HttpLoad(work / "socket", 200).results() == {"ok": 200}
    governor.wait_event("recycled")
    assert governor.process.poll() is None


def test_the_new_master_of_an_upgrade_lives_and_its_workers_are_recycled(run, work):
    # The wrapper outlives the old master, and so keeps the run going.
    command = [
        "sh",
        "-c",
        '"$@"; sleep 600',
        "wrapper",
        *gunicorn_command(work / "socket"),
        f"--pid={work}/pid",
    ]
    governor = run(*command, settings={**BY_SIGNAL, "workers.high": "40M", "workers.sustain": "0"})

    def master_of(name):
        master = int(wait_for(lambda: (work / name).exists() and (work / name).read_text()))
        wait_for(lambda: len(children_of(master)) == 4)
        return master

    old = master_of("pid")
    os.kill(old, signal.SIGUSR2)
    new = master_of("pid.2")
    os.kill(old, signal.SIGTERM)
    wait_for(lambda: not alive(old))

    assert HttpLoad(work / "socket", 300).results() == {"ok": 300}
    governor.wait_event("recycled")
    assert alive(new)
    assert not {old, new} & set(governor.pids("recycle"))


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "finishes"), [(1, False), (300, True)])
def test_a_gevent_request_has_the_graceful_timeout_whatever_the_grace(run, work, seconds, finishes):
    command = ["/usr/bin/gunicorn", "--workers=2", "--worker-class=gevent", f"--graceful-timeout={seconds}"]
    command += [f"--bind=unix:{work}/socket", f"--pythonpath={APPS}", "slow"]
    settings = {"workers.high": "64M", "recycle.grace": "305s"}
    governor = run(*command, settings=settings, options=["--policy", "gunicorn"], cwd=work)
    load = HttpLoad(work / "socket", 1)

    governor.wait_event("recycle")
    if finishes:
        holds_for(lambda: load.curl.poll() is None, 4)
        (work / "go").touch()
    governor.wait_event("recycled")
    assert (load.results() == {"ok": 1}) == finishes
    assert ("Worker graceful timeout" in governor.stderr) != finishes
    assert not governor.events("kill")
