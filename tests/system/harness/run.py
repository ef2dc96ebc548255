"""Starting memgov. Outside the guest it always gets the proc back end, which writes no cgroup."""

import contextlib
import os
import signal
import subprocess

from .paths import IN_GUEST, MEMGOV
from .records import EventFile
from .wait import DEADLINE_SECONDS

# A prefix that runs a command as the guest's ordinary user.
AS_USER = ["setpriv", "--reuid=1000", "--regid=1000", "--init-groups"]
AS_USER += ["env", "HOME=/home/user", "XDG_RUNTIME_DIR=/run/user/1000"]


def memgov_command(*arguments):
    words = list(map(str, arguments))
    if not IN_GUEST and words[:1] == ["daemon"]:
        raise RuntimeError("the daemon runs only in the guest")
    if not IN_GUEST and words[:1] == ["run"]:
        if any(word.startswith("--backend") for word in words):
            raise RuntimeError("a back end can be chosen only in the guest")
        words[1:1] = ["--backend", "proc"]
    return [MEMGOV, *words]


def memgov(*arguments, prefix=(), timeout=120, **options):
    """Run memgov to its end, and return the CompletedProcess."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command = [*prefix, *memgov_command(*arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


class Run(EventFile):
    """`memgov run` in the background, in a session of its own."""

    def __init__(self, directory, command, *, budget=None, settings=None, options=(), prefix=(), **popen):
        super().__init__(directory / "events.jsonl")
        self.directory = directory
        arguments = ["run", "--events", self.events_path, *options]
        if budget:
            arguments += ["--budget", budget]
        for key, value in (settings or {}).items():
            arguments += ["--set", f"{key}={value}"]
        argv = [*map(str, prefix), *memgov_command(*arguments, "--", *command)]
        with (directory / "stdout").open("w") as stdout, (directory / "stderr").open("w") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.process = subprocess.Popen(argv, start_new_session=True, **{**streams, **popen})
        self.pid = self.process.pid

    @property
    def stdout(self):
        return (self.directory / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.directory / "stderr").read_text(errors="replace")

    def ended(self):
        # After a SIGKILL, the guardian may still have something to say.
        return self.process.poll() not in (None, -signal.SIGKILL)

    def wait(self, seconds=DEADLINE_SECONDS):
        return self.process.wait(seconds)

    def stop(self, number=signal.SIGTERM):
        """Signal memgov, and return its exit status."""
        self.process.send_signal(number)
        return self.wait()

    def close(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.terminate()
            self.process.wait(5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()

    def report(self):
        events = (f"{e['time']:.3f} {e['action']} {e.get('reason')}: {e['message']}" for e in self.events())
        return "\n".join([f"$ {self.process.args}", *events, "stderr:", self.stderr[-4000:]])
