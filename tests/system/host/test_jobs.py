"""The jobserver's books, `memgov job`, the peak cache and the presets: what needs no cgroup."""

import os
import shutil
import signal

import pytest

from harness import HOG, MIB, POOL, alive, holds_for, memgov, wait_for
from harness.jobs import is_frozen, makefile, most_at_once, pool_path, steadily, tokens_in, xargs
from harness.paths import MEMGOV

MAKE = ["--policy", "make"]
BATCH = ["--policy", "batch"]
PATIENT = {"workers.max_stall": "10min"}
FOUR = {"throttle.max": 4}


def gated(work, n):
    return [f"await={work}/go"] * n


def finish_four_at_a_time(r, trace, work, n_jobs):
    trace.wait("start", 4)
    holds_for(lambda: len(trace.entries("start")) == 4, 0.8)
    (work / "go").touch()
    assert r.wait() == 0
    assert (most_at_once(trace), len(trace.entries("exit"))) == (4, n_jobs)
    assert [e for e in r.events("warn") if e["reason"] != "no-enforcement"] == []


def tool(name):
    """`make test-builds` puts newer tools there."""
    return os.path.join(os.environ["BUILD_TOOLS"], name)


NEWER = pytest.mark.slow, pytest.mark.skipif("BUILD_TOOLS" not in os.environ, reason="see make test-builds")


def ninja_file(work, jobs):
    rules = "".join(f"build job{i}: hog\n  steps = {steps}\n" for i, steps in enumerate(jobs))
    (work / "build.ninja").write_text(f"rule hog\n  command = {HOG} $steps\n{rules}")


@pytest.mark.parametrize("style", ["auto", "pipe"])
def test_make_takes_its_parallelism_from_the_pool(run, trace, work, style):
    r = run(
        "make", "-f", makefile(work, gated(work, 7)), options=MAKE, settings={**FOUR, "throttle.style": style}
    )
    finish_four_at_a_time(r, trace, work, 7)


@pytest.mark.parametrize("style", [pytest.param(style, marks=NEWER) for style in ("auto", "pipe", "fifo")])
def test_make_4_4_takes_every_style(run, trace, work, style):
    r = run(
        tool("make"),
        "-f",
        makefile(work, gated(work, 7)),
        options=MAKE,
        settings={**FOUR, "throttle.style": style},
    )
    finish_four_at_a_time(r, trace, work, 7)


@pytest.mark.parametrize("style", [pytest.param(style, marks=NEWER) for style in ("auto", "fifo")])
def test_ninja_1_13_takes_tokens(run, trace, work, style):
    ninja_file(work, gated(work, 7))
    r = run(
        tool("ninja"), "-C", work, options=["--policy", "ninja"], settings={**FOUR, "throttle.style": style}
    )
    finish_four_at_a_time(r, trace, work, 7)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_cargo_takes_tokens(run, trace, work):
    script = f'fn main() {{ std::process::Command::new("{HOG}").arg("await={work}/go").status().unwrap(); }}'
    names = [f"crate{i}" for i in range(6)]
    (work / "Cargo.toml").write_text(f'[workspace]\nresolver = "2"\nmembers = {names}\n')
    for name in names:
        (work / name / "src").mkdir(parents=True)
        (work / name / "Cargo.toml").write_text(f'[package]\nname = "{name}"\nedition = "2021"\n')
        (work / name / "src/lib.rs").touch()
        (work / name / "build.rs").write_text(script)
    r = run("cargo", "build", "--offline", options=["--policy", "cargo"], settings=FOUR, cwd=work)
    finish_four_at_a_time(r, trace, work, 6)


def test_under_a_script_and_recursive_make_the_worker_is_the_job(run, trace, work):
    inner = makefile(work, [f"{steadily(40, 40)} mark=full sleep=0.7"] * 4, "inner.mk")
    (work / "Makefile").write_text(f"all:\n\t+cd / && $(MAKE) -f {inner}\n")
    r = run("sh", "-c", f"make -C {work} | cat", budget="110M", options=MAKE, settings=FOUR)

    assert r.wait() == 0
    assert set(r.pids("freeze")) & set(trace.pids("start"))
    assert most_at_once(trace) == 4
    assert most_at_once(trace, "full") <= 2


def test_inherited_makeflags_are_kept(work):
    env = {**os.environ, "MAKEFLAGS": "k -j99 -- NAME=value"}
    (work / "Makefile").write_text("all:\n\t@echo $(NAME) $$MAKEFLAGS\n")
    words = memgov("run", *MAKE, "--set", "throttle.max=3", "--", "make", cwd=work, env=env).stdout.split()
    assert words[:3] == ["value", "k", "-j3"]


@pytest.mark.parametrize("client", ["make -j6", "ninja -j6"])
def test_a_client_that_leaves_or_ignores_the_pool_is_reported_and_frozen(run, trace, work, client):
    makefile(work, gated(work, 6))
    ninja_file(work, gated(work, 6))
    r = run(*client.split(), options=MAKE, settings=FOUR, cwd=work)

    assert "without a token" in r.wait_event("warn", reason="pool-ignored")["message"]
    trace.wait("start", 4)
    wait_for(lambda: len([pid for pid in set(r.pids("freeze")) if is_frozen(pid)]) == 2)
    (work / "go").touch()
    assert r.wait() == 0
    assert len(r.events("warn", reason="pool-ignored")) == 1


