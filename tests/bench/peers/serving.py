"""gunicorn, with four workers that keep 1 MiB of each request."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import MIB, comes_true, main_pid

from .governors import Entrant, Limits
from .load import CUT_OFF_SECONDS, WORK, Figures, available_bytes, service, uncached_copy

ADDRESS = WORK / "gunicorn.socket"
APPLICATION = Path("tests/system/apps/leaky.py")
N_WORKERS, N_REQUESTS = 4, 300
WORKER_LIMIT, SERVICE_LIMIT = 48 * MIB, 200 * MIB
# So that a server which is down for a second loses a second's requests, and not all that are left.
PAUSE_AFTER_FAILURE_SECONDS = 0.1


def request(deadline: float) -> tuple[bool, float]:
    """Whether it was answered, and the wait."""
    start = time.monotonic()
    if start >= deadline:
        return False, 0
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(deadline - start)
            connection.connect(str(ADDRESS))
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            answered = connection.makefile("rb").read().endswith(b"ok\n")
    except OSError:
        answered = False
    waited = time.monotonic() - start
    time.sleep(0 if answered else PAUSE_AFTER_FAILURE_SECONDS)
    return answered, waited


def gunicorn(entrant: Entrant, phase: float) -> Figures:
    host_line = available_bytes() - SERVICE_LIMIT
    options = [f"--workers={N_WORKERS}", f"--bind=unix:{ADDRESS}"]
    command = ["gunicorn", *options, f"--pythonpath={uncached_copy(APPLICATION).parent}", APPLICATION.stem]
    with service(*command, Restart="always", KillMode="mixed") as server:
        if not comes_true(lambda: request(time.monotonic() + CUT_OFF_SECONDS)[0], CUT_OFF_SECONDS):
            raise TimeoutError("gunicorn did not start")

        # On HUP, gunicorn replaces all its workers gracefully.
        workload = f"preset = gunicorn\nbudget = {SERVICE_LIMIT}"
        master = main_pid(server.unit)
        limits = Limits(SERVICE_LIMIT, WORKER_LIMIT, host_line, master, SERVICE_LIMIT, "HUP", workload)
        with entrant.governing(server, limits), ThreadPoolExecutor(N_WORKERS) as clients:
            time.sleep(phase)
            start = time.monotonic()
            results = list(clients.map(request, [start + CUT_OFF_SECONDS] * N_REQUESTS))
            seconds = time.monotonic() - start
        return {
            "Requests lost": sum(not answered for answered, _ in results),
            "Worst wait, s": max(waited for _, waited in results),
            "Time, s": seconds,
            "Peak, MiB": server.peak_mib(),
        }
