"""The main job, where the kernel enforces nothing."""

from harness.policies import BY_SIGNAL
from harness.servers import WRAPPER, HttpLoad, gunicorn_command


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
