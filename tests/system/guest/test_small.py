"""Each remedy on a machine with 128 MiB, of which systemd and pytest leave about 25."""

from pathlib import Path

import pytest

from harness import HOG, POOL, alive, keyed_file, memgov
from harness.jobs import makefile, most_at_once, steadily
from harness.policies import BY_SIGNAL
from harness.pools import policy_for
from harness.systemd import unit_cgroup

pytestmark = pytest.mark.boot("mem=128M")

LEAKER = "rate=6M grow=1G"
SMALL = "grow=1M hold"


@pytest.fixture(autouse=True)
def the_kernel_kills_nothing():
    before = keyed_file(Path("/proc/vmstat"))["oom_kill"]
    yield
    assert keyed_file(Path("/proc/vmstat"))["oom_kill"] == before


def test_the_daemon_keeps_a_pool_in_16_mib(daemon, units, journal, trace, work):
    leaker = f"await={work}/go {LEAKER}"
    unit = units.start(POOL, SMALL, SMALL, leaker, Delegate="yes")
    daemon.policy("shop", policy_for(unit, BY_SIGNAL, "16M"))
    daemon.start()
    journal.wait_event("start")
    (work / "go").touch()

    journal.wait_events("recycled", 3)
    assert all(map(alive, trace.workers(2)))
    assert not trace.killed()
    assert int((unit_cgroup(unit) / "memgov/memory.peak").read_text()) <= 16 << 20


def test_run_recycles_a_leak_before_the_machine_is_full(run, trace):
    governor = run(POOL, "--replacement", SMALL, LEAKER, SMALL, budget="16M", settings=BY_SIGNAL)
    leaker, sibling = trace.workers(2)

    assert governor.wait_event("recycled")["pid"] == leaker
    assert trace.pids("exit") == [leaker]
    assert alive(sibling)


def test_a_build_of_four_times_its_budget_succeeds(run, trace, work):
    build = makefile(work, [f"{steadily(9, 12)} mark=full sleep=0.3"] * 10)
    r = run("make", "-f", build, budget="24M", options=["--policy", "make"], settings={"throttle.max": 4})

    assert r.wait() == 0
    assert len(trace.entries("exit")) == 10
    assert most_at_once(trace, "full") <= 2


def test_with_zram_more_fits_than_the_machine_has(trace, work):
    worker = f"{HOG} rate=8M grow=10M mark=ready$i await={work}/end"
    wait = "until grep -q ready$i $HOG_TRACE; do sleep 0.2; done"
    script = f"for i in $(seq 10); do {worker} & {wait}; done; touch {work}/end; wait"
    options = ["--budget", "24M", "--swap", "zram", "--set", "workload.swap_size=128M", "--strict"]

    assert memgov("run", *options, "--", "sh", "-c", script).returncode == 0
    assert len(trace.entries("exit")) == 10
