"""All the governors watch one idle pool over the same seconds."""

import contextlib
import time
from pathlib import Path

from rig import CGROUPS, MIB, comes_true, keyed, main_pid

from .governors import Entrant, Limits
from .load import PROGRAMS, Figures, Service, service

OUT_OF_REACH = 1500 * MIB
SETTLE_SECONDS = 12
# Whole cycles of each governor, but for monit at its default and memgov's scan of once a minute.
WINDOW_SECONDS = 20


def cpu_msec(unit: str) -> float:
    return keyed(CGROUPS / "system.slice" / unit / "cpu.stat", "usage_usec") / 1000


def is_placed(pool: Service, n_workers: int) -> bool:
    if pool.entries("signal"):
        raise RuntimeError("a governor ended the idle pool")
    top = CGROUPS / pool.cgroup / "memgov"
    return top.exists() and keyed(top / "cgroup.stat", "nr_descendants") > n_workers


def watch(
    pool: Service, n_workers: int, entrants: list[Entrant], n_windows: int
) -> dict[Entrant, list[Figures]]:
    limits = Limits(
        OUT_OF_REACH, 64 * MIB, 100 * MIB, main_pid(pool.unit), 10 * OUT_OF_REACH, workload="budget = 1G"
    )
    with contextlib.ExitStack() as stack:
        started = {entrant: stack.enter_context(entrant.governing(pool, limits)) for entrant in entrants}
        units = {entrant: unit for entrant, unit in started.items() if unit}
        statuses = {entrant: Path(f"/proc/{main_pid(unit)}/status") for entrant, unit in units.items()}
        if "memgov.service" in units.values() and not comes_true(
            lambda: is_placed(pool, n_workers), 20 + n_workers / 5
        ):
            raise TimeoutError("memgov did not place the workers")
        time.sleep(SETTLE_SECONDS)

        runs: dict[Entrant, list[Figures]] = {entrant: [] for entrant in units}
        for _ in range(n_windows):
            before = {entrant: cpu_msec(unit) for entrant, unit in units.items()}
            time.sleep(WINDOW_SECONDS)
            for entrant, unit in units.items():
                spent = (cpu_msec(unit) - before[entrant]) * 60 / WINDOW_SECONDS
                anonymous = keyed(statuses[entrant], "RssAnon")
                runs[entrant].append({"CPU a minute, ms": spent, "Anonymous memory, KiB": anonymous})
    return runs


def idle(entrants: list[Entrant], n_workers: int, n_windows: int) -> dict[Entrant, list[Figures]]:
    runs: dict[Entrant, list[Figures]] = {}
    with service(PROGRAMS / "pool", *["grow=256K rest"] * n_workers, TasksMax="infinity") as pool:
        pool.wait("grown", n_workers)
        for tuned in False, True:
            runs |= watch(pool, n_workers, [each for each in entrants if each.tuned == tuned], n_windows)
    return {entrant: runs[entrant] for entrant in entrants if entrant in runs}
