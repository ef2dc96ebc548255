"""Who is recycled, and who is not."""

import tempfile
from pathlib import Path

import pytest

from harness import HOG, MIB, POOL, alive, holds_for, wait_for
from harness.policies import ABOVE_32M, BY_SIGNAL, HEAVY, QUIET, QUIET_SECONDS


def assert_untouched(governor, trace):
    holds_for(lambda: not governor.events("recycle"), QUIET_SECONDS)
    assert not governor.events("kill")
    assert not trace.entries("signal")
    assert governor.process.poll() is None


def test_of_four_workers_the_leaker_alone_goes_and_exits_cleanly(run, trace):
    workers = ["term-grow=4M rate=20M grow=1G", *["grow=8M heartbeat"] * 3]
    settings = {**BY_SIGNAL, "workers.high": "64M"}
    governor = run(POOL, "--status=7", "--replacement", QUIET, *workers, budget="400M", settings=settings)
    leaker, *siblings = trace.workers(4)

    assert governor.wait_event("recycled")["pid"] == leaker
    [recycle] = governor.events("recycle")
    assert (recycle["pid"], recycle["reason"]) == (leaker, "above-high")
    assert recycle["bytes"] > 64 * MIB
    assert trace.pids("signal") == trace.pids("exit") == [leaker]
    assert not governor.events("kill") and not governor.events("throttle")
    # A process that is held at a limit sleeps for 2 s at a time.
    assert all(trace.worst_stall_seconds(sibling) < 2 for sibling in siblings)
    assert governor.stop() == 7


@pytest.mark.slow_in_guest
def test_a_slow_leak_is_recycled_before_the_budget_is_gone(run, trace):
    workers = ["grow=40M rate=4M grow=1G", "grow=12M hold", "grow=12M hold"]
    governor = run(POOL, "--replacement", QUIET, *workers, budget="100M", settings=BY_SIGNAL)
    leaker = trace.workers(3)[0]

    governor.wait_event("recycled")
    [recycle] = governor.events("recycle")
    assert (recycle["pid"], recycle["reason"]) == (leaker, "near-budget")
    assert recycle["bytes"] + 24 * MIB < 100 * MIB
    assert trace.pids("exit") == [leaker]
    assert not trace.killed() and not governor.events("oom")


@pytest.mark.parametrize("manners", ["", "ignore-term"])
def test_a_burst_at_full_speed_costs_no_sibling(run, trace, work, manners):
    workers = [f"{manners} await={work}/go rate=1G grow=1G hold", *["grow=30M heartbeat"] * 3]
    settings = {**BY_SIGNAL, "recycle.grace": "2s"}
    governor = run(POOL, "--replacement", QUIET, *workers, budget="250M", settings=settings)
    burster, *siblings = trace.workers(4)
    trace.wait("grown", 3)
    (work / "go").touch()

    wait_for(lambda: not alive(burster))
    trace.wait("grown", pid=trace.workers(5)[4])
    assert all(map(alive, siblings))
    assert {*governor.pids("recycle"), *governor.pids("kill")} <= {burster}
    assert governor.wait_event("recycled")["pid"] == burster
    assert governor.pids("recycle") == [burster]
    if manners:
        # It was told in time but grew on, and where the kernel enforces the budget, either may kill it.
        assert {*governor.pids("kill"), *governor.pids("oom")} == {*trace.killed()} == {burster}
    else:
        assert trace.pids("exit") == [burster]
        assert not governor.events("oom")


@pytest.mark.slow_in_guest
def test_a_large_grower_is_chosen_over_a_small_stalled_worker(run, trace, work):
    """The small one's file is the first thing that the kernel takes back, so it is the one that waits."""
    workers = [f"grow=4M file={work}/data write=30M scan=600", f"await={work}/go grow=50M rate=15M grow=1G"]
    governor = run(POOL, "--replacement", QUIET, *workers, budget="120M", settings=BY_SIGNAL)
    small, grower = trace.workers(2)
    trace.wait("written")
    (work / "go").touch()

    governor.wait_event("recycled")
    assert governor.pids("recycle") == [grower]
    assert alive(small)


@pytest.mark.slow_in_guest
def test_there_is_no_second_victim_while_the_first_is_leaving(run, trace, work):
    workers = [f"term-sleep=3 grow=100M await={work}/go rate=40M grow=22M hold", *["grow=30M hold"] * 2]
    settings = {**BY_SIGNAL, "recycle.concurrency": 3}
    governor = run(POOL, "--replacement", QUIET, *workers, budget="200M", settings=settings)
    victim = trace.workers(3)[0]
    trace.wait("grown", 3)
    (work / "go").touch()

    governor.wait_event("recycled")
    assert governor.pids("recycle") == trace.pids("signal") == trace.pids("exit") == [victim]


def test_file_cache_is_no_leak(run, trace, work):
    governor = run(POOL, f"file={work}/data write=80M scan=600", budget="200M", settings=ABOVE_32M)
    trace.wait("written")
    assert_untouched(governor, trace)


