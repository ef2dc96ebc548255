"""cpu.py STAND-IN: the daemon's CPU time for 1,300 real units, with the history off and on in turn."""

import sys
import time
from pathlib import Path

from fleet import units

from rig import events, judge, keyed, main_pid, require_guest, say, sh, wait_for, write

# In this order, a steady drift of the machine's speed cancels out.
TURNS = [False, True, True, False, True, False, False, True]
# The daemon measures this many units every 10.4 s.
TURN_SECONDS = 20.8
POLICY_FILE = "/etc/memgov/policies.d/proxies.ini"


def configure(with_history: bool) -> None:
    write("/etc/memgov/memgov.conf", "" if with_history else "[history]\nsize = off\n")
    sh("systemctl", "reload-or-restart", "memgov")
    time.sleep(3)


def anonymous_kib() -> int:
    return keyed(f"/proc/{main_pid('memgov')}/status", "RssAnon")


def cpu_seconds() -> float:
    """Threads that have ended count too."""
    return keyed("/sys/fs/cgroup/system.slice/memgov.service/cpu.stat", "usage_usec") / 1e6


def govern_one_pool() -> int:
    """Returns the daemon's memory once it has written some history."""
    write(POLICY_FILE, "[match]\npool = pool.service\n")
    pool = ["sh", "-c", "sleep 1d & sleep 1d & wait"]
    sh("systemd-run", "--quiet", "--unit=pool", "--property=Delegate=yes", *pool)
    configure(False)
    before = anonymous_kib()
    configure(True)
    wait_for(lambda: list(Path("/var/lib/memgov/history").glob("*")), "the first write", 120)
    time.sleep(1)
    after = anonymous_kib()
    say(f"one pool: {before} KiB anonymous without the history, {after} KiB with it")
    sh("systemctl", "stop", "memgov", "pool")
    return after


def govern_units() -> None:
    """As in `make fleet`, the units start before the daemon does."""
    sh("systemctl", "start", "--no-block", f"proxies{units.ALL}.target")
    wait_for(lambda: len(units.log()) >= units.ALL, "the units", 900)

    n_starts = len(events("start"))
    write(POLICY_FILE, units.POLICY)
    sh("systemctl", "start", "memgov")
    wait_for(lambda: len(events("start")) > n_starts, "memgov to find them", 120)
    say(events("start")[-1]["MESSAGE"])


def main(stand_in: str) -> None:
    units.set_up(Path(stand_in).resolve())
    small_kib = govern_one_pool()
    govern_units()

    spent = {False: 0.0, True: 0.0}
    for index, with_history in enumerate(TURNS):
        if index == 0 or TURNS[index - 1] != with_history:
            configure(with_history)
        before = cpu_seconds()
        time.sleep(TURN_SECONDS)
        seconds = cpu_seconds() - before
        spent[with_history] += seconds
        state = "on " if with_history else "off"
        say(f"history {state}: {seconds / TURN_SECONDS:.3%} CPU, {anonymous_kib()} KiB")

    print(sh("memgov", "report", "proxies"))
    ratio = spent[True] / spent[False]
    judge(
        {
            f"the history adds at most a tenth to the CPU time ({ratio - 1:+.1%})": ratio <= 1.1,
            f"with one pool, the daemon stays within 512 KiB ({small_kib})": small_kib <= 512,
        }
    )


if __name__ == "__main__":
    require_guest("bench-history-cpu")
    main(*sys.argv[1:])
