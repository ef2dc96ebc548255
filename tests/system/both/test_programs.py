"""The test programs do what the other tests rely on."""

import os
import signal
import subprocess
from pathlib import Path

from harness import HOG, MIB, POOL, alive


def anonymous_bytes(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("Anonymous:"))


def test_hog_grows_no_faster_than_its_rate_and_exits_on_term(trace):
    hog = subprocess.Popen([HOG, "term-grow=4M", "rate=40M", "grow=20M", "hold"])
    [grown] = trace.wait("grown")
    assert grown.time - trace.entries("start")[0].time > 0.45
    assert anonymous_bytes(hog.pid) >= 20 * MIB

    hog.terminate()
    assert hog.wait() == 0
    assert trace.entries("signal")[0].value == signal.SIGTERM


def test_pool_replaces_adds_and_drops_workers(trace):
    pool = subprocess.Popen([POOL, "--status", "7", "--replacement", "mark=later hold", "hold", "hold"])
    first, second = trace.workers(2)
    os.kill(first, signal.SIGKILL)
    trace.wait("later")
    assert trace.killed() == [first]

    pool.send_signal(signal.SIGTTIN)
    added = trace.wait("later", 2)[1].pid
    pool.send_signal(signal.SIGTTOU)
    assert trace.wait("reap")[0].value == added

    pool.terminate()
    assert pool.wait() == 7
    assert not alive(second)
