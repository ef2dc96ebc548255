"""The mixed build, eight jobs at a time. Tuned, memgov remembers the peaks of an earlier run."""

import contextlib
import shutil
import time
from pathlib import Path

from rig import MIB, comes_true, main_pid, write

from .governors import Entrant, Limits
from .load import CUT_OFF_SECONDS, GO, PROGRAMS, WORK, Figures, available_bytes, service, uncached_copy

BUDGET = 300 * MIB
N_JOBS, N_LARGE = 24, 4
PROJECT = WORK / "project"
CACHE = WORK / "cache"


def job_steps(mib: int, sleep_seconds: int) -> str:
    """In small steps, since one long step would make up for the time that it spent frozen."""
    return f"rate=60M {'grow=3M ' * (mib // 3)}sleep={sleep_seconds}"


def mixed_makefile(hog: object, large: range) -> str:
    steps = (job_steps(120, 2) if i in large else job_steps(15, 1) for i in range(N_JOBS))
    return "".join(
        f"all: job{i}\njob{i}:\n\t{hog} mark={i} {job} mark=built\n" for i, job in enumerate(steps)
    )


def mixed_build(entrant: Entrant, phase: float) -> Figures:
    ours = entrant.name == "memgov"
    if ours and not entrant.tuned:
        shutil.rmtree(CACHE, ignore_errors=True)
    # memgov knows a job by its command line, so its copy of the program stays where it is.
    write(
        PROJECT / "Makefile",
        mixed_makefile(PROGRAMS / "hog" if ours else uncached_copy(PROGRAMS / "hog"), range(N_LARGE)),
    )

    governed = (
        f"XDG_CACHE_HOME={CACHE} memgov run --policy make --budget {BUDGET} --set throttle.max=8 -- make -k"
    )
    script = write(WORK / "build", f"{PROGRAMS}/hog await={GO}\n{governed if ours else 'exec make -k -j8'}\n")
    host_line = available_bytes() - BUDGET
    with service("sh", script, WorkingDirectory=str(PROJECT), StandardOutput="null") as build:
        leader = main_pid(build.unit)
        limits = Limits(BUDGET, BUDGET, host_line, leader, BUDGET)
        with contextlib.nullcontext() if ours else entrant.governing(build, limits):
            time.sleep(0.5 + phase)
            GO.touch()
            start = time.monotonic()
            ended = comes_true(lambda: not Path(f"/proc/{leader}").exists(), CUT_OFF_SECONDS)
            seconds = time.monotonic() - start
        return {
            "Jobs lost": N_JOBS - len(build.entries("built")),
            "Time, s": seconds if ended else None,
            "Peak, MiB": build.peak_mib(),
        }
