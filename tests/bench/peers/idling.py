"""All the governors watch one idle pool over the same seconds."""

import contextlib
import time
from collections.abc import Iterator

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


@contextlib.contextmanager
def idle_pool(n_workers: int) -> Iterator[Service]:
    with service(PROGRAMS / "pool", *["grow=256K rest"] * n_workers, TasksMax="infinity") as pool:
        pool.wait("grown", n_workers)
        yield pool


@contextlib.contextmanager
def settled(pool: Service, n_workers: int, entrants: list[Entrant]) -> Iterator[dict[Entrant, str]]:
    """Starts the governors, and gives the unit of each once its start is over."""
    limits = Limits(
        OUT_OF_REACH, 64 * MIB, 100 * MIB, main_pid(pool.unit), 10 * OUT_OF_REACH, workload="budget = 1G"
    )
    with contextlib.ExitStack() as stack:
        started = {entrant: stack.enter_context(entrant.governing(pool, limits)) for entrant in entrants}
        units = {entrant: unit for entrant, unit in started.items() if unit}
        if "memgov.service" in units.values() and not comes_true(
            lambda: is_placed(pool, n_workers), 20 + n_workers / 5
        ):
            raise TimeoutError("memgov did not place the workers")
        time.sleep(SETTLE_SECONDS)
        yield units


def window(units: dict[Entrant, str], seconds: float = WINDOW_SECONDS) -> dict[Entrant, Figures]:
    statuses = {entrant: f"/proc/{main_pid(unit)}/status" for entrant, unit in units.items()}
    before = {entrant: cpu_msec(unit) for entrant, unit in units.items()}
    time.sleep(seconds)
    return {
        entrant: {
            "CPU a minute, ms": (cpu_msec(unit) - before[entrant]) * 60 / seconds,
            "Anonymous memory, KiB": keyed(statuses[entrant], "RssAnon"),
        }
        for entrant, unit in units.items()
    }


def idle(entrants: list[Entrant], n_workers: int, n_windows: int) -> dict[Entrant, list[Figures]]:
    runs: dict[Entrant, list[Figures]] = {}
    with idle_pool(n_workers) as pool:
        for tuned in False, True:
            with settled(pool, n_workers, [each for each in entrants if each.tuned == tuned]) as units:
                windows = [window(units) for _ in range(n_windows)]
            runs |= {entrant: [figures[entrant] for figures in windows] for entrant in units}
    return {entrant: runs[entrant] for entrant in entrants if entrant in runs}
