"""Units, memgov.service and the journal. Guest only."""

import itertools
import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

from .process import CGROUP_ROOT, sh
from .records import Events, whole_lines

POLICIES = Path("/etc/memgov/policies.d")
SETTINGS = Path("/etc/memgov/memgov.conf")
HISTORY = Path("/var/lib/memgov/history")
UNIT_FILES = Path("/run/systemd/system")
SERIALS = itertools.count(1)


def systemctl(*arguments, check=True):
    __tracebackhide__ = True
    return sh("systemctl", *arguments, check=check)


def unit_property(unit, name):
    return systemctl("show", "--value", "--property", name, unit)


def unit_cgroup(unit):
    return CGROUP_ROOT / unit_property(unit, "ControlGroup").lstrip("/")


def main_pid(unit):
    return int(unit_property(unit, "MainPID"))


class Units:
    """The services that one test starts."""

    def __init__(self):
        self.names = []
        self.files = []

    def name(self, stem="pool"):
        """A name for `start`, for a policy that must exist first."""
        return f"{stem}{next(SERIALS)}.service"

    def start(self, *command, name=None, **properties):
        """Start a transient service, which needs no slow daemon-reload, and return its name."""
        name = name or self.name()
        self.names.append(name)
        options = [f"--property={key}={value}" for key, value in properties.items()]
        options += [f"--setenv={key}" for key in ("HOG_TRACE", "ASAN_OPTIONS") if key in os.environ]
        sh("systemd-run", "--quiet", "--collect", f"--unit={name}", *options, "--", *command)
        return name

    def write(self, name, text):
        """Write a unit file; for a template, all its instances are stopped after the test."""
        self.names.append(name.replace("@.", "@*."))
        self.files.append(UNIT_FILES / name)
        self.files[-1].write_text(textwrap.dedent(text))
        systemctl("daemon-reload")

    def close(self):
        if self.names:
            systemctl("stop", *self.names, check=False)
        for file in self.files:
            file.unlink()
        if self.files:
            systemctl("reset-failed")


def event_from_journal(entry):
    event = {key[7:].lower(): value for key, value in entry.items() if key.startswith("MEMGOV_")}
    event.update({key: int(event[key]) for key in ("pid", "bytes") if key in event})
    if "dry_run" in event:
        event["dry_run"] = event["dry_run"] == "1"
    seconds = int(entry.get("_SOURCE_REALTIME_TIMESTAMP", entry["__REALTIME_TIMESTAMP"])) / 1e6
    return {**event, "message": entry["MESSAGE"], "time": seconds, "journal": entry}


class Journal(Events):
    """The journal from now on. One journalctl follows it, since starting one is slow under emulation."""

    def __init__(self, path):
        self.path = path
        self.parsed = []
        self.cursor = json.loads(sh("journalctl", "--lines=1", "--output=json"))["__CURSOR"]
        follow = ["journalctl", "--follow", "--all", "--output=json", f"--after-cursor={self.cursor}"]
        with path.open("w") as output:
            self.follower = subprocess.Popen(follow, stdout=output)

    def entries(self):
        self.parsed += map(json.loads, whole_lines(self.path)[len(self.parsed) :])
        return self.parsed

    def all_events(self):
        return [event_from_journal(entry) for entry in self.entries() if "MEMGOV_ACTION" in entry]

    def messages(self, containing=""):
        """Messages from any source, events or not."""
        return [text for entry in self.entries() if containing in (text := str(entry.get("MESSAGE")))]

    def query(self, *matches):
        """Ask journalctl itself, as an operator would."""
        sh("journalctl", "--sync")
        # With matches, --after-cursor would skip the first of them.
        lines = sh("journalctl", "--all", "--output=json", f"--cursor={self.cursor}", *matches)
        entries = map(json.loads, lines.splitlines())
        return [event_from_journal(entry) for entry in entries if entry["__CURSOR"] != self.cursor]

    def close(self):
        self.follower.kill()
        self.follower.wait()

    def report(self):
        events = map(event_from_journal, self.entries()[-150:])
        return "\n".join(
            f"{e['time']:.3f} {e.get('action', '')} {e.get('reason', '')}: {e['message']}" for e in events
        )


class Daemon:
    """memgov.service and its configuration."""

    UNIT = "memgov.service"

    def policy(self, name, settings):
        """Write a policy, from its text or from {"section.key": value}, and return its path."""
        if isinstance(settings, dict):
            sections = {}
            for key, value in settings.items():
                section, _, short_key = key.partition(".")
                sections.setdefault(section, []).append(f"{short_key} = {value}\n")
            settings = "".join(f"[{section}]\n{''.join(lines)}" for section, lines in sections.items())
        POLICIES.mkdir(parents=True, exist_ok=True)
        path = POLICIES / f"{name}.ini"
        path.write_text(textwrap.dedent(settings))
        return path

    def start(self):
        systemctl("start", self.UNIT)

    def stop(self):
        systemctl("stop", self.UNIT)

    def restart(self):
        systemctl("restart", self.UNIT)

    def reload(self):
        systemctl("reload", self.UNIT)

    @property
    def pid(self):
        return main_pid(self.UNIT)

    def close(self):
        self.stop()
        # This also clears the count of starts, which many short tests would take past its limit.
        systemctl("reset-failed", self.UNIT, check=False)
        shutil.rmtree(HISTORY, ignore_errors=True)
        for path in [*POLICIES.glob("*"), SETTINGS]:
            path.unlink(missing_ok=True)
