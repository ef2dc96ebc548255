"""One of four workers leaks, slowly or in a burst."""

import os
import select
import time
from pathlib import Path

from rig import MIB

from .governors import Entrant, Limits
from .load import CUT_OFF_SECONDS, GO, PROGRAMS, Figures, Service, available_bytes, service, uncached_copy

LIMIT = 64 * MIB
# A worker grows by this much at a time, and weighs less than this when it starts.
CHUNK = 256 << 10
SIBLING_MIB, N_SIBLINGS = 4, 3
SETTLE_SECONDS = 1


def wait_for_exit(pool: Service, pid: int, pidfd: int) -> float | None:
    """A governor that has let it reach several times its limit gets two more seconds."""
    deadline = time.monotonic() + CUT_OFF_SECONDS
    while not select.select([pidfd], [], [], 2)[0]:
        if time.monotonic() > deadline:
            return None
        if any(entry.pid == pid for entry in pool.entries("full")):
            deadline = 0
    return time.time()


def leak(entrant: Entrant, phase: float, rate: str) -> Figures:
    host_line = available_bytes() - LIMIT - N_SIBLINGS * SIBLING_MIB * MIB
    # The mark comes just before the chunk that crosses the line; earlyoom's line is the host's.
    by_host = entrant == Entrant("earlyoom", tuned=True)
    approach = f"leave={host_line}" if by_host else f"grow={LIMIT - CHUNK}"
    leaker_steps = f"term-grow=4M await={GO} rate={rate} {approach} mark=crossing grow=300M mark=full hold"
    workers = [leaker_steps, *[f"grow={SIBLING_MIB}M heartbeat"] * N_SIBLINGS]

    with service(uncached_copy(PROGRAMS / "pool"), "--replacement", "hold", *workers) as pool:
        pool.wait("grown", N_SIBLINGS)
        leaker, *siblings = (entry.value for entry in pool.wait("fork", len(workers)))
        # The leaker's page tables and the siblings' beats must not take the service over its line first.
        limits = Limits(pool.charged() + LIMIT + MIB, LIMIT, host_line, leaker, LIMIT)
        pidfd = os.pidfd_open(leaker)
        with entrant.governing(pool, limits):
            # A governor that polls is met at another point of its cycle each time.
            time.sleep(SETTLE_SECONDS + phase)
            GO.touch()
            gone = wait_for_exit(pool, leaker, pidfd)
            time.sleep(0.3)
            n_killed = sum(not Path(f"/proc/{pid}").exists() for pid in siblings)
        os.close(pidfd)

        acted = min((entry.time for entry in pool.entries("signal") if entry.pid == leaker), default=gone)
        # A governor that acts early, on its own reckoning of the line, is given a time of 0.
        crossed = min((entry.time for entry in pool.entries("crossing")), default=acted or 0)
        return {
            "First action, s": acted and acted - crossed,
            "Memory back, s": gone and gone - crossed,
            "Peak, MiB": pool.peak_mib(),
            "Leaker killed": gone is not None and all(entry.pid != leaker for entry in pool.entries("exit")),
            "Siblings killed": n_killed,
            "Sibling stall, s": max((entry.value for entry in pool.entries("stall")), default=0) / 1000,
        }


def slow_leak(entrant: Entrant, phase: float) -> Figures:
    return leak(entrant, phase, "20M")


def burst(entrant: Entrant, phase: float) -> Figures:
    return leak(entrant, phase, "1G")
