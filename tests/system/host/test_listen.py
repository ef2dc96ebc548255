"""`run --listen`, and a replacement that starts beside the command."""

import os
import socket
import sys
from pathlib import Path

import pytest

from harness import alive, holds_for, memgov, wait_for

SERVER = [sys.executable, Path(__file__).resolve().parent.parent / "apps/activated.py"]
RESTART = {"recycle.method": "restart", "workers.high": "32M", "workers.sustain": "100ms"}
SHOW = """
import os, socket
print(os.environ["LISTEN_PID"] == str(os.getpid()), os.environ["LISTEN_FDNAMES"])
for fd in range(3, 3 + int(os.environ["LISTEN_FDS"])):
    one = socket.socket(fileno=fd)
    print(one.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN), repr(one.getsockname()))
"""


def ask(work, request="pid"):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(45)
        connection.connect(str(work / "socket"))
        connection.sendall(request.encode() + b"\n")
        return int(connection.recv(100))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def serve(run, trace, work):
    def start(*words, budget="400M", settings=None, **popen):
        settings, options = {**RESTART, **(settings or {})}, ["--listen", work / "socket"]
        governor = run(*SERVER, work, *words, budget=budget, settings=settings, options=options, **popen)
        trace.wait("ready")
        return governor

    return start


def test_sockets_are_passed_in_order(work):
    port, name = free_port(), f"memgov-test-{os.getpid()}"
    addresses = [f"--listen=127.0.0.1:{port}", f"--listen={work}/socket", f"--listen=@{name}"]
    lines = memgov("run", *addresses, "--", sys.executable, "-c", SHOW).stdout.splitlines()

    assert lines == [
        "True listen:listen:listen",
        f"1 ('127.0.0.1', {port})",
        f"1 '{work}/socket'",
        f"1 b'\\x00{name}'",
    ]
    assert not (work / "socket").exists()


def test_sockets_from_systemd_come_first(work):
    activate = "import os, socket, sys; s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen();"
    activate += "s.set_inheritable(True); os.environ.update(LISTEN_FDS='1', LISTEN_FDNAMES='web',"
    activate += "LISTEN_PID=str(os.getpid())); os.execvp(sys.argv[2], sys.argv[2:])"
    prefix = [sys.executable, "-c", activate, work / "theirs"]
    done = memgov("run", "--listen", work / "ours", "--", sys.executable, "-c", SHOW, prefix=prefix)

    assert done.stdout.splitlines() == ["True web:listen", f"1 '{work}/theirs'", f"1 '{work}/ours'"]
    assert (work / "theirs").exists()


def test_a_bad_address_starts_nothing(work):
    (work / "file").write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, cause in [
            (f"127.0.0.1:{taken.getsockname()[1]}", "Address already in use"),
            (work / "file", "Address already in use"),
            (work / "missing/socket", "No such file or directory"),
            ("70000", "from 1 to 65535"),
            ("socket", "/PATH or @NAME"),
        ]:
            done = memgov("run", "--listen", work / "good", "--listen", address, "--", "touch", work / "ran")
            assert done.returncode == (2 if address in ("70000", "socket") else 125)
            assert str(address) in done.stderr and cause in done.stderr
    assert not (work / "ran").exists() and not (work / "good").exists()
    assert (work / "file").read_text() == "precious"


@pytest.mark.parametrize("sign", ["notify", "accept", "command"])
def test_the_old_one_serves_until_the_new_one_is_ready(serve, trace, work, sign):
    settings = {"recycle.ready_command": f"test ! -e {work}/wait"} if sign == "command" else {}
    governor = serve(sign, settings=settings)
    (work / "wait").touch()
    holds_for(lambda: not trace.pids("signal"), 0.5)
    old = ask(work, "leak")

    new = trace.wait("start", 2)[1].pid
    holds_for(lambda: not trace.pids("signal") and ask(work), 2.5)
    (work / "wait").unlink()
    wait_for(lambda: ask(work) and governor.events("recycled"))
    assert [(entry.pid, entry.event) for entry in trace.entries()][-2:] == [(new, "ready"), (old, "signal")]
    assert ask(work) == new


@pytest.mark.parametrize("fault", ["fail", "wait"])
def test_a_replacement_that_fails_leaves_the_old_one_serving(serve, trace, work, fault):
    governor = serve("notify", settings={"recycle.replace_timeout": "2s"} if fault == "wait" else {})
    (work / fault).touch()
    old = ask(work, "leak")

    assert governor.wait_event("warn", reason="start-failed")["pid"] == old
    wait_for(lambda: not alive(trace.wait("start", 2)[1].pid))
    assert old not in trace.pids("signal")
    (work / fault).unlink()
    assert governor.wait_event("recycled")["pid"] == old


def test_after_a_failed_start_the_old_one_serves_on_without_room_for_two(serve, trace, work):
    governor = serve("notify", budget="200M")
    (work / "fail").touch()
    old = ask(work, "leak")
    governor.wait_events("warn", 1, reason="start-failed")
    ask(work, "leak")
    ask(work, "leak")

    holds_for(lambda: ask(work) == old, 3)
    assert not governor.events("recycle")


def test_without_room_for_two_requests_wait_in_the_queue(serve, trace, work):
    governor = serve(budget="52M")
    old = ask(work, "leak")

    wait_for(lambda: ask(work) != old)
    assert [entry.event for entry in trace.entries()] == ["start", "ready", "signal", "start", "ready"]
    assert governor.stop() == 0


def test_a_stop_ends_both(serve, trace, work):
    governor = serve("notify")
    (work / "wait").touch()
    ask(work, "leak")
    starts = trace.wait("start", 2)

    assert governor.stop() == 0
    assert sorted(trace.pids("signal")) == sorted(entry.pid for entry in starts)


def test_messages_reach_memgovs_own_service_manager(serve, work):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(work / "notify"))
        manager.settimeout(45)
        serve("notify", env={**os.environ, "NOTIFY_SOCKET": str(work / "notify")})
        assert manager.recv(100) == b"READY=1\nSTATUS=up\n"
