"""`memgov run` before a CI step: the budget without cgroups, runtimes, and the closing words."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from harness import HOG, MIB, alive, memgov, memgov_command, wait_for
from harness.jobs import makefile, most_at_once, steadily

AUTO = ["--policy", "auto"]


@pytest.mark.parametrize(
    ("action", "status", "finishes"), [("warn", 0, True), ("fail", 137, True), ("kill", 137, False)]
)
def test_over_budget(run, trace, action, status, finishes):
    steps = "grow=80M sleep=0.5" if finishes else "grow=80M hold"
    r = run("sh", "-c", f"{HOG} {steps}; true", budget="40M", options=["--quiet", "--over-budget", action])

    assert r.wait() == status
    assert bool(trace.entries("exit")) == finishes
    assert ("went over its budget of 40 MiB" if finishes else "was killed at the 40 MiB budget") in r.stderr


def test_a_run_within_its_budget_is_not_failed(run):
    assert run(HOG, "grow=20M sleep=0.3", budget="40M", options=["--over-budget", "kill"]).wait() == 0


def test_the_one_job_that_cannot_fit_is_named_by_its_file(run):
    code = "import sys, time; b = b'x' * (int(sys.argv[1]) << 20); time.sleep(1)"
    script = 'for size in 5 80; do (python3 -Sc "$0" $size size$size.c; :) & done; wait'
    r = run("sh", "-c", script, code, budget="60M", options=AUTO)
    assert r.wait() == 0
    assert "one job alone does not fit: python3 size80.c (pid " in r.stderr


@pytest.mark.parametrize(
    ("wrapper", "preset"), [(["sh", "-c", "make -j2; :"], "auto"), (["make", "-j2"], "make")]
)
def test_without_a_policy_nothing_is_frozen_and_a_preset_is_named(run, work, wrapper, preset):
    makefile(work, ["grow=30M sleep=0.7"] * 2)
    r = run(*wrapper, budget="50M", cwd=work)
    assert r.wait() == 0
    assert f"--policy {preset} " in r.stderr and not r.events("freeze")


def variables(*options, **environment):
    base = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", **environment}
    lines = memgov(
        "run", "--set", "throttle.remember=no", *options, "--", "env", env=base
    ).stdout.splitlines()
    found = dict(line.split("=", 1) for line in lines)
    return {name: value for name, value in found.items() if base.get(name) != value and "MEMGOV" not in name}


def test_runtimes_are_told_their_share():
    counts = dict.fromkeys(["PYTEST_XDIST_AUTO_NUM_WORKERS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"], "1")
    assert variables(*AUTO, "--budget", "200M", NODE_OPTIONS="--trace-warnings") == {
        "NODE_OPTIONS": "--max-old-space-size=152 --trace-warnings",
        "JAVA_TOOL_OPTIONS": "-XX:ErgoHeapSizeLimit=152m",
        "GOMEMLIMIT": str(150 * MIB),
        **({"GOFLAGS": "-p=1", **counts} if len(os.sched_getaffinity(0)) > 1 else {}),
    }


def test_what_the_user_set_is_kept(work):
    (work / "go.env").write_text("GOFLAGS=-mod=vendor\n")
    own = dict.fromkeys(
        ["PYTEST_XDIST_AUTO_NUM_WORKERS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "GOMEMLIMIT"], "9"
    )
    own |= {
        "NODE_OPTIONS": "--max-old-space-size=999",
        "JAVA_TOOL_OPTIONS": "-Xmx1g",
        "GOENV": str(work / "go.env"),
    }
    assert variables(*AUTO, "--budget", "200M", **own) == {}


def test_nothing_is_lowered_without_a_policy_or_with_memory_to_spare():
    assert variables("--budget", "200M") == {}
    assert set(variables(*AUTO, "--budget", "10T")) == {"GOMEMLIMIT"}


# Not at once, or Node may come and go between two samples.
FILLS_THE_HEAP = "const kept = []; setInterval(() => kept.push(new Array(2e5).fill(1.5)), 15)"


@pytest.mark.parametrize(
    ("script", "blamed"),
    [
        (f"exec node --max-old-space-size=64 -e '{FILLS_THE_HEAP}'", True),
        (f"NODE_OPTIONS=--max-old-space-size=300 node -e '{FILLS_THE_HEAP}'; exit $?", True),
        ("exec node -e 'setTimeout(process.abort, 200)'", False),
    ],
    ids=["option", "variable", "other-abort"],
)
def test_an_abort_at_the_heap_limit_is_blamed_on_memory(run, script, blamed):
    r = run("sh", "-c", f"ulimit -c 0; {script}", budget="2G")
    assert r.wait() == 128 + signal.SIGABRT
    assert ("aborted at its own heap limit" in r.stderr) == blamed


def test_an_abort_at_the_limit_that_memgov_gave_says_so(run):
    r = run("sh", "-c", f"ulimit -c 0; exec node -e '{FILLS_THE_HEAP}'", budget="200M", options=AUTO)
    assert r.wait() == 128 + signal.SIGABRT
    assert "at the heap limit of 152 MiB that memgov gave it" in r.stderr


def test_make_stays_parallel_under_a_parent_that_closes_descriptors(run, trace, work):
    makefile(work, [f"await={work}/go {steadily(40, 40)} mark=full sleep=0.5"] * 4)
    parent = [sys.executable, "-Sc", "import subprocess; subprocess.run('make', check=True)"]
    r = run(*parent, budget="110M", options=["--policy", "make"], settings={"throttle.max": 4}, cwd=work)
    trace.wait("start", 4)
    (work / "go").touch()

    assert r.wait() == 0
    assert most_at_once(trace, "full") <= 2
    assert "jobserver unavailable" not in r.stderr


def test_ctrl_c_ends_a_loop(trace):
    step = subprocess.list2cmdline(map(str, memgov_command("run", "--", HOG, "hold")))
    loop = subprocess.Popen(["bash", "-c", f"for i in 1 2; do {step}; done"], start_new_session=True)
    trace.wait("start")
    os.killpg(loop.pid, signal.SIGINT)
    assert loop.wait(45) == -signal.SIGINT
    assert len(trace.entries("start")) == 1


def test_a_command_that_interrupts_only_itself_gives_a_status(run):
    assert run("sh", "-c", "kill -INT $$").wait() == 128 + signal.SIGINT


def test_what_is_left_running_is_named(run, trace):
    r = run("sh", "-c", f"{HOG} grow=20M hold & wait")
    [hog] = trace.wait("grown")
    r.stop()
    assert f"left running, and no longer governed: hog (pid {hog.pid}, 20 MiB)" in r.stderr
    assert alive(hog.pid)


def test_a_server_outside_the_run_is_named(run, work):
    """A stand-in for sccache, whose server has no arguments."""
    sccache = shutil.copy("/bin/sh", work / "sccache")
    script = os.pipe()
    server = subprocess.Popen([sccache], stdin=script[0])
    try:
        wait_for(lambda: alive(server.pid))
        r = run(sccache, "-c", "sleep 1; :")
        assert r.wait() == 0
        assert r.wait_event("warn", reason="outside-server")["pid"] == server.pid
    finally:
        server.kill()
        server.wait()
        for fd in script:
            os.close(fd)


def report(recording):
    return json.loads(memgov("report", "--json", recording).stdout)


SPIKE = "import mmap; time.sleep(0.2); mmap.mmap(-1, 100 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()"


@pytest.mark.parametrize("then", ["time.sleep(0.3)", "import os; os._exit(0)"])
def test_a_spike_between_two_samples_counts(run, trace, work, then):
    # memgov is stopped meanwhile, so no sample can see it.
    code = f"import os, time; os.kill(os.getppid(), 19); {SPIKE}; os.kill(os.getppid(), 18); {then}"
    r = run(sys.executable, "-Sc", f"import time; time.sleep(0.3); {code}", options=["--record", work / "r"])
    assert r.wait() == 0
    assert 95 * MIB < report(work / "r")["peak"] == r.wait_event("finish")["bytes"] < 115 * MIB


@pytest.mark.parametrize("asked", [False, True])
def test_a_recording_names_files_only_on_request(run, work, asked):
    job = f"{sys.executable} -Sc 'import time; b = b\"x\" * (40 << 20); time.sleep(1)' private.cc"
    options = [*AUTO, "--record", work / "r", *["--name-files"] * asked]
    assert run("sh", "-c", f"{job} & {job}; wait", budget="70M", options=options).wait() == 0

    assert ("private" in (work / "r").read_text()) == asked
    assert ("python private.cc: 4" in memgov("report", work / "r").stdout) == asked


def test_an_idle_helper_keeps_no_job_waiting(run):
    script = f"sleep 600 & {HOG} rate=100M grow=130M; kill $!"
    r = run("sh", "-c", script, budget="100M", options=["--policy", "auto"])

    assert r.wait() == 0
    assert r.wait_event("warn", reason="no-room")["name"] == "hog"
    assert not r.events("thaw", reason="waited-for")
