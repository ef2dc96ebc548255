"""Relief, with the lines of docs/relief.md in real services."""

import ctypes
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import CHECKOUT, HOG, MIB, POOL, alive, holds_for, memgov, sh, wait_for
from harness.verbs import ask, say

PAGE = (CHECKOUT / "docs/relief.md").read_text()
APPS = CHECKOUT / "tests/system/apps/relief"
PYTHON = "/usr/bin/python3"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--groups=5,6"]
BY_SIGNAL = {"relief.method": "signal", "workers.high": "90M", "workers.sustain": "100ms"}
# Only its ballast takes a service past this limit, so it is never asked while it fills its cache.
SERVICE = {**BY_SIGNAL, "workers.high": "200M", "relief.wait": "20s"}
JVM = {"workload.preset": "jvm", "workers.high": "130M", "relief.interval": "1s"}
RECYCLED = {"workers.high": "32M", "workers.sustain": "100ms", "recycle.method": "signal"}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


def manual(language, index=0):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[index]


# Each keeps one block in twenty, so freeing the rest returns nothing by itself.
PYTHON_SERVICE = """
import time
def drop_caches():
    cache[:] = cache[19::20]
{}
cache = [b"x" * (30000 + i % 2) for i in range(4000)]
ballast = b"x" * 100_000_000
time.sleep(600)
"""
RUBY_SERVICE = """
def drop_caches = $cache = $cache.each_slice(20).map(&:last)
{}
$cache = Array.new(4000) {{ "x" * 30_000 }}
$ballast = "x" * 100_000_000
sleep
"""
NODE_SERVICE = """
let cache = [];
const dropCaches = () => {{ cache = []; }};
{}
for (let i = 0; i < 4000; i++) cache.push(new Array(4000).fill(i));
globalThis.ballast = Buffer.alloc(100_000_000, 1);
setInterval(() => {{}}, 1000);
"""


def service(language, work):
    if language == "c":
        (work / "manual.h").write_text(manual("c"))
        sh("cc", "-Wall", "-Werror", "-pthread", "-I", work, "-o", work / "service", APPS / "service.c")
        return [work / "service"]
    return {
        "python": [PYTHON, "-c", PYTHON_SERVICE.format(manual("python"))],
        "ruby": ["ruby", "-e", RUBY_SERVICE.format(manual("ruby"))],
        "js": ["node", "-e", NODE_SERVICE.format(manual("js"))],
    }[language]


def assert_relieved(governor):
    relieved = governor.wait_event("relieved", reason="gave-back")
    asked = governor.events("relief")[-1]
    assert relieved["amount"] == asked["bytes"] - relieved["bytes"] > 30 * MIB
    assert alive(relieved["pid"])
    assert not governor.events("recycle")
    return asked


def workload(socket):
    return ask("status", "--socket", socket)["workloads"][0]


def problems(socket):
    return {problem.get("key"): problem for problem in workload(socket)["problems"]}


@pytest.mark.parametrize("language", ["c", "python", "ruby", "js"])
def test_the_manual_s_handler_gives_memory_back(run, work, language):
    governor = run(*service(language, work), settings=SERVICE)
    asked = assert_relieved(governor)
    assert (asked["signal"], asked["pids"], asked["reason"]) == ("URG", [asked["pid"]], "above-high")


def test_behind_a_wrapper_relief_saves_a_restart_and_status_tells(run, work):
    settings = {**SERVICE, "recycle.method": "restart"}
    command = ["sh", "-c", '"$@"; exit', "sh", *service("python", work)]
    # It grows so fast that under a real budget its recycle could not wait.
    governor = run(*command, budget="1T", settings=settings, options=["--socket", work / "s"])
    asked = assert_relieved(governor)
    assert Path(f"/proc/{asked['pids'][0]}/comm").read_text() == "python3\n"

    status = workload(work / "s")
    assert (status["n_relieved"], status["n_not_relieved"]) == (1, 0)
    assert status["relieved_bytes"] == governor.events("relieved")[0]["amount"]
    assert "1 of 1 requests helped" in say("status", "--socket", work / "s")
    assert "gave back" in say("why", "--events", governor.events_path)


