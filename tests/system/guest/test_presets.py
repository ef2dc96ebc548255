"""Each server's preset, against that server under load, behind a wrapper script.

gunicorn's is in test_daemon_pool.py and host/test_gunicorn.py, and PHP-FPM's in both/test_php_fpm.py.
"""

import pytest

from harness import holds_for, wait_for
from harness.policies import QUIET_SECONDS
from harness.records import whole_lines
from harness.servers import APPS, WRAPPER, HttpLoad

REQUESTS = 200


def govern(run, preset, command, high="32M", **popen):
    options = ["--policy", preset]
    return run(*WRAPPER, *command, budget="600M", settings={"workers.high": high}, options=options, **popen)


def assert_recycled_gently(governor):
    governor.wait_event("recycled")
    assert not governor.events("kill") and not governor.events("oom")
    assert governor.process.poll() is None


def test_uwsgi(run, work):
    command = ["uwsgi", "--plugin=python3", "--master", "--processes=4", "--die-on-term", "--disable-logging"]
    command += [f"--http-socket={work}/socket", f"--wsgi-file={APPS}/leaky.py"]
    governor = govern(run, "uwsgi", command, high="24M")
    assert HttpLoad(work / "socket", REQUESTS).results() == {"ok": REQUESTS}
    assert_recycled_gently(governor)


@pytest.mark.slow
def test_celery(run, work, outsider, monkeypatch):
    def tasks(event):
        return [line.split()[1:] for line in whole_lines(work / "tasks") if line.startswith(event)]

    outsider("redis-server", "--port", 0, "--save", "", "--unixsocket", work / "redis.sock", cwd=work)
    monkeypatch.setenv("PYTHONPATH", str(APPS))
    command = [
        "celery",
        "--app=leaky_tasks",
        "worker",
        "--concurrency=2",
        "--without-mingle",
        "--without-gossip",
    ]
    governor = govern(run, "celery", command, high="48M", cwd=work)

    # The long task uses no processor time, and must be seen as busy all the same.
    sleeper = int(wait_for(lambda: dict(tasks("begin")).get("long"), seconds=120))
    governor.wait_event("hold", reason="busy", pid=sleeper)
    holds_for(lambda: sleeper not in governor.pids("recycle"), QUIET_SECONDS)
    (work / "go").touch()

    wait_for(lambda: set(dict(tasks("end"))) == {"long", *map(str, range(80))})
    governor.wait_event("recycled", pid=sleeper)
    assert [name for name, _ in tasks("begin")].count("long") == 1
    assert_recycled_gently(governor)