def test_tokens_of_a_killed_holder_are_replaced(run, trace, work):
    inner = makefile(work, ["hold"] * 4, "inner.mk")
    r = run("sh", "-c", f"make -f {inner}; exec {HOG} hold", options=MAKE, settings=FOUR)
    jobs = trace.wait("start", 4)
    pool = pool_path(jobs[0].value)
    assert tokens_in(pool) == 0

    for pid in [jobs[0].value, *(job.pid for job in jobs)]:
        os.kill(pid, signal.SIGKILL)
    r.wait_event("warn", reason="tokens-restored")
    wait_for(lambda: tokens_in(pool) == 3)
    holds_for(lambda: tokens_in(pool) == 3, 0.5)


def test_tokens_that_were_never_taken_are_removed(run, trace):
    r = run(HOG, "hold", options=MAKE, settings=FOUR)
    pool = pool_path(trace.wait("start")[0].pid)
    with open(pool, "w") as fifo:
        fifo.write("+" * 50)

    r.wait_event("warn", reason="tokens-surplus")
    wait_for(lambda: tokens_in(pool) == 3)
    r.stop()
    assert not os.path.exists(os.path.dirname(pool))


def test_max_stall_gives_a_frozen_job_its_turn(run, trace, work):
    settings = {"throttle.max": 1, "workers.max_stall": "500ms"}
    r = run(*xargs(work, [f"await={work}/go mark=up hold"] * 2, 2), options=BATCH, settings=settings)
    frozen = r.wait_event("thaw", reason="max-stall")["pid"]
    (work / "go").touch()
    trace.wait("up", pid=frozen)


@pytest.mark.slow
def test_a_known_heavy_job_is_held_at_its_start(run, trace, work):
    build = makefile(work, [f"sleep=0.3 {steadily(60, 60)} mark=full sleep=0.5"] * 2)

    def first_freeze(**settings):
        r = run("make", "-f", build, budget="100M", options=MAKE, settings={**FOUR, **settings})
        assert r.wait() == 0
        return r.events("freeze")[0]["bytes"]

    assert first_freeze() > 8 * MIB
    assert first_freeze() < 8 * MIB
    assert first_freeze(**{"throttle.remember": "no"}) > 8 * MIB
    assert most_at_once(trace, "full") == 1


@pytest.mark.parametrize(
    "damage", [b"", b"memgov-peaks 1\n\xff\0", b"memgov-peaks 9\n", bytes(2 * MIB)], ids=len
)
def test_a_damaged_cache_is_ignored_with_a_warning_and_replaced(run, work, damage):
    cache = work / "cache/memgov/peaks"
    cache.parent.mkdir(parents=True)
    cache.write_bytes(damage)
    command = [MEMGOV, "job", "--", HOG, "grow=5M sleep=0.3"]

    r = run(*command)
    assert r.wait() == 0
    assert str(cache) in r.wait_event("warn", reason="bad-cache")["message"]
    assert cache.read_text().startswith("memgov-peaks 1\n")
    again = run(*command)
    assert again.wait() == 0
    assert not again.events("warn", reason="bad-cache")


def test_without_a_throttle_jobs_only_queue(run, trace, work):
    # Two must fit beside the six `memgov job` processes, which weigh 5 MiB each with the sanitizers.
    jobs = ["rate=300M grow=100M sleep=0.4"] * 6
    first = run(*xargs(work, jobs, 6, "--"), budget="300M")
    assert first.wait() == 0
    assert most_at_once(trace, pids=trace.pids("start")[:2]) == 1
    assert most_at_once(trace) == 2
    assert first.events("hold", reason="no-room")
    assert not first.events("freeze")

    trace.path.write_text("")
    assert run(*xargs(work, jobs, 6, "--"), budget="300M").wait() == 0
    assert most_at_once(trace, pids=trace.pids("start")[:2]) == most_at_once(trace) == 2


@pytest.mark.slow
def test_new_jobs_are_taken_to_be_like_the_heaviest_of_the_last_run(run, trace, work):
    assert run(*xargs(work, ["grow=60M sleep=0.5"], 6, "--"), budget="100M").wait() == 0
    trace.path.write_text("")
    assert run(*xargs(work, ["sleep=0.3"] * 6, 6, "--"), budget="100M").wait() == 0
    assert most_at_once(trace) == 1


def test_a_job_that_waits_for_a_queued_one_is_explained_and_relieved(run, work):
    script = (
        f"cd {work}; mkfifo pipe; {MEMGOV} job -- cp pipe out & {MEMGOV} job -- sh -c 'echo hi >pipe'; wait"
    )
    r = run("sh", "-c", script, settings={"workers.max_stall": "100ms"})
    assert r.wait() == 0
    assert "waits to start" in r.stderr


