"""What is kept between runs, and the locks that let several runs share it."""

import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


class GuestError(Exception):
    """The guest could not run the command."""


def say(text: str) -> None:
    print(f"guest: {text}", file=sys.stderr, flush=True)


def directory(name: str) -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "memgov-guest", name)
    path.mkdir(parents=True, exist_ok=True)
    # Backups skip a directory with this tag. So does the copy of a job, which could otherwise copy itself.
    (path.parent / "CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    return path


def digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """Return the directory that `build` filled for this key, now or in an earlier run."""
    entry = directory(kind) / key
    with locked(entry.with_suffix(".lock")):
        if not entry.exists():
            partial = entry.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(entry)
    return entry


@contextmanager
def turn() -> Iterator[None]:
    """Wait until all earlier runs have ended: guests that share processors spoil each other's timing.

    Each run holds a lock on a ticket of its own, so the order is kept and a killed run frees its place.
    """
    queue = directory("queue")
    with locked(queue.with_suffix(".lock")):
        earlier = [path.open() for path in sorted(queue.iterdir())]
        ticket = (queue / f"{time.time_ns()}-{os.getpid()}").open("w")
        fcntl.flock(ticket, fcntl.LOCK_EX)
    with ticket:
        for ahead, other in enumerate(earlier):
            with other:
                try:
                    fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    say(f"waiting for {len(earlier) - ahead} earlier run(s)")
                    fcntl.flock(other, fcntl.LOCK_SH)
            with locked(queue.with_suffix(".lock")):
                Path(other.name).unlink(missing_ok=True)
        yield
