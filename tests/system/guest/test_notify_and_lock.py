"""Drop-ins, notify.command, max_age and lock_command under memgov.service, inside its sandbox."""

import fcntl
import http.server
import json
import queue
import re
import shutil
import threading
from pathlib import Path

import pytest

from harness import POOL, holds_for, memgov, wait_for
from harness.policies import BY_SIGNAL, QUIET
from harness.systemd import POLICIES, SETTINGS, systemctl


@pytest.fixture
def webhook():
    """A URL, and the JSON that is posted to it."""
    posts = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", posts
        server.shutdown()


@pytest.fixture
def drop_ins(daemon):
    directory = POLICIES / "shop.ini.d"
    directory.mkdir(parents=True)
    yield directory
    shutil.rmtree(directory)


def test_files_that_are_not_read_are_named_and_a_webhook_hears_of_them(daemon, drop_ins, journal, webhook):
    url, posts = webhook
    SETTINGS.write_text(f"[notify]\ncommand = curl -fsS --json @- {url}\n")
    for name in "a.conf", "b.INI", "c.ini.txt", "c.ini~", "c.ini.dpkg-old":
        (POLICIES / name).touch()
    daemon.start()

    post = posts.get(timeout=45)
    assert (post["reason"], post["count"], post["total"]) == ("not-read", 4, 4)
    logged = " ".join(event["message"] for event in journal.wait_events("warn", 4, reason="not-read"))
    for text in logged, memgov("check").stderr, " ".join(memgov("doctor").stdout.split()):
        assert re.findall(r"(?:rename it to|create) (\w+\.ini),", text) == [
            "a.ini",
            "b.ini",
            "c.ini",
            "shop.ini",
        ]


def test_the_advice_for_mail_leaves_the_sandbox(daemon, work):
    proof = Path("/etc/memgov/mailed")
    (work / "mail").write_text(f'#!/bin/sh\n{{ echo "$2"; cat; }} >{proof}.new && mv {proof}.new {proof}\n')
    (work / "mail").chmod(0o755)
    command = f"""sh -c '{work}/mail -s "$MEMGOV_MESSAGE" root'"""
    SETTINGS.write_text(f"[notify]\ncommand = {command}\n")
    daemon.policy("broken", "nonsense")
    prefix = re.search("start the command with: (.*)", memgov("check").stderr)[1]
    daemon.start()
    wait_for(lambda: "notify.command failed" in memgov("status").stdout)

    SETTINGS.write_text(f"[notify]\ncommand = {prefix} {command}\n")
    daemon.reload()
    wait_for(proof.exists)
    subject, body = proof.read_text().splitlines()
    proof.unlink()
    assert subject.startswith(json.loads(body)["message"])


def test_age_counts_from_the_start_and_the_lock_survives_the_daemon(
    daemon, drop_ins, units, trace, journal, work
):
    unit = units.start(POOL, QUIET, Delegate="yes")
    [worker] = trace.workers(1)
    lock, ready = (work / "lock").open("w"), work / "ready"
    settings = {
        "recycle.lock_command": f"flock {lock.name} sh -c 'echo granted; exec sleep 300'",
        "recycle.ready_command": f"test -e {ready}",
    }
    daemon.policy("shop", {"match.pool": unit, **BY_SIGNAL, **settings})
    daemon.start()
    (drop_ins / "age.conf").write_text("[recycle]\nmax_age = 1s\n")
    daemon.reload()
    event = journal.wait_event("recycle", reason="max-age")
    born = trace.entries("fork")[0].time
    assert event["pid"] == worker
    assert int(event["duration_usec"]) / 1e6 > trace.wait("signal")[0].time - born - 1

    def is_free():
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    (drop_ins / "age.conf").unlink()
    first = daemon.pid
    systemctl("kill", "--kill-who=main", "--signal=KILL", daemon.UNIT)
    wait_for(lambda: daemon.pid not in (0, first))
    holds_for(lambda: not is_free(), 1)
    ready.touch()
    wait_for(is_free)
