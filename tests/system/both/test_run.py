"""`memgov run` behaves like time or env."""

import os
import pty
import select
import signal
import subprocess
import sys

import pytest

from harness import HOG, MIB, POOL, memgov, memgov_command, wait_for
from harness.process import state_of


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1),
        (["/etc/passwd"], 126),
        (["no-such-command"], 127),
    ],
)
def test_the_exit_status_is_the_commands(command, status):
    assert memgov("run", "--budget", "100M", "--", *command).returncode == status


def test_its_own_failure_is_125_and_starts_nothing(work):
    done = memgov("run", "--events", work / "missing/events", "--", "touch", work / "ran")
    assert done.returncode == 125
    assert "missing/events" in done.stderr
    assert not (work / "ran").exists()


@pytest.mark.slow_in_guest
def test_wrong_usage_is_2():
    assert memgov("run").returncode == 2
    assert memgov("run", "--no-such-option", "--", "true").returncode == 2


@pytest.mark.slow_in_guest
def test_streams_and_environment_pass_through():
    script = 'cat; echo "$GREETING $SET_BY_POLICY"; echo complaint >&2'
    options = ["--set", "environment.SET_BY_POLICY=world"]
    done = memgov(
        "run", *options, "--", "sh", "-c", script, input="in\n", env={**os.environ, "GREETING": "hello"}
    )
    assert done.stdout == "in\nhello world\n"
    assert "complaint" in done.stderr.splitlines()


@pytest.mark.slow_in_guest
@pytest.mark.parametrize(
    ("options", "inherited", "expected"),
    [
        ([], {}, ""),
        (["--policy", "terraform"], {}, str(350 * MIB)),
        (["--set", "workload.go_memory_limit=64M"], {}, str(64 * MIB)),
        (["--policy", "terraform"], {"GOMEMLIMIT": "1GiB"}, "1GiB"),
        (["--policy", "terraform"], {"GOMEMLIMIT": ""}, str(350 * MIB)),
        (["--policy", "terraform", "--set", "environment.GOMEMLIMIT=off"], {}, "off"),
        (["--policy", "terraform", "--set", "workload.go_memory_limit=none"], {}, ""),
        (["--policy", "terraform", "--set", "workload.mode=observe"], {}, ""),
    ],
)
def test_go_is_told_of_the_budget_unless_the_user_has_spoken(options, inherited, expected):
    environment = {name: value for name, value in os.environ.items() if name != "GOMEMLIMIT"} | inherited
    done = memgov("run", "--budget", "500M", *options, "--", "printenv", "GOMEMLIMIT", env=environment)
    assert (done.stdout.strip(), done.returncode) == (expected, 0 if expected else 1)


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("options", [[], ["--policy", "terraform"]])
def test_huge_pages_are_off_only_where_the_policy_says_so(options):
    command = ["grep", "THP_enabled", "/proc/self/status"]
    plain = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert memgov("run", *options, "--", *command).stdout == ("THP_enabled:\t0\n" if options else plain)


@pytest.mark.parametrize("command", [["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]])
def test_the_command_inherits_no_descriptor_or_signal_state(command):
    plain = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    assert memgov("run", "--", *command).stdout == plain.stdout


def test_signals_reach_the_command(run, trace):
    governor = run(POOL, "--status=3", "hold")
    trace.workers(1)
    sent = [signal.SIGHUP, signal.SIGUSR1]
    for count, number in enumerate(sent, 1):
        governor.process.send_signal(number)
        trace.wait("signal", count)

    assert governor.stop(signal.SIGINT) == 3
    assert [entry.value for entry in trace.entries("signal", trace.master())] == [*sent, signal.SIGINT]


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self):
        self.fd, theirs = pty.openpty()
        shell = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
        environment = {**os.environ, "PS1": "ready> ", "HISTFILE": ""}
        self.shell = subprocess.Popen(shell, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        self.unread = ""

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, text):
        def seen():
            while select.select([self.fd], [], [], 0)[0]:
                self.unread += os.read(self.fd, 4096).decode(errors="replace")
            return text in self.unread

        wait_for(seen, f"{text!r} on the terminal")
        self.unread = self.unread.partition(text)[2]


@pytest.fixture
def terminal(trace, on_failure):
    terminal = Terminal()
    on_failure("terminal", lambda: terminal.unread)
    terminal.expect("ready> ")
    yield terminal
    os.close(terminal.fd)
    terminal.shell.wait(10)


def test_the_command_reads_from_the_terminal(terminal):
    terminal.type(
        " ".join(memgov_command("run", "--", "sh -c 'test -t 0 && echo $((6*7)) && sed -u s/i/o/\\;q'\n"))
    )
    terminal.expect("42")
    terminal.type("ping\n")
    terminal.expect("pong")
    terminal.expect("ready> ")


def test_job_control_works(terminal, trace):
    terminal.type(" ".join(memgov_command("run", "--", HOG, "hold\n")))
    hog = trace.wait("start")[0].pid

    terminal.type("\x1a")
    terminal.expect("Stopped")
    wait_for(lambda: state_of(hog) == "T")
    terminal.type("fg\n")
    wait_for(lambda: state_of(hog) != "T")

    terminal.type("\x03")
    terminal.expect("ready> ")
    terminal.expect("ready> ")
    terminal.type("echo status $?\n")
    terminal.expect("status 130")


# A shell runs its trap once for all the signals that came during a command, so it cannot count them.
COUNT_INTERRUPTS = """
import os, signal
def mark(event):
    with open(os.environ["HOG_TRACE"], "a") as trace:
        trace.write(f"0 {os.getpid()} {event} 0\\n")
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
mark("ready")
seconds = 600
while signal.sigtimedwait([signal.SIGINT], seconds):
    mark("interrupted")
    seconds = 1
mark("done")
"""


@pytest.mark.slow_in_guest
def test_ctrl_c_reaches_the_command_once(terminal, trace, work):
    (work / "count.py").write_text(COUNT_INTERRUPTS)
    terminal.type(" ".join(memgov_command("run", "--", sys.executable, f"{work}/count.py\n")))
    trace.wait("ready")
    terminal.type("\x03")
    trace.wait("done")
    assert len(trace.entries("interrupted")) == 1
