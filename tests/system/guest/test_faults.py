"""Whatever happens to the daemon or around it, the pool stays whole and governed."""

import collections
import contextlib
import mmap
import os
import random
import resource
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, HOG, POOL, alive, cgroup_of, cgroup_values, holds_for, keyed_file, sh, wait_for
from harness.churn import Churn, footprint
from harness.pools import policy_for
from harness.systemd import UNIT_FILES, systemctl
from harness.verbs import ask

FORKER = BUILD / "tests/forker"
DROP_IN = UNIT_FILES / "memgov.service.d/faults.conf"
SANITIZED = BUILD.name == "sanitize"


class Faults:
    """Each method injects one fault, and takes it away again."""

    def __init__(self, churn, daemon, dice, work, outsider):
        self.churn, self.daemon, self.dice, self.work, self.outsider = churn, daemon, dice, work, outsider
        self.pid = daemon.pid
        self.bystanders = []
        self.n_reused = 0

    def linger(self):
        time.sleep(self.dice.uniform(0.02, 0.3))

    def sigkill(self):
        self.linger()
        os.kill(self.pid, signal.SIGKILL)
        killed = self.pid
        wait_for(
            lambda: (
                systemctl("is-active", self.daemon.UNIT, check=False) == "active"
                and self.daemon.pid not in (0, killed)
            )
        )
        self.pid = self.daemon.pid

    def reload(self):
        os.kill(self.pid, signal.SIGHUP)

    def dbus_restart(self):
        systemctl("restart", "dbus.service")

    def journald_restart(self):
        systemctl("reset-failed")
        systemctl("restart", "systemd-journald.service")

    def daemon_reload(self):
        systemctl("daemon-reload")

    def groups_removed(self):
        leader = self.churn.group / "memgov/leader/cgroup.procs"
        for slot in self.churn.slots():
            with contextlib.suppress(OSError):
                if self.dice.random() < 0.5:
                    for pid in (slot / "cgroup.procs").read_text().split():
                        leader.write_text(pid)
                    slot.rmdir()

    def fork_storm(self):
        storm = self.outsider(FORKER, "storm", 40, stdout=subprocess.PIPE)
        storm.stdout.readline()
        storm.send_signal(signal.SIGUSR2)
        storm.stdout.readline()
        storm.kill()
        storm.communicate()

    def pid_reuse(self):
        wait_for(self.try_pid_reuse, "a stranger to get the PID before any other fork does")

    def try_pid_reuse(self):
        """While the daemon cannot look, a worker that is due ends, and a stranger takes its PID."""
        os.kill(self.pid, signal.SIGSTOP)
        self.linger()
        worker = self.dice.choice(wait_for(self.churn.leakers))
        # Nobody moves its tripwire now, and it needs room to exit.
        with contextlib.suppress(OSError):
            (cgroup_of(worker) / "memory.high").write_text("max")
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGTERM)
        wait_for(lambda: worker not in self.churn.leakers())
        stranger = self.outsider(FORKER, "reuse", worker, stdout=subprocess.PIPE)
        reused = int(stranger.stdout.readline()) == worker
        self.n_reused += reused
        self.bystanders.append(stranger)
        os.kill(self.pid, signal.SIGCONT)
        return reused

    def try_shrink_run(self):
        """tmpfs refuses a size below its use, which may have grown since it was read."""
        room = os.statvfs("/run")
        used = (room.f_blocks - room.f_bfree) * room.f_frsize
        return subprocess.run(["mount", "-o", f"remount,size={used}", "/run"], check=False).returncode == 0

    def run_full(self):
        room = os.statvfs("/run")
        wait_for(self.try_shrink_run, "/run to be full")
        self.reload()
        self.linger()
        sh("mount", "-o", f"remount,size={room.f_blocks * room.f_frsize}", "/run")

    def no_descriptors(self):
        limits = resource.prlimit(self.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        self.linger()
        resource.prlimit(self.pid, resource.RLIMIT_NOFILE, limits)

    def failing_malloc(self):
        with (self.work / "odds").open("r+b") as file, mmap.mmap(file.fileno(), 1) as odds:
            odds[0] = self.dice.choice([8, 64, 255])
            self.linger()
            odds[0] = 0

    def clock_jump(self):
        jump = self.dice.uniform(-1e6, 1e6)
        time.clock_settime(time.CLOCK_REALTIME, time.time() + jump)
        self.linger()
        time.clock_settime(time.CLOCK_REALTIME, time.time() - jump)

    def hung_hook(self):
        (self.work / "hang").touch()
        wait_for((self.work / "hanging").exists)
        (self.work / "hang").unlink()
        (self.work / "hanging").unlink()

    def check_bystanders(self):
        for stranger in self.bystanders:
            os.set_blocking(stranger.stdout.fileno(), False)
            assert not stranger.stdout.read(), "a stranger with a worker's old PID was signalled"
            stranger.kill()
            stranger.wait()
            stranger.stdout.close()
        self.bystanders.clear()


# Those that take systemd a second or more come less often.
WEIGHTS = {
    "sigkill": 5,
    "dbus_restart": 1,
    "journald_restart": 1,
    "daemon_reload": 1,
    "reload": 10,
    "groups_removed": 15,
    "fork_storm": 8,
    "pid_reuse": 12,
    "run_full": 6,
    "no_descriptors": 15,
    "failing_malloc": 0 if SANITIZED else 15,
    "clock_jump": 7,
    "hung_hook": 4,
}


@pytest.fixture
def fragile_daemon(daemon, work):
    """With an allocator that can be made to fail. The sanitizers bring their own."""
    (work / "odds").write_bytes(b"\0")
    preload = "" if SANITIZED else f"LD_PRELOAD={BUILD}/tests/failing-malloc.so"
    DROP_IN.parent.mkdir(exist_ok=True)
    DROP_IN.write_text(f"[Service]\nEnvironment={preload} FAILING_MALLOC={work}/odds\n")
    systemctl("daemon-reload")
    yield daemon
    DROP_IN.unlink()
    systemctl("daemon-reload")


@pytest.mark.skipif(BUILD.name == "static", reason="nothing can be preloaded into the static program")
def test_the_rules_hold_after_any_fault(fragile_daemon, units, trace, work, outsider, pytestconfig):
    hook = f"sh -c 'test ! -e {work}/hang || {{ : >{work}/hanging; exec sleep 600; }}'"
    churn = Churn(
        fragile_daemon, units, trace, 2, {"recycle.before_command": hook, "recycle.hook_timeout": "700ms"}
    )
    fragile_daemon.start()
    churn.check_rules()
    if not SANITIZED:
        assert "failing-malloc.so" in sh("cat", f"/proc/{fragile_daemon.pid}/maps")

    dice = random.Random(pytestconfig.option.seed)
    faults = Faults(churn, fragile_daemon, dice, work, outsider)
    kinds = [kind for kind, weight in WEIGHTS.items() if weight]
    plan = kinds + dice.choices(
        kinds, list(map(WEIGHTS.get, kinds)), k=max(pytestconfig.option.faults - len(kinds), 0)
    )

    seconds = collections.defaultdict(list)
    for number, kind in enumerate(plan):
        print(f"{number} {kind}", end="\r" if number % 50 else "\n", flush=True)
        began = time.monotonic()
        getattr(faults, kind)()
        churn.check_rules()
        faults.check_bystanders()
        assert alive(faults.pid), f"the daemon died of {kind}"
        seconds[kind].append(time.monotonic() - began)

    print(f"\n{len(plan)} faults, {churn.n_recycles} recycles, {faults.n_reused} PIDs reused:")
    for kind, times in seconds.items():
        print(f"{len(times):4} {kind}: all well again within {max(times):.1f} s")
    assert set(cgroup_values(churn.group, "cgroup.freeze").values()) == {"0"}
    assert keyed_file(churn.group / "memory.events")["oom_kill"] == 0


def test_nothing_piles_up_over_many_recycles(daemon, units, journal, trace, pytestconfig):
    # Following so many records would take more of the processors than the pool does.
    journal.close()
    churn = Churn(daemon, units, trace, 8, {})
    daemon.start()
    pid = daemon.pid

    samples = []
    for _ in range(10):
        churn.wait_recycles(pytestconfig.option.recycles // 10, seconds=600)
        dying = keyed_file(churn.group / "cgroup.stat")["nr_dying_descendants"]
        samples.append((*footprint(pid), dying))
        print(
            f"{churn.n_recycles} recycles: %d KiB, %d descriptors, %d dying cgroups" % samples[-1], flush=True
        )
    churn.check_rules()

    # The slack is what the workers that happen to be in mid-recycle can account for.
    slack = (1 << 20 if SANITIZED else 128, 24, 4)
    for series, most in zip(zip(*samples, strict=True), slack, strict=True):
        assert statistics.median(series[-3:]) <= statistics.median(series[2:5]) + most


def test_a_worker_that_left_for_another_unit_is_not_fetched_back(run, trace, work):
    run(
        "sh",
        "-c",
        f"systemd-run --quiet --scope {HOG} grow=4M hold & {HOG} await={work}/go; {HOG} mark=later hold",
    )
    [worker] = trace.wait("grown")
    scope = cgroup_of(worker.pid)
    assert scope.name.startswith("run-")

    # Placing a new worker makes memgov check where all the others are.
    (work / "go").touch()
    [later] = trace.wait("later")
    wait_for(lambda: cgroup_of(later.pid).name.startswith("worker-"))
    holds_for(lambda: cgroup_of(worker.pid) == scope, 1)


def wait_for_own_cgroup(pid):
    __tracebackhide__ = True
    wait_for(lambda: cgroup_of(pid).name.startswith("worker-"), f"a cgroup for {pid}")


@pytest.fixture
def forks(daemon, units, trace):
    """The PIDs that the one worker of a governed pool has had."""
    unit = units.start(POOL, "--replacement", "hold", "hold", Delegate="yes")
    daemon.policy("w", policy_for(unit, {}))
    daemon.start()
    pids = trace.workers(1)
    wait_for_own_cgroup(pids[0])
    return pids


def replace_last(forks, trace):
    os.kill(forks[-1], signal.SIGTERM)
    forks.append(trace.workers(len(forks) + 1)[-1])


@pytest.mark.slow
def test_a_replacement_with_the_pid_of_the_worker_before_it_is_governed(daemon, trace, forks):
    def replace_under_the_same_pid():
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(forks[-1] - 1))
        replace_last(forks, trace)
        return forks[-1] == forks[-2]

    # It then finds the exit and the fork side by side.
    pid = daemon.pid
    os.kill(pid, signal.SIGSTOP)
    wait_for(replace_under_the_same_pid)
    os.kill(pid, signal.SIGCONT)
    wait_for_own_cgroup(forks[-1])


@pytest.mark.slow
def test_a_stranger_with_the_pid_of_an_unseen_worker_is_no_worker(daemon, trace, forks, outsider):
    def give_pid_to_stranger():
        replace_last(forks, trace)
        stranger = outsider(FORKER, "reuse", forks[-2], stdout=subprocess.PIPE)
        return int(stranger.stdout.readline()) == forks[-2]

    pid = daemon.pid
    os.kill(pid, signal.SIGSTOP)
    replace_last(forks, trace)
    wait_for(give_pid_to_stranger)
    os.kill(pid, signal.SIGCONT)
    wait_for_own_cgroup(forks[-1])
    assert forks[-2] not in [worker["pid"] for worker in ask("status", "w")["workloads"][0]["workers"]]
