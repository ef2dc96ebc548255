"""`memgov scan` without systemd, in namespaces in which only the test's processes and pid files exist."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from harness import HOG, MIB, POOL, memgov, wait_for
from harness.engine import MockEngine, container_id
from harness.load import free_port
from harness.servers import APPS, apache_command, nginx_command, php_fpm_command
from harness.verbs import HOSTILE, HOSTILE_PLAIN, ask, say


class Host:
    def __init__(self, outsider, work):
        self.outsider, self.work = outsider, work

    def boot(self, **commands):
        """Start each command as a child of init, with a pid file of its name, and return their PIDs."""
        script = "mount -t tmpfs -o mode=755 run /run\n"
        for name, command in commands.items():
            script += f"{shlex.join(map(str, command))} & echo $! | tee /run/{name}.pid >>pids\n"
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        unshare = ["unshare", *as_root, "--pid", "--kill-child", "--mount-proc"]
        parent = self.outsider(*unshare, "sh", "-ec", f"{script}touch booted; wait", cwd=self.work).pid
        wait_for((self.work / "booted").exists)
        init = Path(f"/proc/{parent}/task/{parent}/children").read_text().strip()
        as_root = ["--user", "--preserve-credentials"] if as_root else []
        self.options = {"prefix": ["nsenter", f"--target={init}", *as_root, "--pid", "--mount"]}
        return dict(zip(commands, map(int, (self.work / "pids").read_text().split()), strict=True))

    def scan(self, *arguments):
        return ask("scan", *arguments, **self.options)

    def services(self, *arguments, by="program"):
        return {service[by]: service for service in self.scan(*arguments)["services"]}


@pytest.fixture
def engines(work, monkeypatch):
    engines = MockEngine(work / "docker.sock"), MockEngine(work / "podman.sock")
    for variable, engine in zip(["DOCKER_HOST", "CONTAINER_HOST"], engines, strict=True):
        monkeypatch.setenv(variable, f"unix://{engine.path}")
        engine.start()
    yield engines
    for engine in engines:
        engine.stop()


@pytest.fixture
def host(outsider, work, engines):
    return Host(outsider, work)


def named(work, name, program=HOG):
    return shutil.copy(program, work / name)


def checked(directory):
    policies = ask("check", *directory.glob("*.ini"))
    assert policies["warnings"] == []
    return {policy["name"]: policy for policy in policies["policies"]}


def test_a_server_is_known_by_its_structure(host, work):
    gunicorn = ["gunicorn", "--workers=2", "--bind=unix:socket", f"--pythonpath={APPS}", "leaky"]
    host.boot(
        shop=["timeout", "1h", "sh", "-c", '"$@"; exit', "wrapper", *gunicorn],
        single=[named(work, "puma"), "grow=40M", "hold"],
        # Like uvicorn before 0.30, it has workers but no handler for TTIN.
        old=[named(work, "uvicorn", "/bin/sh"), "-c", "(sleep 1h; :) & (sleep 1h; :) & wait"],
        login=[named(work, "sshd"), "hold"],
    )
    wait_for(lambda: host.services().get("gunicorn", {}).get("workers") == 2)
    wait_for(lambda: host.services()["puma"]["weight"] > 40 * MIB)
    found = host.services("--write", work / "new/policies")
    assert {name: (each["shape"], each["preset"], each["remedy"]) for name, each in found.items()} == {
        "gunicorn": ("pool", "gunicorn", "recycle"),
        "puma": ("process", None, "none"),
        "uvicorn": ("pool", None, "none"),
        "sshd": ("process", None, "none"),
    }
    assert [name for name, each in found.items() if each["system"]] == ["sshd"]

    (name, policy), *others = checked(work / "new/policies").items()
    assert (name, others) == ("shop", [])
    assert policy["match"]["pid_file"] == "/run/shop.pid"
    assert (policy["workload"]["mode"], policy["workload"]["preset"]) == ("observe", "gunicorn")
    assert host.services("--write", work / "new/policies")["gunicorn"]["policy"] == "shop"


@pytest.mark.parametrize("has_jcmd", [True, False])
def test_java_gets_the_jvm_preset_only_with_jcmd(host, work, trace, has_jcmd):
    host.boot(shop=[named(work, "java"), "grow=40M", "hold"])
    if has_jcmd:
        named(work, "jcmd")
    host.options["prefix"] += ["env", f"PATH={work}"]
    trace.wait("grown")
    (java,) = host.scan()["services"]
    assert java["preset"] == ("jvm" if has_jcmd else None)
    assert ("jcmd" in str(java["lacks"])) != has_jcmd


def test_containers_get_policies_and_no_file_is_overwritten(host, work, engines):
    docker, podman = engines
    listens = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "0"]
    pids = host.boot(
        web=listens,
        gone=listens,
        batch=[HOG, "hold"],
        db=[named(work, "postgres", POOL), "hold", "hold"],
        mine=[HOG, "hold"],
        link=[HOG, "hold"],
        star=[HOG, "hold"],
        odd=[HOG, "hold"],
    )
    for name, pid in pids.items():
        docker.put({"star": "*", "odd": "a\n[recycle]\x1b"}.get(name, name), pid, auto_remove=name == "gone")
    directory = work / "policies"
    directory.mkdir()
    (directory / "mine.ini").write_text("half written")
    (directory / "link.ini").symlink_to(work / "elsewhere")
    wait_for(lambda: host.services(by="name")["web"]["remedy"] == "restart")

    text = say("scan", "--write", directory, **host.options)
    assert "mine.ini exists, and was left as it is" in text
    assert "* got no policy" in text
    assert (directory / "mine.ini").read_text() == "half written"
    assert not (work / "elsewhere").exists()

    (directory / "mine.ini").unlink()
    (directory / "link.ini").unlink()
    policies = checked(directory)
    assert {name: each["recycle"]["method"] for name, each in policies.items()} == {
        "web": "restart",
        "gone": "none",
        "batch": "none",
        "db": "none",
    }
    assert policies["web"]["recycle"]["busy"] == ["connections"]
    assert policies["db"]["workload"]["warn_only"]
    assert all(each["match"]["containers"] == [name] for name, each in policies.items())
    assert docker.restarts() == []
    assert podman.requests == [], "that would start its service"


def test_podman_is_not_asked(host, work, engines):
    conmon = work / "conmon"
    conmon.write_text(f"#!/bin/sh\n{HOG} hold\nexit\n")
    conmon.chmod(0o755)
    host.boot(monitor=[conmon, "-c", container_id("queue"), "-n", "queue"])
    wait_for(lambda: host.services().get("hog", {}).get("container") == "queue")
    assert engines[1].requests == []

    engines[1].path.unlink()
    assert [lack["name"] for lack in host.services()["hog"]["lacks"]] == ["podman.socket"]


def test_an_engine_that_hangs_is_named(host, engines):
    host.boot(one=[HOG, "hold"])
    engines[0].faults[".*"] = None
    found = host.scan()
    assert [service["program"] for service in found["services"]] == ["hog"]
    assert any("does not answer in time" in note for note in found["notes"])


def test_names_stay_text_and_arguments_stay_secret(host, work):
    host.boot(one=[named(work, HOSTILE), "hold"], two=["sh", "-c", "sleep 1h; : hunter2"])
    wait_for(lambda: HOSTILE_PLAIN in say("scan", **host.options))
    assert "hunter2" not in say("scan", **host.options) + say("scan", "--json", **host.options)


def test_a_directory_that_cannot_be_made_is_an_error(host, work):
    host.boot(one=[HOG, "hold"])
    done = memgov("scan", "--write", work / "pids/policies", **host.options)
    assert done.returncode == 1
    assert "cannot make" in done.stderr


@pytest.mark.parametrize("key", ["recycle.method=signal", "workers.max=1G", "throttle.method=freeze"])
def test_a_database_takes_no_key_that_could_harm_it(key):
    done = memgov("run", "--policy", "postgresql", "--set", key, "--", "true")
    assert done.returncode == 125
    assert "cannot go with workload.warn_only = yes" in done.stderr


@pytest.mark.slow
def test_real_servers_get_their_presets(host, work, monkeypatch, on_failure):
    """`make test-presets` runs it."""
    port = free_port()
    monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{port}")
    monkeypatch.setenv("PYTHONPATH", str(APPS))
    (work / "supervisord.conf").write_text(
        f"[supervisord]\nnodaemon=true\nchildlogdir={work}\n[program:hog]\ncommand={HOG} hold\n"
    )
    uwsgi = ["uwsgi", "--plugin=python3", "--processes=3", f"--wsgi-file={APPS}/leaky.py"]
    after_redis = ["sh", "-c", f'until redis-cli -p {port} ping; do sleep 0.2; done; exec "$@"', "sh"]
    commands = {
        "redis": ["redis-server", "--bind", "127.0.0.1", "--port", port],
        "uwsgi": [*uwsgi, "--master", "--http-socket=./uwsgi"],
        "puma": ["puma", "--workers=2", f"--bind=unix://{work}/puma", APPS / "leaky.ru"],
        "unicorn": ["unicorn", f"--listen={work}/unicorn", APPS / "leaky.ru"],
        "uvicorn": [os.environ["UVICORN"], "--workers=2", "--uds=uvicorn", "leaky_asgi:app"],
        "node-cluster": ["node", APPS / "leaky-http-cluster.js", free_port()],
        "nginx": nginx_command(work, free_port()),
        "apache": apache_command(work, free_port(), "event"),
        "php-fpm": php_fpm_command(work),
        "celery": ["/usr/bin/python3", "-m", "celery", "--app=answering_tasks", "worker", "--concurrency=2"],
        "sidekiq": [*after_redis, "sidekiq", f"--require={APPS}/leaky_job.rb"],
        "supervisord": ["supervisord"],
    }
    pids = host.boot(**commands, masterless=[*uwsgi, "--http-socket=./masterless"])
    expected = {f"PID {pid}": name if name in commands else None for name, pid in pids.items()}

    def presets():
        found = host.services(by="name")
        return {name: found.get(name, {}).get("preset") for name in expected}

    on_failure("scan", lambda: say("scan", **host.options))
    wait_for(lambda: presets() == expected, seconds=60)
    host.scan("--write", work / "policies")
    methods = {name: policy["recycle"]["method"] for name, policy in checked(work / "policies").items()}
    assert (methods["puma"], methods["node-cluster"], methods["redis"]) == ("signal", "none", "none")
    assert "masterless" not in methods
