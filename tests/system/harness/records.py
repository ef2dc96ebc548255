"""What memgov says it did (events), and what the test programs saw (the trace)."""

import json
from typing import NamedTuple

from .process import kill_if_marked
from .wait import DEADLINE_SECONDS, wait_for


def whole_lines(path):
    """The file's lines, without one that is still being written."""
    return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []


class Events:
    """Records as dictionaries with the keys of --events, whichever source they come from."""

    def all_events(self):
        raise NotImplementedError

    def ended(self):
        """Whether no more records can come."""
        return False

    def events(self, action=None, **fields):
        wanted = {**fields, "action": action} if action else fields
        return [event for event in self.all_events() if wanted.items() <= event.items()]

    def wait_events(self, action, count, seconds=DEADLINE_SECONDS, **fields):
        __tracebackhide__ = True

        what = f"{count} '{action}' event(s) with {fields}"

        def enough():
            ended = self.ended()
            found = self.events(action, **fields)
            assert len(found) >= count or not ended, f"memgov ended without {what}"
            return found if len(found) >= count else None

        return wait_for(enough, what, seconds)

    def wait_event(self, action, seconds=DEADLINE_SECONDS, **fields):
        __tracebackhide__ = True
        return self.wait_events(action, 1, seconds, **fields)[0]

    def pids(self, action, **fields):
        return [event["pid"] for event in self.events(action, **fields)]


class EventFile(Events):
    def __init__(self, path):
        self.events_path = path

    def all_events(self):
        return [json.loads(line) for line in whole_lines(self.events_path)]


class Entry(NamedTuple):
    time: float
    pid: int
    event: str
    value: int


class Trace:
    """The file that hog and pool write to; programs/steps.h has the events."""

    def __init__(self, path):
        self.path = path
        path.touch()
        path.chmod(0o666)

    def entries(self, event=None, pid=None):
        rows = (line.split() for line in whole_lines(self.path))
        entries = (Entry(float(time), int(who), what, int(value)) for time, who, what, value in rows)
        return [entry for entry in entries if event in (None, entry.event) and pid in (None, entry.pid)]

    def wait(self, event, count=1, pid=None):
        """Return the entries for this event, once there are `count`."""
        __tracebackhide__ = True
        wait_for(lambda: len(self.entries(event, pid)) >= count, f"{count} '{event}' in the trace")
        return self.entries(event, pid)

    def pids(self, event):
        return [entry.pid for entry in self.entries(event)]

    def master(self):
        return self.wait("master")[0].pid

    def workers(self, count):
        """The PIDs of the pool's first `count` workers, in the order of its arguments."""
        return [entry.value for entry in self.wait("fork", count)[:count]]

    def killed(self):
        """The workers that the pool saw die of a signal."""
        return [entry.value for entry in self.entries("reap-killed")]

    def worst_stall_seconds(self, pid):
        return max(entry.value for entry in self.wait("stall", pid=pid)) / 1000

    def kill_all(self):
        for pid in dict.fromkeys(entry.pid for entry in self.entries()):
            kill_if_marked(pid, f"HOG_TRACE={self.path}")
