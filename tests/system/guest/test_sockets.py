"""Units that serve connections: the advice on socket units, and the busy check from within the sandbox."""

import json
import socket
import sys
from pathlib import Path

import pytest

from harness import holds_for, memgov, wait_for
from harness.process import sh
from harness.systemd import systemctl

SERVER = Path(__file__).resolve().parent.parent / "apps/line_server.py"


def test_check_and_doctor_give_the_socket_unit_that_is_missing(daemon, units):
    own = units.start("systemd-socket-activate", "-l", "127.0.0.1:8701", "-l", "[::1]:8702", "true")
    units.names += ["held.socket", "held.service"]
    run = [
        "systemd-run",
        "--quiet",
        "--collect",
        "--unit=held",
        "--socket-property=ListenStream=127.0.0.1:8703",
    ]
    sh(*run, "sleep", "600")
    systemctl("start", "held.service")
    daemon.policy("web", {"match.units": f"{own} held.service", "recycle.method": "restart"})

    [warning] = wait_for(lambda: json.loads(memgov("check", "--json").stdout)["warnings"])
    assert "'ListenStream=127.0.0.1:8701', 'ListenStream=[::1]:8702'" in warning
    assert own.replace(".service", ".socket") in warning
    findings = json.loads(memgov("doctor", "--json").stdout)["findings"]
    [note] = [finding for finding in findings if finding["topic"] == "restarts"]
    assert (note["grade"], f"{note['finding']}; {note['fix']}" in warning) == ("note", True)


@pytest.mark.slow
def test_a_unit_in_a_network_namespace_is_restarted_between_requests(daemon, units, journal, work):
    address = str(work / "socket")
    unit = units.start(sys.executable, SERVER, address, "own", PrivateNetwork="yes")
    recycle = {"workers.high": "40M", "recycle.method": "restart", "recycle.busy": "connections"}
    daemon.policy("web", {"match.units": unit, **recycle})
    with socket.socket(socket.AF_UNIX) as client:
        wait_for(lambda: client.connect_ex(address) == 0)
        client.sendall(f"grow\nawait {work}/done\n".encode())
        daemon.start()
        journal.wait_event("hold", reason="busy")
        holds_for(lambda: not journal.events("recycle"), 6)
        (work / "done").touch()
        # An answer that has not been read is work too.
        with client.makefile() as answers:
            assert answers.readline() == answers.readline()
        assert "busy" not in journal.wait_event("recycle")["message"]
        assert not journal.events("warn", reason="no-effect")