def test_pressure_reaches_the_manual_s_watcher_and_leaves_no_socket(run):
    lines = manual("python") + manual("python", 1) + "assert 'MEMORY_PRESSURE_WRITE' not in os.environ\n"
    lines += "print(path, flush=True)"
    settings = {**SERVICE, "relief.method": "pressure"}
    prefix = ["env", "MEMORY_PRESSURE_WRITE=eA==", "MEMORY_PRESSURE_WATCH=/dev/null"]
    governor = run(PYTHON, "-c", PYTHON_SERVICE.format(lines), settings=settings, prefix=prefix)
    asked = assert_relieved(governor)
    assert asked["pids"] == [asked["pid"]]
    assert "signal" not in asked

    path = Path(governor.stdout.strip())
    assert path.is_socket()
    governor.stop()
    assert not path.parent.exists()


def test_the_manual_s_sd_event_service_is_relieved_and_stays_calm_without_memgov(run, work):
    library = Path(os.environ.get("LIBSYSTEMD", "libsystemd.so.0"))
    if not hasattr(ctypes.CDLL(str(library)), "sd_event_add_memory_pressure"):
        pytest.skip("it needs libsystemd 254")
    (work / "manual.h").write_text(manual("c", 1))
    link = [library, f"-Wl,-rpath,{library.parent}"] if library.is_absolute() else ["-lsystemd"]
    sh("cc", "-Wall", "-Werror", "-I", work, "-o", work / "service", APPS / "sd-event.c", *link)

    governor = run(
        work / "service", settings={**BY_SIGNAL, "relief.method": "pressure", "relief.wait": "20s"}
    )
    assert_relieved(governor)
    # Each line is a turn of its event loop.
    turns = governor.stdout.count("\n")
    governor.stop(signal.SIGKILL)
    wait_for(lambda: governor.stdout.count("\n") > turns)
    holds_for(lambda: governor.stdout.count("\n") < turns + 20, 0.5)


@pytest.mark.parametrize(
    ("relief", "key", "words"),
    [
        ({"relief.method": "signal", "relief.signal": "USR1"}, "relief.method", "no handler"),
        ({"relief.method": "pressure"}, "relief.method", "MEMORY_PRESSURE_WATCH"),
        ({"relief.method": "command", "relief.command": "no-such-program"}, "relief.command", "cannot start"),
        ({"workload.preset": "jvm"}, "relief.command", "status 3"),
    ],
)
def test_what_cannot_be_asked_is_unharmed_and_is_a_problem(run, work, relief, key, words):
    command = [PYTHON, "-c", "import time; cache = b'x' * 2**26; time.sleep(600)"]
    settings = {"workers.high": "32M", "workers.sustain": "100ms", **relief}
    governor = run(*command, settings=settings, options=["--socket", work / "s"])
    governor.wait_event("start")
    problem = wait_for(lambda: problems(work / "s").get(key))
    assert words in problem["finding"]
    assert problem["fix"]
    assert workload(work / "s")["state"] == "degraded"
    assert governor.stop() == 128 + 15


def test_a_worker_that_it_does_not_help_is_recycled(run, trace):
    relief = {"relief.method": "command", "relief.command": "true", "relief.wait": "500ms"}
    pool = [POOL, "--replacement", "hold", "grow=48M hold", "hold"]
    governor = run(*pool, budget="1T", settings=RECYCLED | relief)
    heavy, _ = trace.workers(2)
    governor.wait_event("recycled")
    course = [(event["action"], event["reason"]) for event in governor.events(pid=heavy)]
    assert course[:3] == [("relief", "above-high"), ("warn", "not-relieved"), ("recycle", "above-high")]
    assert governor.events(reason="not-relieved")[0]["amount"] == 0


def test_a_command_that_hangs_does_not_end_the_worker(run):
    relief = {"relief.method": "command", "relief.command": "sleep 600", "recycle.hook_timeout": "200ms"}
    governor = run(HOG, "grow=48M", "hold", settings={**BY_SIGNAL, "workers.high": "32M", **relief})
    assert "hook_timeout" in governor.wait_event("warn", reason="hook-failed")["message"]
    assert alive(governor.events("relief")[0]["pid"])
    assert not governor.events("kill")


