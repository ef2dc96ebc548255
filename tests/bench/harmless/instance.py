"""One copy of a service as a systemd unit, with a directory and a port of its own."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from rig import CGROUPS, comes_true, keyed, main_pid, sh

PORTS = itertools.count(21000)
DEADLINE_SECONDS = 240
# Several times workers.sustain, so that a wrong recycle has time to happen.
SETTLE_SECONDS = 2


class Instance:
    def __init__(self, name: str) -> None:
        self.unit = f"{name}.service"
        self.port = next(PORTS)
        self.directory = Path(shutil.copytree(Path(__file__).with_name("files"), f"/srv/{name}"))
        self.group = CGROUPS / "system.slice" / self.unit
        self.master = 0

    def start(self, before: str, command: str, unit_type: str) -> None:
        environment = {**os.environ, "PORT": str(self.port)}
        subprocess.run(
            ["sh", "-ec", before], cwd=self.directory, env=environment, check=True, stdout=subprocess.DEVNULL
        )
        (self.directory / "start").write_text(f"exec {command}\n")
        properties = [
            f"Type={unit_type}",
            "Delegate=yes",
            "KillMode=mixed",
            "TimeoutStopSec=2",
            f"PIDFile={self.directory}/main.pid",
        ]
        options = [f"--property={text}" for text in properties] + [f"--setenv=PORT={self.port}"]
        options += [
            f"--setenv=CLASSES={os.environ.get('CLASSES', '')}",
            f"--working-directory={self.directory}",
        ]
        sh("systemd-run", "--quiet", "--collect", f"--unit={self.unit}", *options, "sh", "start")
        self.master = main_pid(self.unit)

    def stop(self) -> None:
        sh("systemctl", "stop", self.unit)
        with contextlib.suppress(FileNotFoundError):
            os.kill(int((self.directory / "broker.pid").read_text()), signal.SIGTERM)

    def hand_over(self, master: int) -> None:
        """systemd reads the file when the main process exits."""
        self.master = master
        (self.directory / "main.pid").write_text(f"{master}\n")

    def pids(self) -> set[int]:
        pids: set[int] = set()
        for directory, _, _ in os.walk(self.group):
            with contextlib.suppress(OSError):
                pids.update(map(int, Path(directory, "cgroup.procs").read_text().split()))
        return pids

    def values(self, key: str) -> dict[int, int]:
        """One line of /proc/PID/status for each process."""
        values = {}
        for pid in self.pids():
            with contextlib.suppress(OSError, StopIteration):
                values[pid] = keyed(f"/proc/{pid}/status", key)
        return values

    def children(self, parent: int) -> set[int]:
        return {pid for pid, its in self.values("PPid").items() if its == parent}

    def used(self) -> int:
        """What the unit is charged, less the cache of files."""
        stat = self.group / "memory.stat"
        return int((self.group / "memory.current").read_text()) - keyed(stat, "file") + keyed(stat, "shmem")

    def heaviest(self) -> int:
        shared = self.values("RssShmem")
        return 1024 * max(own + shared.get(pid, 0) for pid, own in self.values("RssAnon").items())

    def wait(self, condition: Callable[[], object], what: str) -> None:
        if not comes_true(condition, DEADLINE_SECONDS, pause=0.3):
            raise TimeoutError(f"{self.unit}: waited for {what}")

    def settle(self) -> None:
        time.sleep(SETTLE_SECONDS)
