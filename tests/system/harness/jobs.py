"""Builds made of hogs, and what can be seen of them from outside."""

import fcntl
import os
import struct
import termios
from pathlib import Path

from .paths import HOG, IN_GUEST, MEMGOV
from .process import cgroup_of, state_of


def steadily(mib, mib_per_second):
    """Steps that grow at this pace, and do not make up for time spent frozen, as one `grow` would."""
    return f"rate={mib_per_second}M" + " grow=1M" * mib


def makefile(directory, jobs, name="Makefile"):
    """One target for each job's steps. Each has a command line of its own, as real jobs do."""
    targets = [f"job{i}" for i in range(len(jobs))]
    rules = [
        f"{target}:\n\t@{HOG} mark={target} {steps}\n" for target, steps in zip(targets, jobs, strict=True)
    ]
    path = directory / name
    path.write_text(f"all: {' '.join(targets)}\n" + "".join(rules))
    return path


def xargs(directory, jobs, parallelism, *job_options):
    """A command that runs the jobs through xargs; with options such as '--', through `memgov job`."""
    path = directory / "list"
    path.write_text("".join(f"mark=job{i} {steps}\n" for i, steps in enumerate(jobs)))
    wrapper = [MEMGOV, "job", *job_options] if job_options else []
    return ["xargs", "-a", path, "-d", "\\n", "-n", 1, "-P", parallelism, *wrapper, HOG]


def most_at_once(trace, since="start", pids=None):
    """How many hogs were ever between this event and their exit at the same time."""
    now, most = set(), 0
    for entry in trace.entries():
        if entry.event == since and (pids is None or entry.pid in pids):
            now.add(entry.pid)
        elif entry.event == "exit":
            now.discard(entry.pid)
        most = max(most, len(now))
    return most


def is_frozen(pid):
    try:
        freeze = cgroup_of(pid) / "cgroup.freeze" if IN_GUEST else None
        return state_of(pid) == "T" or bool(freeze and freeze.read_text() == "1\n")
    except (FileNotFoundError, ProcessLookupError):
        return False


def pool_path(pid):
    """The jobserver's fifo, from the environment of the command."""
    return Path(f"/proc/{pid}/environ").read_text().split("fifo:")[1].split("\0")[0].split()[0]


def tokens_in(path):
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return struct.unpack("i", fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))[0]
    finally:
        os.close(fd)
