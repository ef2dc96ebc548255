"""recycle.busy = connections: a worker is busy while a client waits for it."""

import ctypes
import os
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import holds_for, wait_for
from harness.wait import DEADLINE_SECONDS

SERVER = Path(__file__).parent.parent / "apps/line_server.py"
SETTINGS = {
    "workers.high": "32M",
    "workers.sustain": "200ms",
    "recycle.method": "signal",
    "recycle.busy": "connections",
}
isolated = pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="needs a network namespace")


class Server:
    def __init__(self, run, work, host, mode="own"):
        self.mode, self.clients = mode, []
        self.family = {"unix": socket.AF_UNIX, "::1": socket.AF_INET6}.get(host, socket.AF_INET)
        self.address = text = str(work / "socket")
        if host != "unix":
            with socket.create_server((host, 0), family=self.family) as free:
                self.address = free.getsockname()[:2]
            text = f"{host}:{self.address[1]}"
        self.governor = run(sys.executable, SERVER, text, mode, budget="400M", settings=SETTINGS)
        self.pid = int(wait_for(lambda: self.governor.stdout))

    def socket(self):
        if self.mode == "isolated":
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        return socket.socket(self.family)

    def connect(self):
        # Only that thread changes its namespace.
        with ThreadPoolExecutor() as thread:
            client = thread.submit(self.socket).result()
        client.settimeout(DEADLINE_SECONDS)
        client.connect(self.address)
        self.clients.append(client)
        return client

    def ask(self, request, client=None):
        client = client or self.connect()
        client.sendall(f"{request}\n".encode())
        assert int(client.recv(64)) == self.pid
        return client

    def stays(self):
        assert self.governor.wait_event("hold", reason="busy")["pid"] == self.pid
        holds_for(lambda: not self.governor.events("recycle"), 0.4)

    def goes(self):
        event = self.governor.wait_event("recycle")
        assert event["pid"] == self.pid
        assert "busy" not in event["message"]
        assert not self.governor.events("warn", reason="no-effect")


@pytest.mark.parametrize(
    ("host", "mode"),
    [("127.0.0.1", "own"), ("::1", "shared"), pytest.param("127.0.0.1", "isolated", marks=isolated)],
)
def test_an_unanswered_request_is_work_and_an_idle_keep_alive_is_not(run, work, host, mode):
    server = Server(run, work, host, mode)
    client = server.ask("ping")
    client.sendall(f"await {work}/done\n".encode())
    server.ask("grow")
    server.stays()
    (work / "done").touch()
    assert int(client.recv(64)) == server.pid
    server.goes()


def test_a_unix_connection_is_work_until_the_server_waits_for_it_again(run, work):
    server = Server(run, work, "unix")
    client = server.ask("grow")
    client.sendall(f"await {work}/done\n".encode())
    server.stays()
    # Longer than any Unix connection counts as work for being new.
    holds_for(lambda: not server.governor.events("recycle"), 5.5)
    (work / "done").touch()
    assert int(client.recv(64)) == server.pid
    server.goes()


def test_unsent_data_is_work(run, work):
    server = Server(run, work, "127.0.0.1")
    client = server.connect()
    client.sendall(b"send 20000000\n")
    server.ask("grow")
    server.stays()
    assert len(client.makefile("rb").readline()) > 20000000
    server.goes()


def test_an_outgoing_connection_is_not_work(run, work):
    server = Server(run, work, "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as database:
        client = server.connect()
        client.sendall(f"dial {database.getsockname()[1]}\n".encode())
        with database.accept()[0] as connection:
            connection.sendall(b"the last word, not all of it read")
            client.recv(64)
            server.ask("grow", client)
            server.goes()


@pytest.mark.parametrize("mode", ["own", "shared"])
def test_an_accept_queue_is_work_unless_the_listener_is_shared(run, work, mode):
    server = Server(run, work, "127.0.0.1", mode)
    client = server.ask(f"stop-accepting {work}/done")
    server.connect()
    server.ask("grow", client)
    if mode == "own":
        server.stays()
        (work / "done").touch()
    server.goes()
