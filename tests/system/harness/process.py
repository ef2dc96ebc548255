"""Processes and their cgroups, as the kernel shows them."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

MIB = 1 << 20
CGROUP_ROOT = Path("/sys/fs/cgroup")


def sh(*command, check=True, timeout=120, **options):
    """Run a command, without a shell, and return its output."""
    __tracebackhide__ = True
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    if check and done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def state_of(pid):
    """The state's letter from /proc, or None."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0].decode()
    except (FileNotFoundError, ProcessLookupError):
        return None


def alive(pid):
    return state_of(pid) not in (None, "Z", "X")


def children_of(pid):
    return [int(child) for child in sh("pgrep", "--parent", pid, check=False).split()]


def cgroup_of(pid):
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    return CGROUP_ROOT / next(line[4:] for line in lines if line.startswith("0::/"))


def keyed_file(path):
    """A file such as memory.events or memory.stat."""
    return {key: int(value) for key, value in map(str.split, Path(path).read_text().splitlines())}


def cgroup_values(group, name):
    """The values of one control file in a group and in all below it."""
    values = {}
    for directory, _, _ in os.walk(group):
        with contextlib.suppress(OSError):
            values[Path(directory)] = Path(directory, name).read_text().strip()
    return values


def kill_if_marked(pid, mark):
    """Kill a process only if its environment shows that this test started it: its PID may be in new use."""
    with contextlib.suppress(OSError), open(os.pidfd_open(pid), "rb", buffering=0) as handle:
        if mark.encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
