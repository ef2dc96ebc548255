"""A pool under memgov.service whose leaking workers are recycled several times a second."""

import os
from pathlib import Path

from .paths import POOL
from .process import alive, cgroup_values
from .systemd import unit_cgroup
from .wait import wait_for

LEAKER = "rate=40M grow=1G"
QUIET_WORKERS = 2


class Churn:
    """Follows the trace as it grows, which would soon be too long to read again and again."""

    def __init__(self, daemon, units, trace, n_leakers, settings):
        self.size = QUIET_WORKERS + n_leakers
        self.unit = units.start(
            POOL, "--replacement", LEAKER, *["hold"] * QUIET_WORKERS, *[LEAKER] * n_leakers, Delegate="yes"
        )
        self.quiet = trace.workers(QUIET_WORKERS)
        self.group = unit_cgroup(self.unit)
        self.trace = trace.path.open()
        self.unfinished = ""
        self.workers = set()
        self.n_recycles = 0
        self.wrongly_signalled = []
        self.killed = []
        self.overlooked = []
        policy = {
            "match.pool": self.unit,
            "workload.budget": "1500M",
            "workers.high": "5M",
            "workers.sustain": "0",
            "recycle.method": "signal",
            "recycle.concurrency": n_leakers,
        }
        daemon.policy("churn", {**policy, **settings})

    def catch_up(self):
        *lines, self.unfinished = (self.unfinished + self.trace.read()).split("\n")
        for line in lines:
            _, pid, event, value = line.split()
            if event == "fork":
                self.workers.add(int(value))
            elif event.startswith("reap"):
                self.workers.discard(int(value))
                self.killed += [int(value)] if event == "reap-killed" else []
            elif event == "grown":
                self.overlooked.append(int(pid))
            elif event == "signal":
                self.n_recycles += 1
                self.wrongly_signalled += [int(pid)] if int(pid) in self.quiet else []

    def leakers(self):
        self.catch_up()
        return sorted(self.workers - set(self.quiet))

    def wait_recycles(self, count, seconds=45):
        __tracebackhide__ = True
        self.catch_up()
        wanted = self.n_recycles + count
        wait_for(lambda: self.catch_up() or self.n_recycles >= wanted, f"{count} more recycles", seconds)

    def check_rules(self):
        """A leaker that is frozen, held or no longer governed would stay; so each must be replaced."""
        __tracebackhide__ = True
        present = set(wait_for(self.leakers))
        wait_for(
            lambda: not present & set(self.leakers()) and len(self.workers) == self.size,
            f"workers {present} to be recycled and replaced",
        )
        assert not self.wrongly_signalled
        assert not self.killed
        assert not self.overlooked, "a leaker was left to grow to its end"
        assert all(map(alive, self.quiet))

    def slots(self):
        return [
            path for path in cgroup_values(self.group, "cgroup.freeze") if path.name.startswith("worker-")
        ]


def footprint(pid):
    """Anonymous KiB and open descriptors."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]), len(os.listdir(f"/proc/{pid}/fd"))
