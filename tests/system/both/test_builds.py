"""Jobs on either back end: the jobserver, freezing, `memgov job`, and what is left when memgov goes."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import HOG, IN_GUEST, alive, cgroup_of, cgroup_values, wait_for
from harness.jobs import is_frozen, makefile, most_at_once, pool_path, steadily, tokens_in, xargs
from harness.process import state_of
from harness.verbs import say

SMALL = "rate=30M grow=5M sleep=0.3"
LARGE = f"{steadily(40, 40)} mark=full sleep=0.7"
MAKE = ["--policy", "make"]
BATCH = ["--policy", "batch"]


def test_make_runs_a_build_that_no_fixed_parallelism_above_two_survives(run, trace, work):
    build = makefile(work, [SMALL] * 4 + [LARGE] * 4 + [SMALL] * 6)
    r = run("make", "-f", build, budget="110M", options=MAKE, settings={"throttle.max": 8})

    assert r.wait() == 0
    assert len(trace.entries("exit")) == 14
    assert most_at_once(trace) > 3
    assert most_at_once(trace, "full") <= 2
    assert r.events("freeze", reason="no-room")
    assert not r.events("oom")
    assert not r.events("warn", reason="pool-ignored")


def test_a_tool_without_a_jobserver_is_held_by_freezing(run, trace, work):
    r = run(*xargs(work, [LARGE] * 4, 4), budget="110M", options=BATCH)

    assert r.wait() == 0
    assert (most_at_once(trace), len(trace.entries("exit"))) == (4, 4)
    assert most_at_once(trace, "full") <= 2
    assert sorted(r.pids("freeze")) == sorted(r.pids("thaw")) != []


def test_a_client_that_never_gives_tokens_back_is_held_by_freezing(run, trace, work):
    script = f"""
        pool=${{MAKEFLAGS#*fifo:}}
        for i in 1 2 3; do read -rn1 <"${{pool%% *}}"; done
        for i in 1 2 3 4; do {HOG} {LARGE} & done
        wait"""
    r = run("bash", "-c", script, budget="110M", options=MAKE, settings={"throttle.max": 4})

    assert r.wait() == 0
    assert len(trace.entries("exit")) == 4
    assert most_at_once(trace, "full") <= 2


@pytest.fixture
def three_under_way(run, trace, work):
    """Three jobs that each hold a part of the budget when all need more."""

    def start(*job_options, **keywords):
        jobs = [f"await={work}/begin grow=21M mark=ready await={work}/go {steadily(48, 48)}"] * 3
        at = ["--socket", work / "control"]
        r = run(*xargs(work, jobs, 3, *job_options), budget="100M", options=[*BATCH, *at], **keywords)
        r.wait_event("start")
        # Or one might be frozen on its way there, and the others would wait for it.
        say("pause", *at, "--all")
        (work / "begin").touch()
        trace.wait("ready", 3)
        say("resume", *at, "--all")
        (work / "go").touch()
        return r

    return start


def test_when_every_job_needs_more_than_is_left_it_is_explained_and_ends(three_under_way):
    r = three_under_way(settings={"workers.max_stall": "2s"})

    status = r.wait()
    assert "every job needs more than is left" in r.wait_event("warn", reason="no-room")["message"]
    assert bool(r.events("oom")) == (status != 0) == IN_GUEST


def test_with_retry_a_job_makes_way_and_the_batch_succeeds(three_under_way, trace):
    r = three_under_way("--retry", "--")

    assert r.wait() == 0
    assert len(trace.entries("exit")) == 3
    assert len(trace.entries("start")) == 3 + len(r.events("hold", reason="retry")) > 3
    assert set(r.pids("kill", reason="makes-way")) <= set(r.pids("hold", reason="retry"))
    if not IN_GUEST:
        assert r.events("kill", reason="makes-way")


def wait_until_stuck(r, trace):
    trace.wait("full")
    frozen = wait_for(lambda: [pid for pid in r.pids("freeze") if is_frozen(pid)])[0]
    wait_for(lambda: tokens_in(pool_path(r.wait_event("start")["pid"])) < 6)
    return frozen


@pytest.fixture
def held_back(run, trace, work):
    """Two jobs of which one is frozen for good, though both would fit: room is kept for workers.max."""

    def start(max_stall="2min", **keywords):
        build = makefile(work, [f"{steadily(40, 40)} mark=full await={work}/go"] * 2)
        settings = {"throttle.max": 8, "workers.max": "90M", "workers.max_stall": max_stall}
        r = run("make", "-f", build, budget="110M", options=MAKE, settings=settings, **keywords)
        return r, wait_until_stuck(r, trace)

    return start


def test_sigkill_of_memgov_leaves_nothing_frozen_held_or_without_tokens(held_back, trace):
    r, frozen = held_back()
    pool = Path(pool_path(r.wait_event("start")["pid"]))
    r.stop(signal.SIGKILL)

    # The second job has one of the seven.
    wait_for(lambda: tokens_in(pool) == 6)
    trace.wait("full", 2)
    assert not is_frozen(frozen)
    if IN_GUEST:
        wait_for(lambda: set(cgroup_values(cgroup_of(frozen), "memory.high").values()) == {"max"})
    shutil.rmtree(pool.parent)


def test_a_stopped_memgov_leaves_no_job_frozen(held_back, trace):
    r, frozen = held_back(max_stall="9s")
    r.process.send_signal(signal.SIGSTOP)
    try:
        trace.wait("full", 2)
        assert not is_frozen(frozen)
    finally:
        r.process.send_signal(signal.SIGCONT)
    r.wait_event("warn", reason="governor-stalled")


def test_ctrl_c_reaches_a_frozen_job(held_back, trace):
    r, _ = held_back()
    os.killpg(r.pid, signal.SIGINT)
    assert r.wait() != 0
    wait_for(lambda: not any(map(alive, trace.pids("start"))))
    assert not r.events("kill") and "Killed" not in r.stderr


def test_ctrl_z_leaves_the_jobs_to_the_shell(held_back, trace, work):
    # A group whose parent is in another session ignores SIGTSTP, so a shell has to be above it.
    shell = [
        sys.executable,
        "-Sc",
        "import subprocess as s, sys; sys.exit(s.call(sys.argv[1:], process_group=0))",
    ]
    r, frozen = held_back(prefix=shell)
    group = os.getpgid(frozen)
    pool = pool_path(r.wait_event("start")["pid"])

    os.killpg(group, signal.SIGTSTP)
    wait_for(lambda: state_of(group) == "T" and state_of(frozen) == "T")
    assert tokens_in(pool) == 6
    if IN_GUEST:
        assert (cgroup_of(frozen) / "cgroup.freeze").read_text() == "0\n"
        assert (cgroup_of(frozen) / "memory.high").read_text() == "max\n"

    (work / "go").touch()
    os.killpg(group, signal.SIGCONT)
    trace.wait("exit", 2)
    assert r.wait() == 0