def test_a_master_gets_no_signal(run):
    master = """
import os, signal, time
if os.fork() > 0:
    signal.signal(signal.SIGURG, lambda *_: os._exit(9))
    cache = b"x" * 2**27
time.sleep(600)
"""
    governor = run(PYTHON, "-c", master, settings={**BY_SIGNAL, "workers.sustain": "500ms"})
    assert "master" in governor.wait_event("warn", reason="not-asked")["message"]
    assert governor.stop() == 128 + 15


def test_observe_mode_runs_nothing(run, work):
    relief = {"relief.method": "command", "relief.command": f"touch {work}/ran", "workload.mode": "observe"}
    governor = run(POOL, "grow=48M hold", "hold", budget="1T", settings=RECYCLED | relief)
    governor.wait_event("recycle")
    assert "would ask" in governor.events("relief", dry_run=True)[0]["message"]
    assert not (work / "ran").exists()


@as_root
def test_as_worker_the_command_has_that_user_and_nothing_of_memgov_s(run):
    checks = '[ "$(id -u) $(id -G) $PWD $SECRET" = "65534 65534 5 6 / " ] && [ -O /proc/$MEMGOV_PID ]'
    checks += " && [ /proc/$$/fd/2 -ef /dev/null ] && grep -q ^CapPrm:.0*$ /proc/$$/status && exit 42"
    relief = {"relief.method": "command", "relief.command": f"sh -c '{checks}'", "relief.as_worker": "yes"}
    command = [*NOBODY, PYTHON, "-c", "import time; cache = b'x' * 2**27; time.sleep(600)"]
    governor = run(*command, settings=BY_SIGNAL | relief, prefix=["env", "SECRET=1"])
    assert "status 42" in governor.wait_event("warn", reason="hook-failed")["message"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["relief.method=command"], "needs relief.command"),
        (["relief.method=signal", "relief.signal=KILL"], "does not end a process"),
        (["relief.method=signal", "relief.signal=HUP", "recycle.signal=HUP"], "is the same as"),
        (["relief.method=pressure", "recycle.method=none", "workload.warn_only=yes"], "cannot go with"),
    ],
)
def test_check_refuses(settings, words):
    done = memgov("check", "gunicorn", *(f"--set={setting}" for setting in settings))
    assert done.returncode == 1
    assert words in done.stderr


@pytest.fixture
def java_arguments():
    """In a directory that any user can read."""
    if not shutil.which("jcmd"):
        pytest.skip("it needs a JDK")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        directory = Path(name)
        directory.chmod(0o755)
        sh("javac", "-d", directory, APPS / "Service.java")
        yield ["-XX:+UseG1GC", "-Xms8m", "-cp", directory, "Service"]


@pytest.mark.slow
@as_root
@pytest.mark.parametrize(
    "user",
    [
        NOBODY,
        [*NOBODY, "--inh-caps=+net_bind_service", "--ambient-caps=+net_bind_service"],
        ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs private /tmp; cd /; exec "$@"', "sh", *NOBODY],
    ],
    ids=["plain", "capability", "private-tmp"],
)
def test_the_preset_relieves_another_user_s_jvm(run, java_arguments, user):
    governor = run(*user, "java", *java_arguments, settings=JVM)
    pid = assert_relieved(governor)["pid"]
    assert "thread dump" not in governor.stdout
    assert not Path(f"/tmp/.java_pid{pid}").is_symlink()


@pytest.mark.slow
def test_the_preset_leaves_a_jvm_alone_that_does_not_catch_quit(run, java_arguments):
    governor = run("java", "-Xrs", *java_arguments, settings=JVM)
    assert "status 3" in governor.wait_event("warn", reason="hook-failed")["message"]
    assert governor.stop() == 128 + 15


@pytest.mark.slow
def test_a_missing_handler_shows_before_any_worker_is_due(run, work):
    governor = run(POOL, "grow=4M hold", "hold", settings=BY_SIGNAL, options=["--socket", work / "s"])
    assert "no handler" in governor.wait_event("warn", reason="no-effect")["message"]
    assert workload(work / "s")["state"] == "degraded"
    assert not governor.events(reason="not-asked")
