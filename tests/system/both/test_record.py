"""`memgov run --record`, with real processes, on either back end."""

import json
import os
import shutil
import signal

from harness import BUILD, HOG, IN_GUEST, MIB, POOL, memgov, wait_for


def report(recording):
    result = memgov("report", "--json", recording)
    return json.loads(result.stdout) if result.returncode == 0 else {"programs": [], "actions": {}}


def program(recording, name):
    return next((p for p in report(recording)["programs"] if p["name"] == name), {"peak": 0})


def test_the_report_shows_who_held_the_memory(run, work):
    """Two releases of one program, whose names are longer than the kernel keeps."""
    recording, go = work / "run.rec", work / "go"
    old, new = (shutil.copy(HOG, work / f"terraform-provider-hog_v{v}") for v in ("1.9.0", "2.0.0_x5"))
    script = f"{old} grow=40M await={go} & {new} grow=60M mark=hunter2 await={go}; wait; exit 3"
    r = run("sh", "-c", script, budget="400M", options=["--record", recording])

    wait_for(lambda: program(recording, "terraform-provider-hog")["peak"] > 99 * MIB)
    go.touch()
    assert r.wait() == 3

    whole = report(recording)
    assert (whole["command"], whole["status"], whole["budget"]) == ("sh", 3, 400 * MIB)
    assert whole["backend"] == ("cgroup" if IN_GUEST else "proc")
    assert whole["stall_seconds"] <= whole["seconds"]
    assert 99 * MIB < whole["peak"] < 105 * MIB
    assert {p["name"] for p in whole["programs"]} == {"terraform-provider-hog", "sh"}
    provider = whole["programs"][0]
    assert (provider["at_once"], provider["started"]) == (2, 2)
    assert 59 * MIB < provider["largest"] < 63 * MIB
    assert "hunter2" not in recording.read_text()
    assert str(work) not in recording.read_text()


def test_a_child_of_vfork_does_not_double_the_peak(work):
    recording = work / "run.rec"
    assert memgov("run", "--record", recording, "--", BUILD / "tests/spawner").returncode == 0
    assert 60 * MIB < report(recording)["peak"] < 70 * MIB


def test_actions_are_recorded_and_the_file_outlives_memgov(run, trace, work):
    recording = work / "run.rec"
    settings = {"workers.high": "32M", "recycle.method": "signal"}
    r = run(
        POOL, "--replacement", "hold", "grow=48M hold", settings=settings, options=["--record", recording]
    )
    (leaker,) = trace.workers(1)

    wait_for(lambda: "recycled" in report(recording)["actions"])
    r.stop(signal.SIGKILL)
    cut = report(recording)
    assert not cut["complete"]
    assert [(e["pid"], e["reason"]) for e in cut["events"] if e["action"] == "recycle"] == [
        (leaker, "above-high")
    ]


def test_a_hostile_name_is_recorded_as_it_is(run, work):
    recording, name = work / "run.rec", 'a"\\\n<b>\x1b'
    r = run(shutil.copy(HOG, work / name), "grow=8M hold", options=["--record", recording])
    wait_for(lambda: program(recording, name)["peak"] > 7 * MIB)
    r.stop()
    assert report(recording)["command"] == name


def test_a_suggested_policy_runs_the_command_untouched(run, work):
    recording, policy, go = work / "run.rec", work / "hog.ini", work / "go"
    r = run(HOG, f"grow=50M await={go}", options=["--record", recording])
    wait_for(lambda: program(recording, "hog")["peak"] > 49 * MIB)
    go.touch()
    assert r.wait() == 0

    policy.write_text(memgov("suggest", recording).stdout)
    assert (
        memgov("run", "--policy", policy, "--record", recording, "--", HOG, "grow=50M sleep=0.3").returncode
        == 0
    )
    assert 114 * MIB <= report(recording)["budget"] <= 128 * MIB
    assert not report(recording)["actions"].keys() & {"oom", "hold", "kill"}


def test_a_reader_that_never_reads_holds_nothing_up(run, trace, work):
    fifo = work / "fifo"
    os.mkfifo(fifo)
    fd = os.open(fifo, os.O_RDWR | os.O_NONBLOCK)
    try:
        os.write(fd, bytes(MIB))
        settings = {"workers.high": "32M", "recycle.method": "signal"}
        r = run(POOL, "--replacement", "hold", "grow=48M hold", settings=settings, options=["--record", fifo])
        assert r.wait_event("recycle")["pid"] == trace.workers(1)[0]
    finally:
        os.close(fd)


def test_a_recording_that_cannot_be_written_is_no_secret(work):
    result = memgov("run", "--record", work / "missing/run.rec", "--", "touch", work / "ran")
    assert result.returncode == 125
    assert "cannot record to" in result.stderr
    assert not (work / "ran").exists()

    result = memgov("run", "--record", "/dev/full", "--", "true")
    assert result.returncode == 0
    assert "is lost: No space left on device" in result.stderr
