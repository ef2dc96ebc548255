"""Recycling through the operator's own command, and other signals than TERM."""

import signal

from harness import POOL, alive, holds_for
from harness.policies import ABOVE_32M, HEAVY, QUIET, QUIET_SECONDS


def hook(work, body):
    path = work / "hook"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def by_command(command):
    return {**ABOVE_32M, "recycle.method": "command", "recycle.command": command}


def test_the_policy_chooses_the_signal(run, trace):
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings={**ABOVE_32M, "recycle.signal": "QUIT"})
    governor.wait_event("recycled")
    assert [entry.value for entry in trace.entries("signal")] == [signal.SIGQUIT]


def test_the_command_gets_its_facts_and_no_shell(run, trace, work):
    script = hook(work, f'echo "$MEMGOV_PID $MEMGOV_REASON $1" >{work}/asked; kill -USR1 "$MEMGOV_PID"')
    governor = run(POOL, "--replacement", QUIET, HEAVY, settings=by_command(f"{script} '$HOME;*'"))
    [worker] = trace.workers(1)

    assert governor.wait_event("recycled")["pid"] == worker
    assert (work / "asked").read_text() == f"{worker} above-high $HOME;*\n"
    assert [entry.value for entry in trace.entries("signal")] == [signal.SIGUSR1]


def test_a_command_that_fails_is_reported_and_costs_no_worker(run, trace):
    governor = run(POOL, HEAVY, settings={**by_command("false"), "recycle.grace": "5s"})
    [worker] = trace.workers(1)

    governor.wait_event("warn", reason="hook-failed")
    assert governor.wait_event("warn", reason="not-told")["pid"] == worker
    holds_for(lambda: alive(worker), 6, "the worker outlives its grace")
    assert not governor.events("kill")


def test_without_a_method_a_heavy_worker_is_only_reported(run, trace):
    governor = run(POOL, HEAVY, settings={"workers.high": "32M"})
    [worker] = trace.workers(1)

    assert governor.wait_event("warn", reason="above-high")["pid"] == worker
    holds_for(lambda: not governor.events("recycle") and not trace.entries("signal"), QUIET_SECONDS)
