"""Where `memgov run` puts its workers, and what it leaves behind."""

import os
import signal

import pytest

from harness import AS_USER, MIB, POOL, alive, cgroup_of, cgroup_values, memgov, memgov_command, wait_for
from harness.policies import ABOVE_32M, QUIET
from harness.process import CGROUP_ROOT
from harness.records import EventFile
from harness.systemd import unit_cgroup

# Runs a command where neither systemd nor D-Bus can be found.
WITHOUT_SYSTEMD = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "-"]


def limit_over(pid, name):
    """The tightest limit of this kind on a process, and the group that has it."""
    groups = [group for group in (cgroup_of(pid) / name).parents if (group / name).exists()]
    limits = [(int(text), group) for group in groups if (text := (group / name).read_text().strip()) != "max"]
    return min(limits, default=(None, None))


def pool_command(work):
    return [POOL, "--replacement", QUIET, f"await={work}/go grow=48M hold", QUIET]


def assert_enforced(events, trace, work):
    """Return the group that holds the budget."""
    heavy, quiet = trace.workers(2)
    master = trace.master()
    wait_for(lambda: len({cgroup_of(pid) for pid in (master, heavy, quiet)}) == 3)
    budget, top = limit_over(master, "memory.max")
    assert budget == 200 * MIB
    assert all(cgroup_of(pid).is_relative_to(top) for pid in (heavy, quiet))
    wait_for(lambda: limit_over(heavy, "memory.high")[1] == cgroup_of(heavy))

    (work / "go").touch()
    assert events.wait_event("recycled")["pid"] == heavy
    assert trace.pids("exit") == [heavy]
    newcomer = trace.workers(3)[2]
    wait_for(lambda: cgroup_of(newcomer) not in (cgroup_of(master), cgroup_of(quiet)))
    assert not events.events(reason="no-enforcement")
    return top


def test_as_root_it_takes_a_scope(run, trace, work):
    governor = run(*pool_command(work), budget="200M", settings=ABOVE_32M)
    top = assert_enforced(governor, trace, work)
    assert ".scope" in str(top)
    assert governor.stop() == 0
    wait_for(lambda: not top.exists())


def test_an_ordinary_user_gets_a_scope_from_their_manager(run, trace, work, user_manager):
    governor = run(*pool_command(work), budget="200M", settings=ABOVE_32M, prefix=AS_USER)
    top = assert_enforced(governor, trace, work)
    assert "user@1000.service" in top.parts
    assert governor.stop() == 0
    wait_for(lambda: not top.exists())


@pytest.mark.parametrize("user", ["root", "user"])
def test_in_a_delegated_unit_it_stays_in_place(units, trace, work, journal, user):
    events = EventFile(work / "events")
    options = ["--budget=200M", "--events", events.events_path]
    options += [f"--set={key}={value}" for key, value in ABOVE_32M.items()]
    unit = units.start(*memgov_command("run", *options, "--", *pool_command(work)), Delegate="yes", User=user)
    assert assert_enforced(events, trace, work).is_relative_to(unit_cgroup(unit))


def test_without_systemd_root_makes_a_subtree(run, trace, work):
    """In a group of its own, as in a container."""
    home = CGROUP_ROOT / "container"
    home.mkdir(exist_ok=True)
    enter = ["sh", "-c", f'echo $$ >{home}/cgroup.procs && exec "$@"', "-"]
    governor = run(*pool_command(work), budget="200M", settings=ABOVE_32M, prefix=enter + WITHOUT_SYSTEMD)

    assert assert_enforced(governor, trace, work).is_relative_to(home)
    assert governor.stop() == 0
    wait_for(lambda: list(cgroup_values(home, "memory.max").items()) == [(home, "max")])
    # With no journal, the records go to standard error.
    assert governor.events("recycle")[0]["message"] in governor.stderr