@pytest.mark.parametrize("job", [(), ("--",)])
def test_an_interrupted_job_leaves_no_peak(run, trace, work, job):
    r = run(*xargs(work, ["grow=20M sleep=0.2 mark=up hold"] * 2, 2, *job), options=BATCH)
    trace.wait("up", 2)
    os.killpg(r.pid, signal.SIGINT)
    r.wait()

    # At most the note of the heaviest job, which only makes the next run more careful.
    cache = work / "cache/memgov/peaks"
    assert not cache.exists() or cache.read_text().endswith("end 1\n")


def test_a_signal_to_the_group_reaches_a_job_once(run, trace):
    r = run("sh", "-c", f"trap : USR1; {MEMGOV} job -- {HOG} ignore-term mark=up hold; :")
    parent = trace.wait("start")[0].value
    trace.wait("up")
    wait_for(lambda: os.getpgid(parent) != r.pid)
    os.killpg(r.pid, signal.SIGUSR1)
    trace.wait("signal")
    holds_for(lambda: len(trace.entries("signal")) == 1, 0.3)


def test_size_replaces_the_estimate(run, trace, work):
    r = run(*xargs(work, gated(work, 7), 7, "--size", "220M", "--"), budget="1100M", settings=PATIENT)
    finish_four_at_a_time(r, trace, work, 7)


def test_a_job_is_one_worker_whatever_it_starts(run, trace, work):
    build = makefile(work, ["grow=20M sleep=0.5"] * 2)
    r = run(MEMGOV, "job", "--", MEMGOV, "job", "--", "make", "-j2", "-f", build, options=BATCH)
    assert r.wait() == 0
    job, _whole_run = (work / "cache/memgov/peaks").read_text().splitlines()[1:-1]
    assert int(job.split()[1]) > 40 * MIB


@pytest.mark.parametrize(
    ("command", "status"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137), (["/no/such"], 127), (["/"], 126)],
)
def test_a_job_that_fails_by_itself_is_not_retried(run, command, status):
    r = run(MEMGOV, "job", "--retry", "--", *command)
    assert r.wait() == status
    assert not r.events("hold", reason="retry")


def test_job_passes_signals_on(run, trace):
    r = run(MEMGOV, "job", "--", HOG, "hold")
    os.kill(trace.wait("start")[0].value, signal.SIGTERM)
    assert r.wait() == 0
    assert trace.entries("signal")[0].value == signal.SIGTERM


def test_waiting_jobs_start_when_memgov_is_killed(run, trace, work):
    r = run(*xargs(work, gated(work, 3), 3, "--"), settings=PATIENT)
    r.wait_events("hold", 2, reason="no-room")
    r.stop(signal.SIGKILL)
    trace.wait("start", 3)


def test_waiting_jobs_do_not_start_when_the_batch_is_ended(run, trace, work):
    script = f'trap "exit 1" TERM; for i in 1 2 3; do {MEMGOV} job -- {HOG} hold & done; wait'
    r = run("bash", "-c", script, settings=PATIENT)
    waiting = [event["pid"] for event in r.wait_events("hold", 2, reason="no-room")]
    trace.wait("start")
    r.stop()
    wait_for(lambda: not any(map(alive, waiting)))
    assert len(trace.entries("start")) == 1


def test_a_job_from_outside_the_workload_is_not_served(run, trace, work):
    run("sh", "-c", f"echo $MEMGOV_JOB_SOCKET >{work}/name; exec {HOG} hold")
    trace.wait("start")
    done = memgov("job", "--", "true", env={"MEMGOV_JOB_SOCKET": (work / "name").read_text().strip()})
    assert done.returncode == 0
    assert "does not answer" in done.stderr


def test_job_outside_run_warns_and_runs():
    done = memgov("job", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "not under 'memgov run'" in done.stderr


@pytest.mark.parametrize("arguments", [[], ["--size", "lots", "true"], ["--size"], ["--nope", "true"]])
def test_wrong_usage_of_job(arguments):
    done = memgov("job", *arguments)
    assert done.returncode == 2
    assert done.stderr.startswith("memgov: job: ")


@pytest.mark.parametrize("method", [pytest.param("signal", marks=pytest.mark.slow), "command"])
def test_a_pool_shrinks_and_grows_back(run, trace, work, method):
    settings = {"throttle.method": method, "throttle.min": 2, "throttle.settle": "500ms"}
    if method == "command":
        for direction, name in ("down", "TTOU"), ("up", "TTIN"):
            settings[f"throttle.{direction}_command"] = f"xargs -a {work}/master kill -{name}"
    worker = f"await={work}/load grow=31M await={work}/calm free hold"
    r = run(POOL, "--replacement", "hold", *[worker] * 4, budget="100M", settings=settings)
    (work / "master").write_text(str(trace.master()))
    trace.workers(4)

    (work / "load").touch()
    trace.wait("reap", 2)
    holds_for(lambda: not r.events("unthrottle"), 1.5)
    (work / "calm").touch()
    trace.wait("fork", 6)
    holds_for(lambda: len(trace.entries("fork")) == 6, 1.5)
    assert (len(r.events("throttle")), len(r.events("unthrottle"))) == (2, 2)
