"""cpu.py STAND-IN: two daemons watch the same 1,300 real units, one with the history and one without."""

import sys
import time
from pathlib import Path

from fleet import units

from rig import cpu_seconds, events, judge, keyed, main_pid, require_guest, say, sh, wait_for, write

# The daemon measures this many units every 10.4 s.
CYCLE_SECONDS, CYCLES = 10.4, 10
SETTINGS = {"with": "", "without": "[history]\nsize = off\n"}
POLICY = "[match]\nunits = proxy@*.service\n[workers]\nhigh = 12M\n"
OWN_DIRECTORIES = ["/etc/memgov", "/run/memgov", "/var/lib/memgov"]


def anonymous_kib(unit: str) -> int:
    return keyed(f"/proc/{main_pid(unit)}/status", "RssAnon")


def govern_one_pool() -> int:
    """Returns the daemon's memory once it has written some history."""
    write("/etc/memgov/policies.d/proxies.ini", "[match]\npool = pool.service\n")
    pool = ["sh", "-c", "sleep 1d & sleep 1d & wait"]
    sh("systemd-run", "--quiet", "--unit=pool", "--property=Delegate=yes", *pool)
    sh("systemctl", "start", "memgov")
    wait_for(lambda: list(Path("/var/lib/memgov/history").glob("*")), "the first write", 120)
    time.sleep(1)
    kib = anonymous_kib("memgov")
    sh("systemctl", "stop", "memgov", "pool")
    return kib


def daemon_start(name: str) -> None:
    """Each sees directories of its own, under /run/NAME, in the usual places."""
    write(f"/run/{name}/etc/memgov/memgov.conf", SETTINGS[name])
    write(f"/run/{name}/etc/memgov/policies.d/proxies.ini", POLICY)
    for directory in OWN_DIRECTORIES:
        Path(f"/run/{name}{directory}").mkdir(parents=True, exist_ok=True)
    binds = [f"--property=BindPaths=/run/{name}{directory}:{directory}" for directory in OWN_DIRECTORIES]

    n_starts = len(events("start"))
    sh("systemd-run", "--quiet", f"--unit={name}", *binds, "memgov", "daemon")
    wait_for(lambda: len(events("start")) > n_starts, "memgov to find the units", 120)
    say(events("start")[-1]["MESSAGE"])


def compare() -> float:
    """Returns the ratio of their CPU times."""
    for name in SETTINGS:
        daemon_start(name)
    # Whoever reads memory.stat first has the kernel add it up. `status` starts a cycle, so they take turns.
    for name in SETTINGS:
        sh("memgov", "status", "--socket", f"/run/{name}/run/memgov/control")
        time.sleep(CYCLE_SECONDS / 2)

    pids = {name: main_pid(name) for name in SETTINGS}
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    time.sleep(CYCLES * CYCLE_SECONDS)
    spent = {name: cpu_seconds(pid) - before[name] for name, pid in pids.items()}
    for name, seconds in spent.items():
        say(f"{name} the history: {seconds / CYCLES / CYCLE_SECONDS:.3%} CPU, {anonymous_kib(name)} KiB")
    return spent["with"] / spent["without"]


def main(stand_in: str) -> None:
    units.set_up(Path(stand_in).resolve())
    small_kib = govern_one_pool()
    units.bring_up(units.ALL)
    ratio = compare()
    writers = [name for name in SETTINGS if list(Path(f"/run/{name}/var/lib/memgov").glob("history/*"))]
    judge(
        {
            "only the first daemon wrote a history": writers == ["with"],
            f"the history adds at most a tenth to the CPU time ({ratio - 1:+.1%})": ratio <= 1.1,
            f"with one pool, the daemon stays within 512 KiB ({small_kib})": small_kib <= 512,
        }
    )


if __name__ == "__main__":
    require_guest("bench-history-cpu")
    main(*sys.argv[1:])
