"""minion.py VENV: a real Salt minion in a unit with KillMode=mixed, under the preset salt-minion.

Its job comes from its own schedule, so it needs no master.
"""

import json
import sys
import time
from pathlib import Path

from rig import comes_true, events, judge, main_pid, require_guest, say, sh, wait_for, write

UNIT = "salt-minion.service"
MODULES = Path(__file__).resolve().parents[2] / "system/apps/salt"
FLAG = Path("/run/job")
# Longer than a minion counts as busy after its cache has changed.
LINGER_SECONDS = 15


def start(venv: str) -> None:
    job = {
        "function": "flag.hold",
        "args": [str(FLAG)],
        "hours": 1,
        "run_on_start": True,
        "return_job": False,
    }
    settings = {
        "id": "web",
        "master_type": "disable",
        "file_client": "local",
        "enable_fqdns_grains": False,
        "enable_gpu_grains": False,
        "mine_enabled": False,
        "module_dirs": [str(MODULES)],
        "schedule": {"hold": job},
    }
    write("/etc/salt/minion", json.dumps(settings))
    service = f"[Service]\nKillMode=mixed\nTimeoutStopSec=15\nExecStart={venv}/bin/salt-minion\n"
    write(f"/run/systemd/system/{UNIT}", service)
    sh("systemctl", "start", UNIT)


def next_job() -> Path:
    """The job's directory in /proc."""
    wait_for(FLAG.exists, "the job to start", 240)
    wait_for(FLAG.read_text, "the job's PID", 10)
    say("the job is running")
    return Path("/proc", FLAG.read_text())


def main(venv: str) -> None:
    start(venv)
    job, minion = next_job(), main_pid(UNIT)
    # Every minion is above this limit.
    policy = "[workload]\npreset = salt-minion\n[workers]\nhigh = 16M\nsustain = 1s\n"
    path = write("/etc/memgov/policies.d/minion.ini", policy)
    max_wait = json.loads(sh("memgov", "check", "--json", path))["policies"][0]["recycle"]["max_wait"]
    sh("systemctl", "start", "memgov")
    wait_for(lambda: events("hold") or events("recycle"), "memgov to decide", 60)
    time.sleep(LINGER_SECONDS)
    spared = job.exists() and main_pid(UNIT) == minion and not events("recycle")

    FLAG.unlink()
    wait_for(lambda: events("recycled"), "the idle minion to be restarted", 120)
    print(sh("journalctl", "--unit=memgov", "--output=short-monotonic"))
    sh("systemctl", "stop", "memgov")

    job = next_job()
    sh("systemctl", "restart", UNIT)
    judge(
        {
            "the job was waited for, with no time limit": spared and max_wait is None,
            "the minion was restarted after it": [int(e["MEMGOV_PID"]) for e in events("recycle")]
            == [minion],
            "memgov killed nothing": not events("kill"),
            "a restart in mid-job ends the job": comes_true(lambda: not job.exists(), 10),
        }
    )


if __name__ == "__main__":
    require_guest("test-salt")
    try:
        main(*sys.argv[1:])
    except Exception:
        print(sh("journalctl", "--lines=60", "--output=short-monotonic", "--unit=memgov", f"--unit={UNIT}"))
        raise
