"""Fixtures, and the choice of tests: host/ runs on the build machine, guest/ in the guest, both/ in each."""

import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, IN_GUEST, sh
from harness.records import Trace
from harness.run import Run
from harness.systemd import Daemon, Journal, Units, systemctl

HERE = Path(__file__).resolve().parent
REPORTS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--list-guest", action="store_true", help="with --collect-only: the guest's tests")
    parser.addoption("--faults", type=int, default=0, help="how many to inject (default: one of each kind)")
    parser.addoption("--recycles", type=int, default=200, help="in the test that nothing piles up")
    parser.addoption("--seed", type=int, default=1, help="of the faults")


def pytest_configure():
    """A shell's background jobs ignore these, and every process of a test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def for_guest(config):
    return IN_GUEST or (config.option.list_guest and config.option.collectonly)


def for_other_side(path, config):
    return path.resolve().is_relative_to(HERE / ("host" if for_guest(config) else "guest"))


def pytest_ignore_collect(collection_path, config):
    return for_other_side(collection_path, config) or None


def needs_other_boot(item):
    marker = item.get_closest_marker("boot")
    return IN_GUEST and marker and marker.args[0] not in Path("/proc/cmdline").read_text().split()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Files named on the command line are collected whatever the hook above says."""
    items[:] = [
        item for item in items if not for_other_side(item.path, config) and not needs_other_boot(item)
    ]
    for item in items:
        if for_guest(config) and item.get_closest_marker("slow_in_guest"):
            item.add_marker("slow")
        if BUILD.name == "static" and item.get_closest_marker("needs_top"):
            item.add_marker(pytest.mark.skip(reason="the static program has no top"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when == "call":
        report.sections += [(title, make()) for title, make in item.stash.get(REPORTS, [])]


@pytest.fixture
def on_failure(request):
    """on_failure(title, function): show the function's text if the test fails."""
    return lambda title, make: request.node.stash.setdefault(REPORTS, []).append((title, make))


@pytest.fixture
def work(tmp_path, tmp_path_factory):
    """The test's own directory. In the guest, every user can write to it."""
    if IN_GUEST:
        tmp_path_factory.getbasetemp().chmod(0o755)
        tmp_path.chmod(0o777)
    return tmp_path


@pytest.fixture(autouse=True)
def private_cache(work, monkeypatch):
    """What memgov remembers of one test must not reach the next, nor the developer's home."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(work / "cache"))


@pytest.fixture
def trace(work, monkeypatch, on_failure):
    """What every hog and pool of this test saw. They are killed afterwards."""
    trace = Trace(work / "trace")
    monkeypatch.setenv("HOG_TRACE", str(trace.path))
    on_failure("trace", lambda: trace.path.read_text()[-4000:])
    yield trace
    trace.kill_all()


@pytest.fixture
def run(work, trace, on_failure):
    """run(*command, budget=, settings={"section.key": value}, options=[], prefix=[]) starts a Run."""
    runs = []

    def start(*command, **keywords):
        directory = work / f"run{len(runs)}"
        directory.mkdir()
        directory.chmod(work.stat().st_mode)
        runs.append(Run(directory, command, **keywords))
        on_failure("memgov run", runs[-1].report)
        return runs[-1]

    yield start
    for started in runs:
        started.close()


@pytest.fixture
def outsider(trace):
    """outsider(*command) starts a process that is not governed, and returns its Popen."""
    processes = []

    def start(*command, **popen):
        processes.append(subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **popen))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def guest():
    """Whatever changes the system depends on this."""
    if not IN_GUEST:
        pytest.fail("this test belongs in tests/system/guest")


@pytest.fixture
def journal(guest, work, on_failure):
    journal = Journal(work / "journal.jsonl")
    on_failure("journal", journal.report)
    yield journal
    journal.close()


@pytest.fixture
def units(guest, trace):
    units = Units()
    yield units
    units.close()


@pytest.fixture
def daemon(guest, journal):
    daemon = Daemon()
    yield daemon
    daemon.close()
    # systemd would restart it, and the test could pass all the same.
    for sign in "Sanitizer", "runtime error:", "code=dumped", "status=11/SEGV", "status=6/ABRT":
        assert not journal.messages(sign)


@pytest.fixture
def swap_file(guest, work):
    """Somebody else's, not yet turned on."""
    path = work / "swap"
    sh("fallocate", "--length", "256M", path)
    path.chmod(0o600)
    sh("mkswap", path)
    yield path
    sh("swapoff", path, check=False)


@pytest.fixture
def user_manager(guest):
    """The ordinary user's systemd, for commands behind AS_USER. It would not outlive a restart of D-Bus."""
    systemctl("start", "user@1000.service")
    yield
    systemctl("stop", "user@1000.service")
