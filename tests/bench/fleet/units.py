"""units.py STAND-IN SECONDS: 1,300 real units, some of which leak, under memgov and with oomd looking on."""

import json
import sys
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path

from rig import CGROUPS, cpu_seconds, events, judge, keyed, main_pid, require_guest, say, sh, wait_for, write

FEW, ALL = 130, 1300
WATCH_SECONDS = 26
STATE = Path("/run/fleet")
SLICE = "system.slice/system-proxy.slice"

POLICY = f"""
    [workload]
    budget = 1400M
    [match]
    units = proxy@*.service
    [workers]
    high = 12M
    max = 32M
    [recycle]
    method = restart
    concurrency = 1%
    spacing = 200ms
    busy = command
    busy_command = sh -c ': >{STATE}/$MEMGOV_INSTANCE.asked; test -e {STATE}/$MEMGOV_INSTANCE.busy'
    """

OOMD_PRESSURE = {"cgroup": SLICE, "resource": "memory", "threshold": "40", "duration": "5"}
OOMD_RULESET = {
    "name": "proxies",
    "detectors": [["pressure", {"name": "pressure_above", "args": OOMD_PRESSURE}]],
    "actions": [{"name": "kill_by_memory_size_or_growth", "args": {"cgroup": f"{SLICE}/*", "dry": "true"}}],
}


def set_up(stand_in: Path) -> None:
    STATE.mkdir()
    write(
        "/run/systemd/system/proxy@.service",
        f"""
        [Unit]
        DefaultDependencies=no
        [Service]
        ExecStart={stand_in} %i
        WorkingDirectory={STATE}
        StandardOutput=null
        LogLevelMax=notice
        """,
    )
    for count in FEW, ALL:
        wants = "".join(f"Wants=proxy@{number}.service\n" for number in range(1, count + 1))
        write(f"/run/systemd/system/proxies{count}.target", f"[Unit]\nDefaultDependencies=no\n{wants}")
    write("/etc/memgov/policies.d/proxies.ini", POLICY)
    write("/run/oomd.json", json.dumps({"rulesets": [OOMD_RULESET]}))


def log() -> list[tuple[float, int, str]]:
    path = STATE / "log"
    rows = map(str.split, path.read_text().split("\n")[:-1] if path.exists() else [])
    return sorted((float(seconds), int(number), event) for seconds, number, event in rows)


def bring_up(count: int) -> None:
    sh("systemctl", "start", "--no-block", f"proxies{count}.target")
    path = STATE / "log"
    wait_for(lambda: path.exists() and path.read_text().count(" up\n") >= count, f"{count} units", 900)
    say(f"{count} units are up")


def start(count: int) -> None:
    bring_up(count)
    before = len(events("start"))
    sh("systemctl", "start", "memgov")
    # oomd keeps a descriptor for each cgroup, and the usual limit is 1,024.
    files = "--property=LimitNOFILE=65536"
    sh("systemd-run", "--quiet", "--collect", "--unit=peer", files, "oomd", "--config", "/run/oomd.json")
    wait_for(lambda: len(events("start")) > before, "memgov to find them", 120)
    say(events("start")[-1]["MESSAGE"])
    time.sleep(3)


def measure(title: str, seconds: int) -> dict[str, float]:
    """Both daemons over the same seconds. A share is of one CPU."""
    ours, theirs = main_pid("memgov"), main_pid("peer")
    group = CGROUPS / "system.slice/memgov.service"

    def read() -> tuple[float, ...]:
        with_hooks = keyed(group / "cpu.stat", "usage_usec") / 1e6
        return time.monotonic(), cpu_seconds(ours), with_hooks, cpu_seconds(theirs), cpu_seconds(1)

    before = read()
    time.sleep(seconds)
    spent = (after - first for after, first in zip(read(), before, strict=True))
    elapsed, cpu, with_hooks, peer, systemd = spent
    anonymous, kernel = (
        keyed(f"/proc/{ours}/status", "RssAnon"),
        keyed(group / "memory.stat", "kernel") // 1024,
    )
    say(
        f"{title}: memgov {cpu / elapsed:.2%} CPU ({with_hooks / elapsed:.2%} with hooks),"
        f" {anonymous} KiB anonymous, {kernel} KiB in the kernel; oomd {peer / elapsed:.2%} CPU,"
        f" {keyed(f'/proc/{theirs}/status', 'RssAnon') if theirs else 0} KiB anonymous;"
        f" systemd {systemd / elapsed:.2%} CPU"
    )
    return {"cpu": cpu / elapsed, "peer": peer / elapsed, "kib": anonymous}


def main(stand_in: str, seconds: str) -> None:
    set_up(Path(stand_in).resolve())
    start(FEW)
    few = measure(f"watching {FEW}", WATCH_SECONDS)
    sh("systemctl", "stop", "memgov", "peer")
    start(ALL)
    watching = measure(f"watching {ALL}", WATCH_SECONDS)
    (STATE / "leak").touch()
    leaking = measure(f"restarting among {ALL}", int(seconds))

    rows = log()
    counts = Counter(event for _, _, event in rows)
    restarted = [number for _, number, event in rows if event == "down"]
    changes = [{"up": 1, "down": -1}.get(event, 0) for _, _, event in rows]
    ups = list(accumulate(changes))
    least_up = min(ups[ups.index(ALL) :])
    kib_each = (leaking["kib"] - few["kib"]) / (ALL - FEW)
    group = CGROUPS / SLICE
    peak, limit = ((group / name).read_text().strip() for name in ("memory.peak", "memory.max"))
    say(f"jobs: {counts['done']} done, {counts['put-off']} put off; {len(restarted)} restarts")
    say(f"the slice: memory.peak {peak}, memory.max {limit}")
    say(f"causes: {dict(Counter(event['MEMGOV_REASON'] for event in events('recycle')))}")
    say(f"limits set: {len(list(Path('/run/memgov/limits').iterdir()))}")
    for event in events("warn")[:10] + events("recycle")[-2:] + events("recycled")[-2:]:
        print(event["MESSAGE"])

    print(sh("journalctl", "--lines=5", "--unit=peer"))

    judge(
        {
            f"the leaking units are restarted ({len(set(restarted))} of {ALL // 20})": len(set(restarted))
            > ALL // 40,
            "no OOM kill": keyed("/proc/vmstat", "oom_kill") == 0,
            f"no job interrupted ({counts['interrupted']})": counts["interrupted"] == 0
            and not events("kill"),
            f"at least 99% up at all times ({least_up})": least_up >= 0.99 * ALL,
            "no healthy unit restarted": all(number % 20 == 0 for number in restarted),
            "oomd sees them all, so its cost grows too": watching["peer"] > 3 * few["peer"],
            "watching takes at most a fifth of oomd's CPU": watching["cpu"] <= watching["peer"] / 5,
            "so does restarting": leaking["cpu"] <= leaking["peer"] / 5,
            f"at most 4 KiB for each unit ({kib_each:.1f})": kib_each <= 4,
            f"CPU grows no faster than the units ({watching['cpu'] / few['cpu']:.1f} times)": watching["cpu"]
            <= few["cpu"] * ALL / FEW,
        }
    )


if __name__ == "__main__":
    require_guest("fleet")
    try:
        main(*sys.argv[1:])
    except Exception:
        print(sh("journalctl", "--lines=40", "--unit=memgov", "--unit=peer"))
        raise
