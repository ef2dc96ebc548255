"""Finding jobs by structure, and never keeping frozen what is waited for."""

import sys

import pytest

from harness import HOG, IN_GUEST
from harness.jobs import most_at_once, steadily

AUTO = ["--policy", "auto"]
LARGE = f"{steadily(40, 40)} mark=full sleep=0.7"
FOUR = f"for i in 1 2 3 4; do {HOG} {LARGE} & done; wait"


def in_guest_too(*values):
    return pytest.param(*values, marks=pytest.mark.slow_in_guest)


@pytest.mark.parametrize(
    "script",
    [
        f"sh -c 'sh -c \"{FOUR}\"; :' | cat",
        in_guest_too(f"exec > >(cat); sleep 600 & ({FOUR}); kill $!"),
        in_guest_too(f"seq 4 | xargs -P 4 -I@ sh -c '{HOG} {LARGE} | cat'"),
        in_guest_too(f"(setsid sh -c '{FOUR}; touch done' &); until [ -e done ]; do sleep 0.1; done"),
    ],
    ids=["nested", "beside-another", "pipelines", "daemon"],
)
def test_jobs_are_found_behind_any_wrapper(run, trace, work, script):
    r = run("bash", "-c", script, budget="110M", options=AUTO, cwd=work)

    assert r.wait() == 0
    assert len(trace.entries("exit")) == 4
    assert most_at_once(trace, "full") <= 2
    assert {event["name"] for event in r.events("freeze")} == {"hog"}


PRODUCER = """
import os, time
kept = []
for _ in range(40):
    kept.append(b"x" * (1 << 20))
    os.write(1, kept[-1])
    time.sleep(0.02)
"""
CONSUMER = "import sys; kept = list(iter(lambda: sys.stdin.buffer.read(1 << 20), b''))"


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("preset", ["auto", "batch"])
def test_a_pipeline_is_one_job(run, preset):
    script = '"$0" -Sc "$1" | "$0" -Sc "$2"'
    r = run(
        "sh", "-c", script, sys.executable, PRODUCER, CONSUMER, budget="110M", options=["--policy", preset]
    )
    assert r.wait() == 0
    assert not r.events("freeze")


@pytest.mark.slow_in_guest
def test_the_holder_of_a_lock_is_thawed_when_the_others_wait_for_it(run, trace, work):
    # The room that is kept for workers.max holds back the job that has the lock.
    holder = f"flock lock {HOG} mark=locked await={work}/go {steadily(40, 40)}"
    code = "import fcntl; b = b'x' * (45 << 20); open('go', 'w'); fcntl.flock(open('lock'), 2)"
    waiter = f'{sys.executable} -Sc "{code}"'
    script = f"{holder} & until grep -q locked {trace.path}; do sleep 0.1; done; {waiter}; wait"
    r = run("sh", "-c", script, budget="120M", options=AUTO, settings={"workers.max": "110M"}, cwd=work)

    assert r.wait() == 0
    assert r.wait_event("thaw", reason="waited-for")["name"] == "hog"


# Two workers that read a pipe from their parent, as those of a test runner do.
RUNNER = f"""
import subprocess, sys
workers = [subprocess.Popen(["{HOG}", sys.argv[1]], stdin=subprocess.PIPE) for _ in range(2)]
sys.exit(max(worker.wait() for worker in workers))
"""


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("over_budget", ["warn", "fail"])
def test_a_timed_worker_is_frozen_briefly_unless_the_budget_is_hard(run, trace, over_budget):
    steps = f"{steadily(60, 60)} mark=full sleep=2.5"
    options = [*AUTO, "--over-budget", over_budget]
    r = run(
        sys.executable,
        "-Sc",
        RUNNER,
        steps,
        budget="100M",
        options=options,
        settings={"throttle.max_freeze": "300ms"},
    )

    is_soft = over_budget == "warn" and not IN_GUEST
    assert r.wait() == 0
    assert bool(r.events("thaw", reason="max-freeze")) == is_soft
    assert most_at_once(trace, "full") == (2 if is_soft else 1)


@pytest.mark.slow_in_guest
def test_a_failure_after_freezes_says_so(run):
    r = run("sh", "-c", f"{FOUR}; exit 3", budget="110M", options=[*AUTO, "--quiet"])
    assert r.wait() == 3
    assert "freezes; hog (pid " in r.stderr


SERVER = """
import os, socket, time
listener = socket.create_server(("127.0.0.1", 0))
time.sleep(1)
open("up", "w")
while not os.path.exists("asked"):
    time.sleep(0.1)
kept = [time.sleep(0.05) or b"x" * (1 << 20) for _ in range(30)]
open("served", "w")
"""


@pytest.mark.slow_in_guest
def test_a_server_is_thawed_while_other_jobs_are_busy(run, trace, work):
    client = f"until [ -e up ]; do sleep 0.1; done; {HOG} grow=45M mark=full spin={work}/served"
    script = f'"$0" -Sc "$1" & {client}; wait'
    settings = {"workers.max": "110M", "throttle.max_freeze": "infinity"}
    r = run(
        "sh", "-c", script, sys.executable, SERVER, budget="120M", options=AUTO, settings=settings, cwd=work
    )
    trace.wait("full")
    (work / "asked").touch()

    assert r.wait() == 0
    assert r.events("thaw", reason="waited-for")
