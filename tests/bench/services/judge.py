"""Checks that memgov named each leaking service of drive.py, and no sound one.

usage: judge.py DIRECTORY
"""

import json
import sys
from pathlib import Path


def main(directory: Path) -> int:
    events = [json.loads(line) for line in (directory / "events.jsonl").read_text().splitlines()]
    verdicts = {event["pid"]: event for event in events if event["action"] == "leak"}
    services = {path.stem: int(path.read_text()) for path in sorted(directory.glob("*.pid"))}

    for name, pid in services.items():
        if verdict := verdicts.get(pid):
            print(f"{name}: after {(verdict['time'] - events[0]['time']) / 60:.0f} min: {verdict['message']}")
        else:
            print(f"{name}: no verdict")

    leaking = {pid for name, pid in services.items() if name.endswith("-leak")}
    return 0 if leaking and set(verdicts) == leaking else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