def test_an_unreadable_cgroup2_mount_elsewhere_changes_nothing(run, trace, work):
    (work / "covered/cgroup").mkdir(parents=True)
    mounts = f"mount --bind {CGROUP_ROOT} {work}/covered/cgroup && mount -t tmpfs none {work}/covered"
    prefix = ["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "-"]
    governor = run(*pool_command(work), budget="200M", settings=ABOVE_32M, prefix=prefix)
    assert_enforced(governor, trace, work)


def test_a_cpu_quota_bounds_the_jobs(work):
    """Each recipe fails if the other is running."""
    (work / "Makefile").write_text("all: a b\na b:\n\tmkdir alone && sleep 1 && rmdir alone\n")
    prefix = ["systemd-run", "--quiet", "--scope", "--property=CPUQuota=100%"]
    done = memgov("run", "--policy", "make", "--budget", "400M", "--", "make", prefix=prefix, cwd=work)
    assert done.returncode == 0, done.stderr


def test_a_user_with_no_cgroup_falls_back_unless_told_not_to(run, trace):
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    governor = run(POOL, "--replacement", QUIET, "grow=48M hold", settings=ABOVE_32M, prefix=nobody)
    governor.wait_event("recycled")
    assert len(governor.events(reason="no-enforcement")) == 1

    assert memgov("run", "--backend", "cgroup", "--", "true", prefix=nobody).returncode == 125


def test_a_scope_takes_over_the_limit_of_its_service_and_ends_with_it(units, trace):
    unit = units.start(*memgov_command("run", "--", POOL, QUIET), MemoryMax="150M")
    [worker] = trace.workers(1)
    assert limit_over(worker, "memory.max")[0] <= 150 * MIB

    units.close()
    wait_for(lambda: not alive(worker) and not alive(trace.master()), f"the end of {unit}'s pool")


def test_the_command_is_placed_before_it_runs():
    done = memgov("run", "--budget", "100M", "--", "cat", "/proc/self/cgroup")
    assert ".scope/" in done.stdout
    assert done.stdout.endswith("/leader\n")


def test_with_no_remedy_the_kernel_decides_and_its_kill_is_logged(run, trace):
    governor = run(POOL, "--replacement", QUIET, "rate=60M grow=1G", QUIET, budget="100M")
    leaker, sibling = trace.workers(2)

    assert governor.wait_event("oom")["pid"] == leaker
    assert trace.wait("reap-killed")[0].value == leaker
    assert alive(sibling)


def test_workers_max_is_a_hard_limit(run, trace):
    run(POOL, QUIET, budget="200M", settings={"workers.max": "50M"})
    [worker] = trace.workers(1)
    wait_for(lambda: limit_over(worker, "memory.max") == (50 * MIB, cgroup_of(worker)))


def test_a_frozen_worker_is_thawed_to_take_its_signal(run, trace, work):
    settings = {**ABOVE_32M, "workers.sustain": "2s", "recycle.grace": "2s"}
    governor = run(POOL, "--replacement", QUIET, "grow=48M hold", budget="200M", settings=settings)
    [worker] = trace.workers(1)
    trace.wait("grown")
    wait_for(lambda: cgroup_of(worker) != cgroup_of(trace.master()))
    (cgroup_of(worker) / "cgroup.freeze").write_text("1")

    governor.wait_event("recycled")
    assert not alive(worker)
    assert trace.pids("signal") == [worker]
    assert not governor.events("kill")
    trace.wait("grown", pid=trace.workers(2)[1])


def test_a_group_that_was_left_frozen_is_thawed_for_its_next_worker(run, trace, work):
    governor = run(POOL, "--delay", "3", f"await={work}/go grow=1M hold", budget="200M")
    [first] = trace.workers(1)
    wait_for(lambda: cgroup_of(first) != cgroup_of(trace.master()))
    group = cgroup_of(first)
    (group / "cgroup.freeze").write_text("1")
    os.kill(first, signal.SIGKILL)

    second = trace.workers(2)[1]
    wait_for(lambda: cgroup_of(second) == group)
    (work / "go").touch()
    trace.wait("grown", pid=second)
    assert not governor.events("kill")


def test_killing_memgov_leaves_nothing_held(run, trace, work):
    worker_steps = f"await={work}/go grow=60M hold"
    governor = run(POOL, worker_steps, QUIET, budget="200M", settings=ABOVE_32M)
    grower, quiet = trace.workers(2)
    wait_for(lambda: limit_over(grower, "memory.high")[1] == cgroup_of(grower) != cgroup_of(trace.master()))
    top = limit_over(grower, "memory.max")[1]

    governor.stop(signal.SIGKILL)
    wait_for(lambda: set(cgroup_values(top, "memory.high").values()) == {"max"})
    assert set(cgroup_values(top, "cgroup.freeze").values()) == {"0"}
    (work / "go").touch()
    trace.wait("grown", pid=grower)
    assert alive(quiet)
