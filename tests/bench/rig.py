"""What the benchmarks in the guest share: commands, files, waiting and reporting."""

import json
import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MIB = 1 << 20
CGROUPS = Path("/sys/fs/cgroup")
CPUCLOCK_SCHED = 2
START = time.monotonic()


def require_guest(target: str) -> None:
    if os.environ.get("MEMGOV_GUEST") != "1":
        sys.exit(f"this changes the machine for good: run it in the guest, with 'make {target}'")


def say(text: str) -> None:
    print(f"{time.monotonic() - START:4.0f} s  {text}", flush=True)


def sh(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def write(path: Path | str, text: str) -> Path:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text))
    return Path(path)


def keyed(path: Path | str, key: str) -> int:
    """From a file of "KEY VALUE" or "KEY: VALUE kB" lines."""
    rows = (line.split() for line in Path(path).read_text().splitlines())
    return next(int(row[1]) for row in rows if row[0].rstrip(":") == key)


def cpu_seconds(pid: int) -> float:
    """From the process's CPU clock, which counts its ended threads too."""
    return time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED)


def comes_true(condition: Callable[[], object], seconds: float, pause: float = 0.1) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def wait_for(condition: Callable[[], object], what: str, seconds: float) -> None:
    """For long waits. It asks once a second, since a condition may start a program."""
    if not comes_true(condition, seconds, pause=1):
        raise TimeoutError(what)


def main_pid(unit: str) -> int:
    return int(sh("systemctl", "show", "--value", "--property=MainPID", unit))


def events(action: str) -> list[Any]:
    return [
        json.loads(line) for line in sh("journalctl", "-o", "json", f"MEMGOV_ACTION={action}").splitlines()
    ]


def judge(checks: dict[str, bool]) -> None:
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    sys.exit(not all(checks.values()))
