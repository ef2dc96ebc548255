"""What the two fleet runs share. They change the machine for good, so they run only in the guest."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

if not os.environ.get("MEMGOV_GUEST"):
    sys.exit("run this through make: see docs/fleets.md")

START = time.monotonic()


def say(text):
    print(f"{time.monotonic() - START:4.0f} s  {text}", flush=True)


def sh(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text))


def wait_for(condition, what, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(1)


def figure(path, key):
    """From a file of "KEY VALUE" or "KEY: VALUE kB" lines."""
    rows = (line.split() for line in Path(path).read_text().splitlines())
    return next(int(row[1]) for row in rows if row[0].rstrip(":") == key)


def main_pid(unit):
    return int(sh("systemctl", "show", "--value", "--property=MainPID", unit))


def events(action):
    return [
        json.loads(line) for line in sh("journalctl", "-o", "json", f"MEMGOV_ACTION={action}").splitlines()
    ]


def judge(checks):
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    sys.exit(not all(checks.values()))
