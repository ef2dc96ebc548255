"""Leak records, what they say of mappings, and recycling ahead of need."""

import re

from harness import MIB, POOL, alive, holds_for, wait_for
from harness.paths import BUILD
from harness.policies import BY_SIGNAL, QUIET

SOON = {"leak.window": "2s"}
AHEAD = {**SOON, **BY_SIGNAL, "workers.high": "600M", "leak.horizon": "1h"}
LEAK = "rate=4M grow=500M hold"


def test_the_record_gives_rate_time_left_and_mapping(run):
    r = run(BUILD / "tests/shm-leak", budget="1G", settings=SOON)
    record = r.wait_event("leak")

    assert record["limit"] == 1024 * MIB
    # The program never leaks faster than 240 MiB a minute; a loaded machine makes it slower.
    assert 0 < record["growth_per_minute"] < 480 * MIB
    room = record["growth_per_minute"] * record["duration_usec"] / 60e6
    assert 0.8 * record["limit"] < record["bytes"] + room < record["limit"]
    # Shared memory is weighed in jumps, so the verdict may come with the first look.
    assert re.search(r"(what grew in [^:]+|it holds): /memfd:sessions \(deleted\) ", record["message"])


def test_only_the_leaker_goes_ahead_of_need(run, trace):
    r = run(POOL, "--replacement", QUIET, LEAK, QUIET, QUIET, budget="1G", settings=AHEAD)
    leaker = trace.workers(3)[0]
    record = r.wait_event("recycle")
    r.wait_event("recycled")

    assert (record["pid"], record["reason"]) == (leaker, "leaking")
    assert record["bytes"] < 500 * MIB
    assert re.search(r"what grew in [^:]+: anonymous memory \+", record["message"])
    assert r.pids("leak") == r.pids("recycle") == [leaker]


def test_before_command_meets_the_living_worker(run, trace, work):
    dump, release, hook = work / "dump", work / "release", work / "hook"
    hook.write_text(
        f'echo "$MEMGOV_PID $MEMGOV_REASON" >>{dump}\nuntil [ -e {release} ]; do sleep 0.05; done\n'
    )
    settings = {**AHEAD, "recycle.before_command": f"/bin/sh {hook}", "recycle.hook_timeout": "5min"}
    r = run(POOL, "--replacement", QUIET, LEAK, QUIET, budget="1G", settings=settings)
    leaker = trace.workers(2)[0]

    wait_for(dump.exists)
    holds_for(lambda: alive(leaker) and not r.events("recycle"), 1)
    release.touch()
    assert r.wait_event("recycle")["pid"] == leaker
    assert dump.read_text() == f"{leaker} leaking\n"


def test_a_failed_dump_is_reported_and_stops_nothing(run, trace):
    settings = {**AHEAD, "recycle.before_command": "/bin/false"}
    r = run(POOL, "--replacement", QUIET, LEAK, QUIET, budget="1G", settings=settings)

    assert r.wait_event("recycle")["pid"] == trace.workers(2)[0]
    assert "recycle.before_command failed" in r.wait_event("warn", reason="hook-failed")["message"]
