"""Today's daemon takes over from that of release 920d907, and offers every name that it offered."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import BUILD, HOG, MEMGOV, MIB, alive, cgroup_of, holds_for, memgov, sh, wait_for
from harness.policies import ABOVE_32M, HEAVY, QUIET, QUIET_SECONDS
from harness.pools import policy_for, start_pool, wait_until_placed
from harness.process import CGROUP_ROOT
from harness.release import DATA, lost_keys, stored
from harness.systemd import SETTINGS, main_pid, unit_cgroup
from harness.verbs import ask, say

OLD_MEMGOV = BUILD / "release-920d907/memgov"
RUNTIME = Path("/run/memgov")
# The stored files name these.
POOL_UNIT, CACHE_UNIT, CACHE_SLICE = "shop.service", "cache@a.service", "cache.slice"
BUDGETS = {"shop": 200 * MIB, "cache": 120 * MIB, "loose": 90 * MIB}


class Workloads:
    """One of each kind of match. When the gate opens, a worker of the pool and the unit pass their limits."""

    def __init__(self, daemon, units, trace, outsider, work):
        self.trace = trace
        self.gate, self.hook_output, self.metrics = work / "gate", work / "hook", work / "memgov.prom"
        late = f"await={self.gate} {HEAVY}"

        start_pool(units, late, QUIET, name=POOL_UNIT)
        self.leaker, self.quiet = trace.workers(2)
        hook = {"recycle.before_command": f"sh -c 'env >{self.hook_output}'"}
        daemon.policy("shop", policy_for(POOL_UNIT, {**ABOVE_32M, "workers.max": "100M", **hook}))

        units.start(HOG, late, name=CACHE_UNIT, Slice=CACHE_SLICE, DefaultDependencies="no")
        self.cache = main_pid(CACHE_UNIT)
        limits = {"workload.budget": "120M", "workers.high": "32M", "workers.max": "80M"}
        daemon.policy("cache", {"match.units": "cache@*.service", "recycle.method": "restart", **limits})

        outsider("systemd-run", "--quiet", "--scope", "sh", "-c", f"{HOG} mark=loose {QUIET} & wait")
        self.loose = trace.wait("loose")[0].pid
        daemon.policy("loose", {"match.command": f"{HOG} mark=loose *", "workload.budget": "90M"})

        SETTINGS.write_text(f"[metrics]\nfile = {self.metrics}\ninterval = 200ms\n")
        self.pids = {trace.master(), self.leaker, self.quiet, self.cache, self.loose}

    def wait_until_limited(self):
        wait_for(lambda: self.budgets() == BUDGETS, "each budget as a hard limit")
        wait_until_placed(self.trace, [self.leaker, self.quiet])

    def budgets(self):
        workers = {"shop": self.quiet, "cache": self.cache, "loose": self.loose}
        return {name: hard_limit(cgroup_of(pid).parent) for name, pid in workers.items()}


def hard_limit(group):
    """The tightest memory.max of a group and those above it, or None."""
    files = [above / "memory.max" for above in (group, *group.parents) if above.is_relative_to(CGROUP_ROOT)]
    try:
        values = [file.read_text().strip() for file in files if file.exists()]
    except OSError:
        return None
    return min((int(value) for value in values if value != "max"), default=None)


@pytest.fixture
def workloads(daemon, units, trace, outsider, work):
    yield Workloads(daemon, units, trace, outsider, work)
    daemon.stop()
    memgov("release", "--all")
    (RUNTIME / "paused/cache").unlink(missing_ok=True)


def install(program):
    """As a package does it: a running daemon keeps the file that it was started from."""
    Path(shutil.copy(program, f"{MEMGOV}.new")).replace(MEMGOV)


@pytest.fixture
def upgrade(guest, work):
    """Installs the release's program. Calling the result puts today's back."""
    if not OLD_MEMGOV.exists():
        pytest.skip("release 920d907 cannot be built: this checkout's git history lacks that commit")
    today = shutil.copy(MEMGOV, work / "today")
    install(OLD_MEMGOV)
    yield lambda: install(today)
    install(today)


def governed(status):
    return {worker["pid"] for workload in status["workloads"] for worker in workload["workers"]}


def paused(status):
    return [workload["name"] for workload in status["workloads"] if workload["paused"]]


def ask_old(*arguments):
    return json.loads(sh(OLD_MEMGOV, *arguments, "--json"))


def program_of(pid):
    return Path(f"/proc/{pid}/exe").read_bytes()


@pytest.mark.parametrize("end", ["restarted", "killed"])
def test_an_upgrade_keeps_the_workers(upgrade, workloads, daemon, journal, trace, end):
    daemon.start()
    workloads.wait_until_limited()
    upgrade()
    assert program_of(daemon.pid) == OLD_MEMGOV.read_bytes()

    # Today's commands, and the old daemon.
    say("pause", "cache")
    wait_for(lambda: governed(ask("status")) == workloads.pids)
    assert paused(ask("status")) == ["cache"]

    journal.wait_events("start", 3, reason="adopted")
    if end == "killed":
        os.kill(daemon.pid, signal.SIGKILL)
    else:
        daemon.restart()
    journal.wait_events("start", 6, reason="adopted")
    assert program_of(daemon.pid) == Path(MEMGOV).read_bytes() != OLD_MEMGOV.read_bytes()

    # The old commands, and today's daemon.
    wait_for(lambda: governed(ask_old("status")) == workloads.pids)
    assert paused(ask_old("status")) == ["cache"]
    wait_for(lambda: all(workloads.budgets()[name] == BUDGETS[name] for name in ("shop", "loose")))
    wait_until_placed(trace, [workloads.leaker, workloads.quiet])
    assert not trace.entries("signal")

    workloads.gate.touch()
    assert journal.wait_event("recycled")["pid"] == workloads.leaker
    trace.wait("grown", pid=workloads.cache)
    holds_for(lambda: trace.pids("signal") == [workloads.leaker], QUIET_SECONDS)
    assert all(map(alive, workloads.pids - {workloads.leaker}))
    assert ask_old("resume", "cache")["results"][0]["changed"]
    trace.wait("signal", pid=workloads.cache)
    # While a workload is paused, a daemon sets no new hard limit on it.
    wait_for(lambda: hard_limit(CGROUP_ROOT / CACHE_SLICE) == BUDGETS["cache"])


def test_the_stored_marks_are_understood(workloads, daemon, outsider):
    """Today's daemon sets the limits and is killed. Then only the release's marks tell what it left."""
    killed = outsider(MEMGOV, "daemon")
    workloads.wait_until_limited()
    killed.kill()
    killed.wait()
    for directory in filter(Path.is_dir, RUNTIME.iterdir()):
        shutil.rmtree(directory)
    shutil.copytree(DATA / "run", RUNTIME, dirs_exist_ok=True)

    say("release", "--all")
    assert cgroup_of(workloads.quiet) == unit_cgroup(POOL_UNIT)
    assert workloads.budgets() == dict.fromkeys(BUDGETS)

    daemon.start()
    wait_for(lambda: paused(ask("status")) == ["cache"])


def outputs_after_a_recycle(workloads, daemon, journal):
    """What daemon.json holds for the release."""
    daemon.start()
    workloads.wait_until_limited()
    say("pause", "cache")
    workloads.gate.touch()
    journal.wait_event("recycled")
    wait_for(lambda: 'action="recycled"} 1' in workloads.metrics.read_text())
    # The paused unit's worker has more keys once it is due.
    wait_for(lambda: ask("status", "cache")["workloads"][0]["n_due"] == 1)

    fields = re.compile("MEMGOV_|MESSAGE|PRIORITY|SYSLOG_IDENTIFIER")
    entries = [event["journal"] for event in journal.events()]
    return {
        "status": ask("status"),
        "top": ask("top"),
        "why": ask("why", workloads.quiet),
        "why shop": ask("why", "shop"),
        "check": ask("check", "--matches"),
        "doctor": json.loads(memgov("doctor", "--json").stdout),
        "journal": [{key: entry[key] for key in entry if fields.match(key)} for entry in entries],
        "hook": sorted(re.findall(r"^MEMGOV_\w+", workloads.hook_output.read_text(), re.MULTILINE)),
        "metrics": workloads.metrics.read_text().splitlines(),
    }


def kinds_of(entries):
    keys = "MEMGOV_ACTION", "MEMGOV_REASON", "MESSAGE_ID", "PRIORITY", "SYSLOG_IDENTIFIER"
    return {tuple(entry[key] for key in keys) for entry in entries}


def series_of(lines):
    """Each metric's type, and each sample's name and labels."""
    samples = {re.sub('version=".*"', "version", line.split()[0]) for line in lines if line[0] != "#"}
    # Only a worker that grows has one.
    samples = {sample for sample in samples if "worker_time_left" not in sample}
    return samples | {line for line in lines if line.startswith("# TYPE")}


def test_the_daemon_offers_the_same_names(workloads, daemon, journal):
    new, old = outputs_after_a_recycle(workloads, daemon, journal), stored("daemon.json")
    assert not lost_keys(new, old)
    assert kinds_of(old["journal"]) <= kinds_of(new["journal"])
    assert set(old["hook"]) <= set(new["hook"])
    assert series_of(old["metrics"]) <= series_of(new["metrics"])
    topics = [{finding["topic"] for finding in side["doctor"]["findings"]} for side in (old, new)]
    assert topics[0] <= topics[1]


def test_the_catalog_has_each_message_id(guest):
    catalog = Path("/usr/local/lib/systemd/catalog/memgov.catalog").read_text()
    assert set(stored("codes.json")["actions"].values()) <= set(
        re.findall(r"^-- (\w+)", catalog, re.MULTILINE)
    )


@pytest.mark.parametrize("verb", ["daemon", "release"])
def test_the_verbs_for_root_give_the_same_statuses(guest, verb):
    assert [memgov(verb, flag).returncode for flag in ("--help", "-h", "--no-such-flag")] == [0, 0, 2]
