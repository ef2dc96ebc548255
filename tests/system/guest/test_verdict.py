"""The last words of `run` when memory is the cause."""

import re
import signal

import pytest

from harness import AS_USER, HOG, MIB, alive, cgroup_of, holds_for, sh, wait_for

# Whoever allocates while a victim's pages are being freed can set off a second kill, of the next largest.
# So that only the hog can be the victim, all else in a container is exempt.
EXEMPT = ["choom", "-n", "-1000", "--"]
VICTIM = f"choom -n 0 -- {HOG}"


def container(limit):
    """The proc back end inside a limit that somebody else set."""
    prefix = ["systemd-run", "--quiet", "--scope", "-p", f"MemoryMax={limit}", "-p", "OOMPolicy=continue"]
    return {"prefix": [*prefix, *EXEMPT], "options": ["--backend", "proc"]}


def budgeted(limit):
    return {"budget": limit, "options": []}


@pytest.fixture(params=[budgeted, container])
def run_within(request, run):
    def start(limit, *command, options=()):
        keywords = request.param(limit)
        keywords["options"] += options
        return run(*command, **keywords)

    return start


def cause_of(r):
    (event,) = r.events("warn", reason="out-of-memory") + r.events("warn", reason="slowed")
    assert event["message"] in r.stderr
    return event["message"]


def suggestion_in(message):
    return re.search(r"--budget (\S+?[MG])", message)[1]


def test_a_kill_is_explained_and_the_suggested_budget_does(run_within, trace):
    command = ["sh", "-c", f"{VICTIM} name=eater rate=80M grow=80M || exit 1"]
    r = run_within("48M", *command)
    assert r.wait() == 1

    message = cause_of(r)
    victim = trace.entries("start")[0].pid
    assert "failed because it ran out of memory" in message
    assert f"(pid {victim}, " in message
    assert "at the 48 MiB budget" in message
    assert "eater held" in message

    again = run_within(suggestion_in(message), *command, options=["--quiet"])
    assert (again.wait(), again.stderr) == (0, "")


def test_a_wrapper_is_not_blamed_for_what_its_launcher_holds(run):
    command = ["timeout", "10m", HOG, "rate=40M", "grow=1G"]
    r = run(*command, budget="32M", settings={"workers.launchers": "hog"})
    assert r.wait() == 137
    assert "At the peak, hog held" in cause_of(r)


@pytest.mark.parametrize(("options", "status"), [(["--quiet"], 0), (["--strict"], 137)])
def test_a_kill_behind_status_0_is_told(run_within, options, status):
    r = run_within("32M", "sh", "-c", f"{VICTIM} rate=80M grow=1G; true", options=options)
    assert r.wait() == status
    assert "reported success, but it ran out of memory" in cause_of(r)


def test_the_kill_of_the_leader_is_told(run_within):
    r = run_within("32M", *VICTIM.split(), "grow=1G")
    assert r.wait() == 137
    assert "failed because it ran out of memory: hog" in cause_of(r)


def test_thrashing_with_no_kill_is_seen_and_explained(run_within, work):
    sh("dd", "if=/dev/zero", f"of={work}/data", "bs=1M", "count=48", "oflag=direct")
    r = run_within("48M", *VICTIM.split(), f"grow=30M file={work}/data scan=600")
    warning = r.wait_event("warn", reason="thrashing")["message"]
    assert re.search(r"stalled on memory [\d.]+% of the time \(threshold 10%\)", warning)
    r.stop()

    message = cause_of(r)
    assert "thrashed" in message
    assert not r.events("oom")
    assert r.events("warn", reason="slowed")[0]["amount"] > (30 + 48) * MIB


def test_a_neighbours_kill_is_not_blamed_on_the_run(work, trace, units):
    script = (
        f"memgov run --strict --backend proc --events {work}/events -- {HOG} grow=8M await={work}/end & "
        f"until grep -q grown {trace.path}; do sleep 0.1; done; {VICTIM} grow=1G; "
        f"touch {work}/end; wait $!; echo $? >{work}/status.new; mv {work}/status.new {work}/status"
    )
    (work / "script").write_text(script)
    units.start(*EXEMPT, "sh", work / "script", MemoryMax="48M", OOMPolicy="continue")
    wait_for((work / "status").exists)

    events = (work / "events").read_text()
    assert (work / "status").read_text() == "0\n"
    assert "kill-nearby" in events
    assert "out-of-memory" not in events


def test_in_an_unprivileged_container_the_limit_is_found_and_a_kill_told(run):
    """As Docker sets it up: a cgroup namespace, a read-only cgroupfs, no systemd and no root."""
    enter = (
        "umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && "
        'mount -o remount,bind,ro /sys/fs/cgroup && mount -t tmpfs none /run && exec "$@"'
    )
    prefix = [
        *container("32M")["prefix"],
        "unshare",
        "--cgroup",
        "--mount",
        "sh",
        "-c",
        enter,
        "sh",
        *AS_USER,
    ]
    r = run("sh", "-c", f"{VICTIM} rate=80M grow=1G; true", options=["--strict"], prefix=prefix)
    assert r.wait() == 137
    assert r.events("warn", reason="no-enforcement")
    assert "at the 32 MiB budget" in cause_of(r)


def test_a_kill_is_told_even_if_the_command_is_gone_before_memgov_looks(run, trace, work):
    r = run("sh", "-c", f"{HOG} await={work}/go grow=80M || exit 1", budget="48M")
    [started] = trace.wait("start")
    group = wait_for(lambda: (path := cgroup_of(started.pid)).name.startswith("worker-") and path)
    wait_for(lambda: (group / "memory.high").read_text() != "max\n")

    r.process.send_signal(signal.SIGSTOP)
    for each in (group, group.with_name("leader")):
        (each / "memory.high").write_text("max")
    (work / "go").touch()
    wait_for(lambda: not alive(started.value))
    holds_for(group.exists, 1)
    r.process.send_signal(signal.SIGCONT)

    assert r.wait() == 1
    assert r.pids("oom") == [started.pid]
