"""What the proc back end counts, and what it reads to do so."""

import ctypes
import json
import os
import select
import signal
import subprocess

import pytest

from harness import HOG, MIB, POOL, holds_for, memgov, wait_for
from harness.policies import BY_SIGNAL

IN_OPEN = 0x20
# The kernel sends no fork events into a user namespace, so memgov scans /proc at each new process.
WITHOUT_EVENTS = ["unshare", "--user", "--map-root-user"]


@pytest.fixture
def watch_opens():
    """watch_opens(*paths) returns a function that tells whether one was opened since its last call."""
    libc, fds = ctypes.CDLL(None), []

    def watch(*paths):
        inotify = libc.inotify_init()
        # Unless it is open, the kernel may forget a file of /proc, and make it anew without the watch.
        fds.extend([inotify, *(os.open(path, os.O_PATH) for path in paths)])
        assert all(libc.inotify_add_watch(inotify, path.encode(), IN_OPEN) >= 0 for path in paths)
        return lambda: bool(select.select([inotify], [], [], 0)[0] and os.read(inotify, 1 << 16))

    yield watch
    for fd in fds:
        os.close(fd)


def peak_of(governor):
    governor.stop()
    return governor.events("finish")[0]["bytes"]


def test_the_smaps_of_a_large_worker_with_room_are_not_read(run, trace, work, watch_opens):
    """Reading them would pause it. It grows steadily, so that the search for leaks looks at it too."""
    worker = f"map-shared=70M grow=4M await={work}/go rate=50M grow=1200M"
    settings = {**BY_SIGNAL, "workers.high": "4G", "leak.window": "2s", "leak.horizon": "0"}
    governor = run(POOL, worker, budget="8G", settings=settings)
    pid = trace.wait("grown", 2)[0].pid
    smaps_were_read = watch_opens(f"/proc/{pid}/smaps", f"/proc/{pid}/smaps_rollup")
    pagemap_was_read = watch_opens(f"/proc/{pid}/pagemap")
    (work / "go").touch()

    assert "anonymous" in governor.wait_event("leak")["message"]
    assert not smaps_were_read()
    assert pagemap_was_read()


@pytest.fixture(params=[[], WITHOUT_EVENTS], ids=["events", "scans"])
def prefix(request):
    if subprocess.run([*request.param, "true"]).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    return request.param


@pytest.fixture
def sleeper(prefix, run, trace, work, watch_opens):
    """sleeper(steps) gives a stopped worker that is no longer read. When continued, it takes the steps."""

    def start(steps):
        workers = [f"mark=up await={work}/go {steps}", f"await={work}/never"]
        settings = {**BY_SIGNAL, "workers.high": "32M"}
        governor = run(POOL, "--replacement", "hold", *workers, settings=settings, prefix=prefix)
        pid, sibling = trace.workers(2)
        trace.wait("up")
        os.kill(pid, signal.SIGSTOP)
        was_read = watch_opens(f"/proc/{pid}/stat", f"/proc/{pid}/status")
        sibling_was_read = watch_opens(f"/proc/{sibling}/stat")

        def is_passed_over():
            was_read()
            return all(wait_for(sibling_was_read) for _ in range(5)) and not was_read()

        wait_for(is_passed_over)
        (work / "go").touch()
        return governor, pid

    return start


@pytest.mark.parametrize("steps", ["grow=50M rest", "thread=grow=50M", "child grow=50M rest"])
def test_a_sleeper_is_not_read_until_it_grows_or_forks(sleeper, steps):
    governor, pid = sleeper(steps)
    os.kill(pid, signal.SIGCONT)
    assert governor.wait_event("recycle")["bytes"] > 32 * MIB


def test_the_memory_of_a_sleeper_is_gone_once_it_is_killed(prefix, run, trace, work):
    """Its parent does not reap it, and it is no worker's top process, which a pidfd would report."""
    control = ["--socket", work / "control"]
    governor = run("sh", "-c", f"({HOG} grow=50M rest & exec sleep 600); :", options=control, prefix=prefix)

    def weight():
        return json.loads(memgov("status", "--json", *control).stdout)["workloads"][0]["weight"]

    pid = trace.wait("grown")[0].pid
    wait_for(lambda: weight() > 50 * MIB)
    holds_for(lambda: weight() > 50 * MIB, 1)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: weight() < 25 * MIB, seconds=25)
    assert not governor.events("oom")


def test_shared_memory_of_large_processes_counts_once(run, trace):
    forks = "orphan=rewrite " * 3
    governor = run(HOG, f"map-shared=100M {forks} sleep=1.5 mark=done hold", budget="2G")
    trace.wait("done")
    assert 95 * MIB < peak_of(governor) < 250 * MIB


@pytest.mark.parametrize("helper", ["exec {hog} {steps}", "{hog} {steps} & exec {hog} await={work}/go"])
def test_children_from_before_the_exec_and_their_orphans_are_not_the_workloads(run, trace, work, helper):
    if subprocess.run([*WITHOUT_EVENTS, "true"]).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    helper = helper.format(hog=HOG, steps="grow=80M hold", work=work)
    script = f'({helper}) & until grep -qs grown {trace.path}; do sleep 0.05; done; exec "$@"'
    steps = f"grow=8M await={work}/go sleep=0.3 spawn=grow=1M hold"
    governor = run(HOG, steps, prefix=[*WITHOUT_EVENTS, "sh", "-c", script, "sh"], budget="400M")
    trace.wait("grown", 2)
    (work / "go").touch()
    trace.wait("grown", 3)
    holds_for(lambda: governor.process.poll() is None, 0.5)
    assert peak_of(governor) < 40 * MIB
