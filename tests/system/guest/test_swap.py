"""Paging out idle workers, and the swap that `run` sets up."""

import ctypes
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import AS_USER, HOG, MIB, POOL, alive, cgroup_of, cgroup_values, holds_for, memgov, sh, wait_for
from harness.policies import QUIET_SECONDS
from harness.systemd import unit_cgroup

KINDS = ["zram", pytest.param("file", marks=pytest.mark.slow)]


def swaps():
    return [line.split()[0] for line in Path("/proc/swaps").read_text().splitlines()[1:]]


def swapped(pid):
    return int((cgroup_of(pid) / "memory.swap.current").read_text())


def zram_bytes(device):
    return int(Path("/sys/block", Path(device).name, "mm_stat").read_text().split()[2])


@pytest.fixture(autouse=True)
def no_swap_is_left(guest):
    yield
    left = swaps()
    sh("swapoff", "--all")
    assert left == []


def plan(work, n_providers):
    """Like Terraform: providers start one by one, and all stay until the end."""
    (work / "terraform-provider-hog").symlink_to(HOG)
    provider = f"{work}/terraform-provider-hog rate=16M grow=24M mark=ready$i await={work}/end"
    wait = "until grep -q ready$i $HOG_TRACE; do sleep 0.2; done"
    return ["sh", "-c", f"for i in $(seq {n_providers}); do {provider} & {wait}; done; wait"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_plan_larger_than_its_budget_fits(run, trace, work, kind):
    r = run(*plan(work, 5), budget="96M", options=["--policy", "terraform", "--swap", kind, "--strict"])
    trace.wait("ready5")
    first = trace.entries("ready1")[0].pid
    assert r.wait_event("reclaim", pid=first)["amount"] > 4 * MIB
    assert swapped(first) > 4 * MIB
    (area,) = swaps()

    (work / "end").touch()
    assert r.wait() == 0
    assert r.events("finish")[0]["bytes"] == pytest.approx(5 * 24 * MIB, rel=0.05)
    assert not any(r.events(action) for action in ("throttle", "freeze", "recycle", "kill", "oom"))
    assert not Path(area).exists()


def test_zram_counts_against_the_budget(run, work):
    script = (
        "import os, sys; page = os.urandom(1024) + bytes(3072); held = [page * 256 for _ in range(100)]; "
        f"open('{work}/pid.new', 'w').write(str(os.getpid())); os.rename('{work}/pid.new', '{work}/pid'); "
        "__import__('signal').pause()"
    )
    r = run(sys.executable, "-c", script, budget="80M", options=["--swap", "zram"])
    wait_for((work / "pid").exists)
    top = cgroup_of(int((work / "pid").read_text())).parent
    (device,) = swaps()

    assert zram_bytes(device) > 8 * MIB
    wait_for(lambda: int((top / "memory.max").read_text()) + zram_bytes(device) <= 80 * MIB)
    assert int((top / "memory.current").read_text()) + zram_bytes(device) <= 80 * MIB
    r.stop()


def test_go_is_told_of_half_the_budget_with_zram():
    options = ["--budget", "200M", "--swap", "zram", "--set", "workload.go_memory_limit=50%"]
    assert memgov("run", *options, "--", "printenv", "GOMEMLIMIT").stdout == f"{50 * MIB}\n"


@pytest.mark.slow
def test_data_that_does_not_compress_ends_in_an_explained_kill(run):
    script = "import os; page = os.urandom(4096); held = [page * 256 for _ in range(400)]"
    r = run(sys.executable, "-c", script, budget="64M", options=["--swap", "zram"])
    assert r.wait() == 137
    assert "ran out of memory" in r.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_after_a_crash_swap_lasts_as_long_as_the_command(run, trace, work, kind):
    r = run(HOG, f"grow=60M await={work}/end", budget="40M", options=["--swap", kind])
    trace.wait("grown")
    command = trace.entries("grown")[0].pid
    (area,) = swaps()

    r.stop(signal.SIGKILL)
    holds_for(lambda: swaps() == [area] and alive(command), 1)
    (work / "end").touch()
    wait_for(lambda: not Path(area).exists())
    assert trace.entries("exit", command)


@pytest.mark.parametrize("kind", ["file", pytest.param("zram", marks=pytest.mark.slow)])
def test_the_next_run_removes_what_a_killed_guardian_left(units, trace, swap_file, kind):
    unit = units.start("memgov", "run", "--budget", "40M", "--swap", kind, "--", HOG, "hold", Delegate="yes")
    trace.wait("start")
    (area,) = swaps()
    sh("swapon", swap_file)

    assert memgov("run", "--budget", "40M", "--swap", kind, "--", "true").returncode == 0
    assert area in swaps(), "it is in use"

    group = unit_cgroup(unit)
    (group / "cgroup.kill").write_text("1")
    wait_for(lambda: not group.exists())
    assert area in swaps()
    assert memgov("run", "--budget", "40M", "--swap", kind, "--", "true").returncode == 0
    assert swaps() == [str(swap_file)]


@pytest.mark.parametrize(
    ("prefix", "options", "words"),
    [
        (AS_USER, [], "only root"),
        ([], ["--set", "workload.swap_directory=/dev/shm"], "cannot hold swap"),
        ([], ["--set", "workload.swap_directory=/missing"], "/missing: No such file"),
    ],
)
def test_swap_that_cannot_be_had_stops_the_run(prefix, options, words):
    done = memgov("run", "--budget", "8M", "--swap", "file", *options, "--", "echo", "ran", prefix=prefix)
    assert (done.returncode, done.stdout) == (125, "")
    assert words in done.stderr
    assert not list(Path("/dev/shm").glob("memgov-swap-*"))


def refusal_of(kind, prefix=()):
    devices = set(Path("/sys/block").glob("zram*"))
    done = memgov("run", "--budget", "8M", "--swap", kind, "--", "echo", "ran", prefix=prefix)
    assert (done.returncode, done.stdout) == (125, "")
    assert set(Path("/sys/block").glob("zram*")) == devices
    return done.stderr


def test_a_read_only_sys_gets_no_zram_device():
    sh("modprobe", "zram")
    read_only = ["unshare", "--mount", "sh", "-c", 'mount -o remount,bind,ro /sys && exec "$@"', "-"]
    assert "/sys is read-only" in refusal_of("zram", read_only)


def test_too_many_swap_areas_are_told_from_too_little_privilege(work):
    assert "CAP_SYS_ADMIN" in refusal_of("file", ["setpriv", "--bounding-set=-sys_admin"])

    model = work / "model"
    model.write_bytes(bytes(MIB // 4))
    sh("mkswap", model)
    libc = ctypes.CDLL(None)
    areas = [work / f"area{number}" for number in range(33)]
    try:
        for area in areas:
            area.write_bytes(model.read_bytes())
            libc.swapon(os.fsencode(area), 0)
        assert "no more swap areas" in refusal_of("file")
    finally:
        for area in areas:
            libc.swapoff(os.fsencode(area))


def test_the_daemon_notices_swap_come_and_go(daemon, units, journal, trace, work, swap_file):
    steps = f"await={work}/go grow=45M"
    unit = units.start(POOL, f"{steps} hold", f"{steps} spin={work}/never", Delegate="yes")
    idle, busy = trace.workers(2)
    daemon.policy("shop", {"match.pool": unit, "workload.budget": "100M"})
    daemon.start()
    wait_for(lambda: cgroup_of(idle) != cgroup_of(busy) != cgroup_of(trace.master()) != cgroup_of(idle))
    (work / "go").touch()
    trace.wait("grown", 2)
    holds_for(lambda: not journal.events("reclaim"), QUIET_SECONDS)

    sh("swapon", swap_file)
    assert "available" in journal.wait_event("warn", reason="swap-changed")["message"]
    assert journal.wait_event("reclaim")["pid"] == idle
    assert swapped(idle) > 4 * MIB
    assert swapped(busy) < MIB

    sh("swapoff", swap_file)
    assert "gone" in journal.wait_events("warn", 2, reason="swap-changed")[1]["message"]
    wait_for(lambda: set(cgroup_values(cgroup_of(idle).parent, "memory.low").values()) == {"0"})


@pytest.mark.slow
def test_the_kernel_is_steered_away_from_the_leader_and_a_busy_worker(run, trace, work):
    # With swap that is too small for a page-out, and that never fills, the shortage lasts.
    settings = {"workload.swap": "file", "workload.swap_size": "3M"}
    steps = f"await={work}/go grow=46M"
    r = run(POOL, f"{steps} hold", f"{steps} spin={work}/never", budget="100M", settings=settings)
    idle, busy = trace.workers(2)
    (cgroup_of(trace.master()).parent / "memory.swap.max").write_text("0")
    (work / "go").touch()

    def lows():
        return [(cgroup_of(pid) / "memory.low").read_text().strip() for pid in (trace.master(), busy, idle)]

    wait_for(lambda: lows() == ["max", "max", "0"], "the leader and the busy worker to be favoured", 20)
    # Their parent passes on enough for these two, and no surplus for the idle one.
    wait_for(lambda: 40 * MIB < int((cgroup_of(busy).parent / "memory.low").read_text()) < 60 * MIB)
    r.stop()


@pytest.mark.parametrize("ending", ["start", pytest.param("crash", marks=pytest.mark.slow)])
def test_a_worker_that_wakes_gives_way_to_one_that_starts(run, trace, work, ending):
    settings = {"workload.swap": "file", "workload.swap_size": "3M", "reclaim.start_deadline": "10min"}
    settings["recycle.method"] = "none"
    sleeper = f"await={work}/go grow=46M await={work}/wake mark=woke spin={work}/never"
    starter = f"spin={work}/go grow=46M spin={work}/started hold"
    r = run(POOL, sleeper, starter, budget="100M", settings=settings)
    pids = [*trace.workers(2), trace.master()]
    top = cgroup_of(trace.master()).parent
    (top / "memory.swap.max").write_text("0")
    (work / "go").touch()

    def values(name):
        groups = cgroup_values(top, name)
        return [groups.get(cgroup_of(pid)) for pid in pids]

    def starter_is_first():
        return values("memory.low") == ["0", "max", "max"] and values("cpu.weight") == ["100", "1000", "1000"]

    wait_for(starter_is_first)
    (work / "wake").touch()
    trace.wait("woke")
    holds_for(starter_is_first, 2)

    if ending == "start":
        (work / "started").touch()
        wait_for(lambda: values("cpu.weight") == ["100"] * 3)
        r.stop()
    else:
        r.stop(signal.SIGKILL)
        wait_for(lambda: values("memory.low") == ["0"] * 3 and values("cpu.weight") == [None] * 3)
        (top / "cgroup.kill").write_text("1")
        wait_for(lambda: not swaps())


@pytest.mark.slow
def test_the_daemon_leaves_no_cpu_controller_behind(daemon, units, trace, work, swap_file):
    sleeper, starter = f"await={work}/go grow=46M hold", f"spin={work}/go grow=46M spin={work}/never"
    unit = units.start(POOL, sleeper, starter, Delegate="yes")
    pids = [*trace.workers(2), trace.master()]
    settings = {"workload.budget": "100M", "reclaim.start_deadline": "10min", "recycle.method": "none"}
    daemon.policy("shop", {"match.pool": unit, **settings})
    sh("swapon", swap_file)
    daemon.start()
    wait_for(lambda: len(set(map(cgroup_of, pids))) == 3)
    (cgroup_of(pids[0]) / "memory.swap.max").write_text("0")
    (work / "go").touch()
    wait_for(lambda: cgroup_values(unit_cgroup(unit), "cpu.weight").get(cgroup_of(pids[1])) == "1000")

    daemon.stop()
    assert set(map(cgroup_of, pids)) == {unit_cgroup(unit)}
    assert (unit_cgroup(unit) / "cgroup.subtree_control").read_text().strip() == ""
