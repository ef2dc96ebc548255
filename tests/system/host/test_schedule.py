"""recycle.max_age, recycle.window, and recycle.lock_command with flock(1) as the lock."""

import fcntl
import os
import signal
import time

import pytest

from harness import POOL, alive, holds_for, wait_for
from harness.policies import ABOVE_32M, BY_SIGNAL, HEAVY, QUIET
from harness.verbs import say


def hours_from_now(start, end):
    return "-".join(time.strftime("%H:%M", time.localtime(time.time() + 3600 * h)) for h in (start, end))


def test_an_old_worker_goes_inside_the_window(run, trace):
    settings = {**BY_SIGNAL, "recycle.max_age": "1s", "recycle.window": hours_from_now(-2, 2)}
    event = run(POOL, QUIET, settings=settings).wait_event("recycle", reason="max-age")
    assert event["pid"] == trace.workers(1)[0] and event["duration_usec"] >= 900_000


def test_outside_the_window_status_tells_when_and_the_operator_need_not_wait(run, trace, work):
    window, socket = hours_from_now(3, 5), work / "socket"
    settings = {**ABOVE_32M, "recycle.window": window}
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings=settings, options=["--socket", socket])
    assert window[:5] in governor.wait_event("hold", reason="window")["message"]
    page = " ".join(say("status", "--socket", socket, "pool").split())
    assert "1 recycle waits for recycle.window" in page and f"{window[:5]}, in " in page
    assert not trace.entries("signal")

    say("recycle", "--socket", socket, trace.workers(1)[0])
    governor.wait_event("recycle", reason="requested")


class Lock:
    def __init__(self, work):
        self.file = (work / "lock").open("w")
        self.pids, self.ready = work / "pids", work / "ready"
        command = f"flock {self.file.name} sh -c 'echo $$ >>{self.pids}; echo granted; exec sleep 300'"
        self.settings = {
            **ABOVE_32M,
            "recycle.lock_command": command,
            "recycle.ready_command": f"test -e {self.ready}",
        }

    def take(self):
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def give(self):
        fcntl.flock(self.file, fcntl.LOCK_UN)

    def holders(self):
        return [int(pid) for pid in self.pids.read_text().split()] if self.pids.exists() else []


@pytest.fixture
def lock(work):
    lock = Lock(work)
    yield lock
    lock.ready.touch()


def test_the_lock_is_awaited_and_held_until_the_replacement_is_ready(run, trace, lock):
    assert lock.take()
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings=lock.settings)
    governor.wait_event("hold", reason="lock")
    assert not trace.entries("signal")

    lock.give()
    trace.workers(2)
    holds_for(lambda: not lock.take(), 0.5)
    lock.ready.touch()
    wait_for(lock.take)
    assert len(lock.holders()) == 1 and not governor.events("warn", reason="lock-lost")


def test_a_lock_that_is_lost_is_reported_and_taken_again(run, trace, lock):
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings=lock.settings)
    governor.wait_event("recycle")
    os.kill(lock.holders()[0], signal.SIGKILL)
    governor.wait_event("warn", reason="lock-lost")
    wait_for(lambda: len(lock.holders()) == 2)


def test_the_lock_outlasts_memgov_until_the_replacement_is_ready(run, trace, lock):
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings=lock.settings)
    governor.wait_event("recycle")
    governor.stop(signal.SIGKILL)
    holds_for(lambda: not lock.take(), 1.5)
    lock.ready.touch()
    wait_for(lock.take)


@pytest.mark.parametrize("victim", ["memgov", "worker"])
def test_a_turn_that_is_no_longer_needed_is_given_up(run, trace, lock, victim):
    settings = {**ABOVE_32M, "recycle.lock_command": f"sh -c 'echo $$ >>{lock.pids}; exec sleep 300'"}
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings=settings)
    [waiter] = wait_for(lock.holders)
    os.kill(governor.pid if victim == "memgov" else trace.workers(1)[0], signal.SIGKILL)
    wait_for(lambda: not alive(waiter))


@pytest.mark.parametrize("command", ["false", "sleep 300"])
def test_a_lock_service_that_is_down_delays_only_until_the_budget_is_at_stake(run, command):
    settings = {**ABOVE_32M, "recycle.lock_command": command}
    governor = run(POOL, "--replacement", QUIET, "rate=40M grow=400M hold", budget="200M", settings=settings)
    assert governor.wait_event("warn", reason="lock-skipped")["bytes"] > 120 << 20
    governor.wait_event("recycled")
    assert bool(governor.events("warn", reason="hook-failed")) == (command == "false")


def test_a_lock_that_never_comes_is_a_problem(run):
    waits = {"recycle.grace": "300ms", "recycle.replace_timeout": "300ms"}
    governor = run(
        POOL, "grow=48M hold", QUIET, settings={**ABOVE_32M, **waits, "recycle.lock_command": "sleep 300"}
    )
    assert "has not got the lock" in governor.wait_event("warn", reason="hook-failed")["message"]
    assert not governor.events("recycle")
