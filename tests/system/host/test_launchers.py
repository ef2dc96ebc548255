"""Which processes count as workers."""

import re
import sys
import time

import pytest

from harness import HOG, POOL
from harness.policies import ABOVE_32M, HEAVY, QUIET, QUIET_SECONDS

SERVER = """
import os, subprocess, sys, time
if (worker := os.fork()) == 0:
    subprocess.run([sys.executable, "-c", "import time; time.sleep(0.5)"])
    ballast = b"x" * (48 << 20)
    time.sleep(600)
print(worker, flush=True)
os.wait()
"""


def test_a_master_behind_a_wrapper_is_no_worker(run, trace):
    script = f"{POOL} --replacement '{QUIET}' '{HEAVY}'; {HOG}"
    governor = run("sh", "-c", script, settings={**ABOVE_32M, "workers.launchers": "pool"})
    assert governor.wait_event("recycled")["pid"] == trace.workers(1)[0]


def test_a_forked_worker_stays_one_when_it_runs_a_launcher(run):
    governor = run(sys.executable, "-c", SERVER, settings={**ABOVE_32M, "workers.launchers": "python*"})
    assert governor.wait_event("recycle")["pid"] == int(governor.stdout)


# A master with one plain worker, and one child that runs the code in its first argument.
PARENT = """
import multiprocessing, os, signal, socket, subprocess, sys, time
def fork(work):
    if (pid := os.fork()) == 0:
        work()
        os._exit(0)
    return pid
def rest(*_):
    time.sleep(600)
def leak(*_):
    print("leaker", os.getpid(), flush=True)
    ballast = b"x" * (48 << 20)
    rest()
def child():
    print("child", os.getpid(), flush=True)
    exec(sys.argv[1], globals())
    rest()
listener = socket.create_server(("127.0.0.1", 0))
fork(rest)
fork(child)
rest()
"""
AT_ONCE = {**ABOVE_32M, "workers.sustain": "0"}


def pid_of(governor, word):
    return int(re.search(rf"{word} (\d+)", governor.stdout)[1])


@pytest.mark.parametrize(
    "code",
    [
        "os.waitpid(fork(leak), 0)",
        "pool = multiprocessing.get_context('fork').Pool(2); pool.apply(leak)",
        f"subprocess.run(['{HOG}', '{HEAVY}'])",
    ],
    ids=["fork", "pool", "subprocess"],
)
def test_a_worker_is_recycled_for_what_its_helpers_leak(run, code):
    governor = run(sys.executable, "-c", PARENT, code, settings=AT_ONCE)
    assert governor.wait_event("recycle")["pid"] == pid_of(governor, "child")


@pytest.mark.parametrize(
    "code",
    [
        "fork(rest); fork(leak); os.wait()",
        "fork(listener.accept); fork(leak)",
        "own = socket.create_server(('127.0.0.1', 0)); signal.signal(signal.SIGCHLD, print); fork(leak)",
    ],
    ids=["waits", "accepts", "listens"],
)
def test_the_workers_of_a_forked_master_are_recycled_in_its_place(run, code):
    governor = run(sys.executable, "-c", PARENT, code, settings=AT_ONCE)
    assert governor.wait_event("recycle")["pid"] == pid_of(governor, "leaker")


def test_what_may_be_a_master_gets_no_signal(run):
    code = "listener.close(); signal.signal(signal.SIGCHLD, print); fork(leak)"
    governor = run(sys.executable, "-c", PARENT, code, settings=AT_ONCE)

    assert governor.wait_event("hold", reason="may-be-master")["pid"] == pid_of(governor, "child")
    time.sleep(QUIET_SECONDS)
    assert not governor.events("recycle")


def test_the_policy_settles_a_doubt(run):
    code = "listener.close(); signal.signal(signal.SIGCHLD, print); fork(leak)"
    governor = run(sys.executable, "-c", PARENT, code, settings={**AT_ONCE, "workers.command": "*"})
    assert governor.wait_event("recycle")["pid"] == pid_of(governor, "child")
