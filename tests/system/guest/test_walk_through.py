"""The README's walk-through, on eight real services, two of which leak. `make test-walk-through` runs it."""

import contextlib
import re
import socket
import time
from pathlib import Path

import pytest

from harness import CHECKOUT, sh, wait_for
from harness.load import free_port, http_request, load, outcome
from harness.process import cgroup_values
from harness.servers import (
    APPS,
    POSTGRESQL,
    apache_command,
    fastcgi_request,
    nginx_command,
    php_fpm_command,
    postgresql_command,
)
from harness.systemd import POLICIES, unit_cgroup
from harness.verbs import ask

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not POSTGRESQL, reason="its make target installs the servers"),
]

LEAKERS = {"shop", "api"}
LEARNING_SECONDS = 420


def readme_steps():
    """The commands of the walk-through, as the README has them."""
    section = (CHECKOUT / "README.md").read_text().partition("## Govern a host")[2]
    block = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    assert not re.search(r"\d", block), "no number is typed"
    return block.splitlines()


def type_in(lines):
    for line in lines:
        print(f"$ {line}\n{sh('sh', '-c', line)}", flush=True)


def exchange(port, request, expected):
    with socket.create_connection(("127.0.0.1", port), 60) as connection:
        connection.sendall(request)
        return "ok" if expected in (answer := connection.recv(4096)) else repr(answer)


def services_start(units, work):
    """Returns a request for each service."""
    ports = {name: free_port() for name in ("shop", "api", "front", "files", "blog", "cache", "db")}
    (work / "ok.ru").write_text('run ->(_) { [200, { "content-length" => "3" }, ["ok\\n"]] }\n')
    (work / "ok.php").write_text("ok\n")
    shop = ["gunicorn", "--workers=2", "--timeout=120", f"--bind=127.0.0.1:{ports['shop']}"]
    commands = {
        "shop": [*shop, f"--pythonpath={APPS}", "leaky"],
        "api": ["node", APPS / "leaky-server.js", ports["api"]],
        "front": nginx_command(work, ports["front"]),
        "files": apache_command(work, ports["files"], "event"),
        "blog": ["puma", "--quiet", "--workers=2", f"--bind=tcp://127.0.0.1:{ports['blog']}", work / "ok.ru"],
        "wiki": php_fpm_command(work),
        "cache": ["redis-server", "--bind", "127.0.0.1", "--port", ports["cache"], "--dir", work],
    }
    for name, command in commands.items():
        units.start(*command, name=f"{name}.service")
    units.start(*postgresql_command(work, ports["db"]), name="db.service", User="postgres")

    login = b"\0\0\0\x17\0\3\0\0user\0postgres\0\0"
    return {name: lambda port=port: http_request(port) for name, port in ports.items()} | {
        "wiki": lambda: fastcgi_request(work / "socket", work / "ok.php"),
        "cache": lambda: exchange(ports["cache"], b"SET key value\r\n", b"+OK"),
        "db": lambda: exchange(ports["db"], login, b"R\0\0\0\x08\0\0\0\0"),
    }


def lasting_processes(name):
    """Without those that PostgreSQL forks for one connection or one vacuum."""
    pids = set()
    for pid in " ".join(cgroup_values(unit_cgroup(f"{name}.service"), "cgroup.procs").values()).split():
        with contextlib.suppress(OSError):
            title = Path(f"/proc/{pid}/cmdline").read_text()
            if title and not re.search(r"^postgres: (postgres|autovacuum worker)", title):
                pids.add(pid)
    return pids


def named_as_leaking():
    time.sleep(3)
    return {workload["name"] for workload in ask("report")["workloads"] if workload["leaks"]}


def test_both_leakers_are_named_and_recycled_and_the_others_left_alone(units, daemon, journal, work):
    def acted_on(dry_run):
        events = journal.events("recycle") + journal.events("kill")
        return {event["workload"] for event in events if event.get("dry_run", False) == dry_run}

    requests = services_start(units, work)
    for request in requests.values():
        wait_for(lambda request=request: outcome(request) == "ok", seconds=120)
    sound = {name: lasting_processes(name) for name in requests.keys() - LEAKERS}
    steps = readme_steps()
    report = next(n for n, line in enumerate(steps) if line.startswith("memgov report"))

    with contextlib.ExitStack() as loads:
        answers = {
            name: loads.enter_context(load(request, 1, think={"shop": 0.4, "api": 1}.get(name, 2)))
            for name, request in requests.items()
        }
        type_in(steps[:report])
        presets = {policy["name"]: policy["workload"]["preset"] for policy in ask("check")["policies"]}
        assert [
            presets[name] for name in ("shop", "api", "front", "files", "blog", "wiki", "cache", "db")
        ] == (["gunicorn", None, "nginx", "apache", "puma", "php-fpm", "redis", "postgresql"])
        print((POLICIES / "api.ini").read_text())

        wait_for(lambda: acted_on(dry_run=True) >= LEAKERS, seconds=LEARNING_SECONDS)
        wait_for(lambda: named_as_leaking() >= LEAKERS)
        assert acted_on(dry_run=False) == set()
        leaking = {name: lasting_processes(name) for name in LEAKERS}

        type_in(steps[report:])
        wait_for(
            lambda: {e["workload"] for e in journal.events("recycled")} >= LEAKERS, seconds=LEARNING_SECONDS
        )

    print(journal.report(), answers)
    assert acted_on(dry_run=True) == acted_on(dry_run=False) == named_as_leaking() == LEAKERS
    assert all(before - lasting_processes(name) for name, before in leaking.items())
    assert all(before <= lasting_processes(name) for name, before in sound.items())
    # Without a socket unit, as scan has said, a restart refuses connections.
    assert all(set(answers[name]) == {"ok"} for name in requests.keys() - {"api"})
    assert outcome(requests["api"]) == "ok"
    assert not journal.events("kill") and not journal.events("oom")
