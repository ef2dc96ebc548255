"""Which processes count as workers."""

import sys

from harness import HOG, POOL
from harness.policies import ABOVE_32M, HEAVY, QUIET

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
