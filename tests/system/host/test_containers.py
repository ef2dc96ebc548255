"""`memgov check --matches` with containers, against a mock engine. The test's process stands for each."""

import os

import pytest

from harness import memgov
from harness.engine import MockEngine, container_id, reply
from harness.verbs import HOSTILE, ask, is_plain, refusal, say


@pytest.fixture
def engine(work, monkeypatch):
    engine = MockEngine(work / "docker.sock")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{engine.path}")
    monkeypatch.setenv("CONTAINER_HOST", f"unix://{work}/podman.sock")
    for name in "web-10", "web-2", "db":
        engine.put(name, os.getpid())
    engine.start()
    yield engine
    engine.stop()


def policy(work, containers, name="w"):
    path = work / f"{name}.ini"
    path.write_text(f"[match]\ncontainers = {containers}\n[recycle]\nmethod = restart\n")
    return path


def test_running_containers_are_listed_and_the_first_policy_takes_them(work, engine):
    engine.put("web-3", 0)
    first, second = policy(work, "/web-2", "a"), policy(work, "web-*, db", "b")
    done = memgov("check", "--matches", first, second)
    assert done.stdout.splitlines() == [
        "a matches 1 container",
        "  web-2",
        "b matches 3 containers",
        "  db",
        "  web-2 (but a comes first, and takes it)",
        "  web-10",
    ]
    assert "overlaps" in done.stderr
    assert ask("check", "--matches", first)["policies"][0]["matches"] == [{"container": "web-2"}]


def test_podman_behind_dockers_socket_counts_once(work, engine):
    (work / "podman.sock").symlink_to(engine.path)
    assert "matches 1 container\n" in say("check", "--matches", policy(work, "db"))


def test_an_odd_name_stays_text(work, engine):
    engine.put(HOSTILE.encode(errors="ignore").decode(), os.getpid())
    assert "matches 4 containers" in (listing := say("check", "--matches", policy(work, "*")))
    assert is_plain(listing)


def test_an_unknown_container_is_an_error(work, engine):
    message = refusal("check", "--matches", policy(work, "web-* wbe-10"))
    assert "no container named 'wbe-10' is running; did you mean 'web-10'?" in message


def test_an_image_is_not_a_name(work):
    assert "w.ini:2: " in (message := refusal("check", policy(work, "nginx:latest")))
    assert "'nginx:latest' is not a container's name" in message


def test_a_missing_engine_is_an_error_with_the_fix(work, engine):
    engine.stop()
    message = refusal("check", "--matches", policy(work, "db"))
    assert "no container engine is running" in message and "enable --now podman.socket" in message


FAULTS = {
    "not HTTP": ("/events", b"SSH-2.0-OpenSSH\r\n", "not of Docker's API"),
    "not JSON": ("/containers/json", reply(200) + b"<html>", "not of Docker's API"),
    "a path for an ID": ("/containers/json", reply(200, [{"Id": "../x"}]), "not of Docker's API"),
    "half a head": ("/containers/json", b"HTTP/1.0 200 OK\r\n", "has closed the connection"),
    "endless head": ("/events", b"HTTP/1.0 200 OK\r\n" + b"X: y\r\n" * 9000, "too long an answer"),
    "endless body": ("/containers/json", reply(200) + b" " * (5 << 20), "too long an answer"),
    "refusal": ("/events", reply(403, {"message": "no"}), "HTTP status 403"),
    "damaged container": (
        container_id("db"),
        reply(500),
        f"describe its container {container_id('db')[:12]}",
    ),
    "hung": ("/containers/json", None, "does not answer in time"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_engine_is_named(work, engine, fault):
    request, answer, cause = FAULTS[fault]
    engine.faults[request] = answer
    message = refusal("check", "--matches", policy(work, "web-*"))
    assert f"Docker at {engine.path} " in message and cause in message
