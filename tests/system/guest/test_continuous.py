"""reclaim.continuous, far from any budget."""

from pathlib import Path

import pytest

from harness import HOG, MIB, POOL, cgroup_of, sh, wait_for
from harness.systemd import SETTINGS, unit_cgroup
from harness.verbs import ask, samples, say

ON = {"reclaim.continuous": "yes"}
ZRAM = Path("/sys/block/zram0")


@pytest.fixture
def zram(guest):
    sh("modprobe", "zram")
    (ZRAM / "disksize").write_text("256M")
    sh("mkswap", "/dev/zram0")
    sh("swapon", "/dev/zram0")
    yield
    sh("swapoff", "/dev/zram0")
    wait_for(lambda: sh("sh", "-c", f"echo 1 >{ZRAM}/reset && echo done", check=False))


@pytest.fixture
def zswap(swap_file):
    enabled = Path("/sys/module/zswap/parameters/enabled")
    if not enabled.exists():
        pytest.skip("this kernel has no zswap; see scripts/guest --kernel generic")
    before = enabled.read_text()
    enabled.write_text("Y")
    sh("swapon", swap_file)
    yield
    enabled.write_text(before)


def amount(cgroup, name):
    return int((cgroup / name).read_text())


def workloads():
    return {workload["name"]: workload for workload in ask("status", "-n", 0)["workloads"]}


def test_a_busy_command_loses_cold_memory_to_zram(zram, run, trace, work):
    r = run(HOG, f"grow=64M spin={work}/never", budget="400M", settings=ON)
    trace.wait("grown")
    top = cgroup_of(trace.entries("grown")[0].pid).parent
    wait_for(lambda: amount(top, "memory.swap.current") > 0)
    assert r.wait_event("reclaim", reason="cold")["amount"] > 0
    r.stop()


@pytest.mark.slow
def test_busy_units_and_pools_go_to_zram_and_the_saving_is_shown(zram, daemon, units, journal, trace, work):
    metrics = Path("/run/memgov/continuous.prom")
    SETTINGS.write_text(f"[metrics]\nfile = {metrics}\ninterval = 1s\n")
    single = units.start(HOG, f"grow=64M spin={work}/never")
    pool = units.start(POOL, "grow=64M hold", Delegate="yes")
    other = units.start(HOG, "grow=8M hold")
    trace.wait("grown", 3)
    daemon.policy("single", {"match.units": single, **ON})
    daemon.policy("pool", {"match.pool": pool, **ON})
    daemon.policy("other", {"match.units": other})
    daemon.start()

    # The pool's memory was charged before memgov came, and so to none of its workers' cgroups.
    groups = {"single": unit_cgroup(single), "pool": unit_cgroup(pool)}
    for name in groups:
        wait_for(lambda name=name: samples(metrics).get(f'memgov_saved_bytes{{workload="{name}"}}', 0) > MIB)
    shown = workloads()
    for name, group in groups.items():
        workload = shown[name]
        assert MIB / 2 < workload["swapped"] <= amount(group, "memory.swap.current") + MIB
        assert workload["swap_compressed"] > 0
        assert (
            workload["saved"] == workload["swapped"] + workload["cache_dropped"] - workload["swap_compressed"]
        )
        assert (workload["state"], workload["swap_written_today"]) == ("ok", 0)
        journal.wait_event("reclaim", reason="cold", workload=name)
    assert "compressed" in say("status", "single")
    assert (shown["other"]["saved"], amount(unit_cgroup(other), "memory.swap.current")) == (None, 0)


@pytest.mark.slow
def test_writes_to_a_disk_stop_at_the_daily_limit_until_a_reload_raises_it(daemon, units, journal, swap_file):
    sh("swapon", swap_file)
    unit = units.start(HOG, "grow=64M hold")
    group = unit_cgroup(unit)
    daemon.policy("shop", {"match.units": unit, "reclaim.daily_writes": "2M", **ON})
    daemon.start()
    assert "daily_writes" in journal.wait_event("warn", reason="no-reclaim")["message"]
    # The kernel moves a huge page as one.
    assert MIB < amount(group, "memory.swap.current") <= 5 * MIB

    daemon.policy("shop", {"match.units": unit, **ON})
    daemon.reload()
    wait_for(lambda: amount(group, "memory.swap.current") > 6 * MIB)
    assert workloads()["shop"]["problems"] == []

    daemon.policy("shop", {"match.units": unit})
    daemon.reload()
    assert workloads()["shop"]["saved"] is None


@pytest.mark.slow
def test_what_zswap_takes_is_no_saving_and_no_write(zswap, daemon, units):
    unit = units.start(HOG, "grow=64M hold")
    daemon.policy("shop", {"match.units": unit, "reclaim.daily_writes": "2M", **ON})
    daemon.start()
    wait_for(lambda: amount(unit_cgroup(unit), "memory.swap.current") > 8 * MIB)
    shop = workloads()["shop"]
    assert 0 < shop["swap_compressed"] <= amount(unit_cgroup(unit), "memory.zswap.current")
    assert shop["swap_written_today"] < MIB < shop["saved"]


@pytest.mark.slow
def test_a_unit_that_reads_its_memory_back_is_left_alone_while_another_goes_on(
    zram, daemon, units, trace, work
):
    waker = units.start(HOG, f"grow=64M await={work}/go rewrite mark=awake hold")
    sleeper = units.start(HOG, "grow=64M hold")
    daemon.policy("shop", {"match.units": f"{waker} {sleeper}", **ON})
    daemon.start()

    def swapped(unit):
        return amount(unit_cgroup(unit), "memory.swap.current")

    def sleeper_loses(size):
        before = swapped(sleeper)
        wait_for(lambda: swapped(sleeper) >= before + size)

    wait_for(lambda: swapped(waker) > 8 * MIB)
    (work / "go").touch()
    trace.wait("awake")
    # A request may be under way.
    sleeper_loses(2 * MIB)
    awake = swapped(waker)
    sleeper_loses(4 * MIB)
    assert swapped(waker) <= awake < 4 * MIB


@pytest.mark.slow
def test_without_swap_it_drops_cold_cache(run, trace, work):
    r = run(HOG, f"file={work}/data write=48M hold", budget="400M", settings=ON)
    trace.wait("written")
    top = cgroup_of(trace.entries("written")[0].pid).parent
    wait_for(lambda: amount(top, "memory.current") < 44 * MIB)
    r.wait_event("reclaim", reason="cold")
    r.stop()


@pytest.mark.slow
def test_a_protected_worker_keeps_its_memory(zram, run, trace, work):
    steps = f"await={work}/go grow=48M hold"
    r = run(
        POOL, f"name=precious {steps}", steps, budget="400M", settings={"workers.protect": "precious", **ON}
    )
    protected, other = trace.workers(2)
    wait_for(lambda: len({cgroup_of(pid) for pid in (protected, other, trace.master())}) == 3)
    (work / "go").touch()
    wait_for(lambda: amount(cgroup_of(other), "memory.swap.current") > 4 * MIB)
    assert amount(cgroup_of(protected), "memory.swap.current") == 0
    r.stop()
