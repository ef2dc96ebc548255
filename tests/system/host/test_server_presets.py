"""Each server's preset, against that server while it leaks under load. `make test-presets` runs them.

Each test adds a row to the manual's table in build/presets.md.
"""

import json
import os
import re
import time
import uuid

import pytest

from harness import BUILD, sh, wait_for
from harness.load import free_port, http_request, load, outcome
from harness.servers import APPS, PHP_FPM, apache_command, fastcgi_request, nginx_command, php_fpm_command

pytestmark = pytest.mark.slow

RECYCLES = 20
LEAKY_ACCEPT = ["env", f"LD_PRELOAD={BUILD}/tests/leaky-accept.so"]


def version_of(*command):
    return re.search(r"\d+\.\d+\.\d+", sh("sh", "-c", '"$@" 2>&1', "sh", *command))[0]


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def trial(run, work):
    def trial(preset, version, command, request, high, *, settings=None, may_lose=0.0):
        settings = {"workers.high": high, **(settings or {})}
        governor = run(*command, budget="3G", settings=settings, options=["--policy", preset], cwd=work)
        wait_for(lambda: outcome(request) == "ok", "the first answer", 60)
        with load(request) as answers:
            governor.wait_events("recycle", RECYCLES, 300)
        assert outcome(request) == "ok"

        recycles, lost = len(governor.events("recycle")), answers.total() - answers["ok"]
        with (BUILD / "presets.md").open("a") as table:
            print(f"| `{preset}` | {version} | {recycles} | {lost} of {answers.total():,} |", file=table)
        assert lost <= may_lose * recycles, answers
        assert not governor.events("kill") and not governor.events(reason="hook-failed")

    return trial


@pytest.fixture
def queue(outsider, work, port, monkeypatch):
    import redis

    outsider("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=work)
    monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{port}")
    wait_for(lambda: sh("redis-cli", "-p", port, "ping", check=False) == "PONG", "Redis")
    return redis.Redis(host="127.0.0.1", port=port)


def job_request(queue, send):
    key = uuid.uuid4().hex
    send(key)
    return "ok" if queue.blpop(key, 60) else "no answer"


def test_gunicorn(trial, port):
    command = ["gunicorn", "--workers=4", f"--bind=127.0.0.1:{port}", f"--pythonpath={APPS}", "leaky"]
    trial("gunicorn", version_of("gunicorn", "--version"), command, lambda: http_request(port), "40M")


def test_uwsgi(trial, port):
    command = ["uwsgi", "--plugin=python3", "--master", "--processes=4", "--die-on-term", "--disable-logging"]
    command += [f"--http-socket=127.0.0.1:{port}", f"--wsgi-file={APPS}/leaky.py"]
    trial("uwsgi", version_of("uwsgi", "--version"), command, lambda: http_request(port), "40M")


def test_php_fpm(trial, work):
    def request():
        return fastcgi_request(work / "socket", APPS / "leaky.php")

    trial("php-fpm", version_of(PHP_FPM, "--version"), php_fpm_command(work), request, "32M")


def test_puma(trial, port):
    command = ["puma", "--quiet", "--workers=3", f"--bind=tcp://127.0.0.1:{port}", APPS / "leaky.ru"]
    trial("puma", version_of("puma", "--version"), command, lambda: http_request(port), "64M")


def test_unicorn(trial, work, port):
    (work / "unicorn.rb").write_text("worker_processes 4\n")
    command = ["unicorn", "--env=none", "-c", "unicorn.rb", f"--listen=127.0.0.1:{port}", APPS / "leaky.ru"]
    trial("unicorn", version_of("unicorn", "--version"), command, lambda: http_request(port), "56M")


def test_uvicorn(trial, port):
    """It closes a connection that it accepts between the check and the signal."""
    uvicorn = os.environ["UVICORN"]
    command = [uvicorn, "--workers=3", f"--port={port}", f"--app-dir={APPS}", "--lifespan=off"]
    command += ["--no-access-log", "leaky_asgi:app"]
    trial(
        "uvicorn", version_of(uvicorn, "--version"), command, lambda: http_request(port), "64M", may_lose=0.25
    )


def test_node_cluster_with_a_handler(trial, port):
    version = f"{version_of('node', '--version')}, with a TERM handler"
    command = ["node", APPS / "leaky-http-cluster.js", port, "handler"]
    trial(
        "node-cluster", version, command, lambda: http_request(port), "56M", settings={"recycle.busy": "none"}
    )


def test_node_cluster_in_lulls(trial, port):
    """The clients pause for 4 s in every 6. They may come back just as a worker is ended."""

    def request():
        if (phase := time.monotonic() % 6) > 2:
            time.sleep(6 - phase)
        return http_request(port)

    version = f"{version_of('node', '--version')}, with none, under load with lulls"
    trial(
        "node-cluster", version, ["node", APPS / "leaky-http-cluster.js", port], request, "40M", may_lose=0.25
    )


def test_nginx(trial, work, port):
    command = [*LEAKY_ACCEPT, *nginx_command(work, port)]
    trial("nginx", version_of("/usr/sbin/nginx", "-v"), command, lambda: http_request(port, 0.02), "16M")


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_apache(trial, work, port, mpm):
    command = [*LEAKY_ACCEPT, *apache_command(work, port, mpm)]
    version = f"{version_of('/usr/sbin/apache2', '-v')}, {mpm}"
    trial("apache", version, command, lambda: http_request(port, 0.02), "16M")


def test_celery(trial, queue, monkeypatch):
    import celery

    monkeypatch.setenv("PYTHONPATH", str(APPS))
    app = celery.Celery(broker=os.environ["REDIS_URL"])
    command = ["/usr/bin/python3", "-m", "celery", "--app=answering_tasks", "worker", "--concurrency=4"]

    def request():
        return job_request(queue, lambda key: app.send_task("leak", [key]))

    trial("celery", celery.__version__, [*command, "--without-mingle", "--without-gossip"], request, "64M")


def test_sidekiq(trial, queue):
    def send(key):
        queue.lpush("queue:default", json.dumps({"class": "LeakyJob", "args": [key], "jid": key[:24]}))

    command = ["env", "-u", "NOTIFY_SOCKET", "sidekiq", "--concurrency=4", f"--require={APPS}/leaky_job.rb"]
    # The queue is never empty for long, so most restarts find it busy.
    settings = {"recycle.max_wait": "1s"}
    version = version_of("sidekiq", "--version")
    trial("sidekiq", version, command, lambda: job_request(queue, send), "128M", settings=settings)


def test_supervisord(trial, queue, work):
    """With the default autorestart, under which a program that exits with status 0 stays down."""
    (work / "supervisord.conf").write_text(
        f"[supervisord]\nnodaemon=true\nchildlogdir={work}\n[unix_http_server]\nfile={work}/socket\n"
        f"[supervisorctl]\nserverurl=unix://{work}/socket\n[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        f"[program:consumer]\ncommand=/usr/bin/python3 {APPS}/leaky_consumer.py\n"
        "numprocs=3\nprocess_name=%(process_num)d\n"
    )

    def request():
        return job_request(queue, lambda key: queue.rpush("jobs", key))

    trial("supervisord", version_of("supervisord", "--version"), ["supervisord"], request, "96M")