def test_pages_shared_by_fork_are_no_leak(run, trace):
    """Summed RSS would be 400 MiB, and each worker's own would be 80 MiB."""
    governor = run(POOL, "--share=80M", *[QUIET] * 4, budget="200M", settings=ABOVE_32M)
    trace.wait("grown", 5)
    assert_untouched(governor, trace)


@pytest.mark.slow_in_guest
def test_a_spike_shorter_than_sustain_is_no_leak(run, trace):
    settings = {**ABOVE_32M, "workers.sustain": "10s"}
    governor = run(POOL, "grow=48M sleep=1 free hold", budget="200M", settings=settings)
    trace.wait("freed")
    assert_untouched(governor, trace)


@pytest.mark.parametrize("descent", ["child", "detach"])
def test_a_descendants_leak_counts_for_its_worker_and_leaves_no_orphan(run, trace, descent):
    workers = [f"{descent} rate=20M grow=1G", QUIET]
    governor = run(POOL, "--replacement", QUIET, *workers, budget="400M", settings=ABOVE_32M)
    worker, sibling = trace.workers(2)
    descendant = trace.wait("child")[0].pid

    governor.wait_event("recycled")
    assert governor.pids("recycle") == [worker]
    wait_for(lambda: not alive(descendant))
    assert trace.pids("signal") == [worker, descendant]
    assert alive(sibling)


def test_recycling_stops_when_the_budget_is_full_of_tmpfs_files(run, trace):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shared:
        # The file stays mapped, since /proc shows no other link between a process and a file in tmpfs.
        # It fills slowly, since a fast writer may be recycled ahead of time, before the budget is full.
        filler = f"file={shared}/data rate=10M write=92M scan=600"
        reader = f"file={shared}/data scan=600"
        governor = run(POOL, "--replacement", reader, filler, "hold", budget="100M", settings=BY_SIGNAL)

        warning = governor.wait_event("warn", reason="shared-memory")
        assert "shared memory" in warning["message"]
        tries = len(governor.events("recycle"))
        assert tries <= 3
        holds_for(lambda: len(governor.events("recycle")) == tries, QUIET_SECONDS)
        assert Path(shared, "data").exists()
        governor.stop()


@pytest.mark.slow_in_guest
def test_a_protected_worker_gets_no_signal(run, trace, work):
    """It takes its name by exec, as programs do."""
    (work / "database").symlink_to(HOG)
    script = f"{work}/database grow=80M hold & {HOG} await={work}/go {HEAVY} & wait"
    settings = {**ABOVE_32M, "workers.protect": "*database*"}
    governor = run("sh", "-c", script, budget="400M", settings=settings)
    protected = trace.wait("grown")[0].pid
    (work / "go").touch()

    assert governor.wait_event("recycle")["pid"] != protected
    trace.wait("exit")
    holds_for(lambda: not trace.entries("signal", protected), 1)
    assert alive(protected)


@pytest.mark.slow_in_guest
def test_the_leader_gets_no_signal(run, trace):
    governor = run(HOG, "grow=92M", "hold", budget="100M", settings=ABOVE_32M)
    trace.wait("grown")
    assert_untouched(governor, trace)


@pytest.mark.slow_in_guest
def test_a_larger_process_outside_the_workload_gets_no_signal(run, trace, outsider):
    stranger = outsider(HOG, "grow=100M", "hold")
    trace.wait("grown")
    governor = run(POOL, "--replacement", QUIET, HEAVY, budget="400M", settings=ABOVE_32M)

    governor.wait_event("recycled")
    assert trace.pids("signal") == trace.workers(1)
    assert alive(stranger.pid)


@pytest.mark.slow_in_guest
def test_a_master_behind_a_wrapper_is_no_worker(run, trace):
    script = f"{POOL} --share=40M --replacement '{QUIET}' '{HEAVY}'; exit"
    governor = run("sh", "-c", script, budget="400M", settings={**ABOVE_32M, "workers.launchers": "pool"})

    governor.wait_event("recycled")
    assert governor.pids("recycle") == trace.pids("signal") == trace.workers(1)


@pytest.mark.slow_in_guest
def test_a_leader_that_grows_into_the_budget_is_named_and_costs_no_worker(run, trace, work):
    (work / "master.py").write_text(
        "import os, subprocess, sys, time\n"
        "for _ in range(3):\n"
        "    subprocess.Popen([sys.argv[1], 'grow=12M sleep=2 mark=settled hold'])\n"
        "heap = []\n"
        "while True:\n"
        "    time.sleep(0.02)\n"
        "    if os.path.exists(sys.argv[2]) and not os.path.exists(sys.argv[3]):\n"
        "        heap.append(b'x' * 2**19)\n"
    )
    go, stop = work / "go", work / "stop"
    governor = run("python3", work / "master.py", HOG, go, stop, budget="250M", settings=BY_SIGNAL)
    trace.wait("settled", 3)
    go.touch()

    warning = governor.wait_event("warn", reason="not-recyclable")
    stop.touch()
    assert warning["pid"] == governor.wait_event("start")["pid"]
    assert_untouched(governor, trace)
