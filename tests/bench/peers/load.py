"""Services to be governed, and what they saw."""

import contextlib
import itertools
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rig import CGROUPS, MIB, comes_true, keyed, sh, write

PROGRAMS = Path("build/tests").resolve()
WORK = Path("/run/bench")
GO = WORK / "go"
CUT_OFF_SECONDS = 60
SERIALS = itertools.count(1)

# A run's figures by the title of their column, which ends in the unit. None: it did not happen.
Figures = dict[str, float | None]


def available_bytes() -> int:
    return keyed(Path("/proc/meminfo"), "MemAvailable") << 10


def unit_start(name: str, *command: object, **properties: str) -> str:
    unit = f"{name}{next(SERIALS)}.service"
    options = [f"--property={key}={value}" for key, value in properties.items()]
    sh("systemd-run", "--quiet", "--collect", f"--unit={unit}", *options, "--", *command)
    return unit


def stop(*units: str) -> None:
    subprocess.run(["systemctl", "stop", *units], check=False, stderr=subprocess.DEVNULL)


def uncached_copy(program: Path) -> Path:
    """A real service pays for its code's cache, and systemd-oomd acts only once that is reclaimed."""
    copy = Path(f"/var/tmp/bench-{next(SERIALS)}", program.name)
    copy.parent.mkdir()
    shutil.copy(program, copy)
    with copy.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return copy


class Entry(NamedTuple):
    time: float
    pid: int
    value: int


@dataclass
class Service:
    """It has a slice to itself, which keeps its peak when a governor ends it."""

    unit: str
    slice: str
    trace: Path

    @property
    def cgroup(self) -> str:
        return f"{self.slice}/{self.unit}"

    def charged(self) -> int:
        return int((CGROUPS / self.cgroup / "memory.current").read_text())

    def peak_mib(self) -> int:
        return int((CGROUPS / self.slice / "memory.peak").read_text()) // MIB

    def set(self, *properties: str) -> None:
        sh("systemctl", "set-property", "--runtime", self.unit, *properties)

    def entries(self, event: str) -> list[Entry]:
        rows = (line.split() for line in self.trace.read_text().split("\n")[:-1])
        return [Entry(float(when), int(pid), int(value)) for when, pid, what, value in rows if what == event]

    def wait(self, event: str, count: int) -> list[Entry]:
        if not comes_true(lambda: len(self.entries(event)) >= count, 5 * CUT_OFF_SECONDS):
            raise TimeoutError(f"no '{event}' from {self.unit}")
        return self.entries(event)


@contextlib.contextmanager
def service(*command: object, **properties: str) -> Iterator[Service]:
    """Whatever in it awaits GO has yet to start."""
    GO.unlink(missing_ok=True)
    trace, own_slice = write(WORK / f"trace-{next(SERIALS)}", ""), f"bench{next(SERIALS)}.slice"
    properties |= {"Delegate": "yes", "Slice": own_slice, "TimeoutStopSec": "1", "OOMPolicy": "continue"}
    unit = unit_start("load", *command, Environment=f"HOG_TRACE={trace}", **properties)
    try:
        yield Service(unit, own_slice, trace)
    finally:
        stop(unit, own_slice)
