"""The services: how each starts, and the reload and upgrade that its manual describes."""

import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, field

from harmless import clients
from harmless.instance import Instance
from rig import sh

Step = Callable[[Instance], None]


@dataclass
class Service:
    command: str  # for a shell, in a copy of files/, with $PORT set
    policy: dict[str, str]
    steps: list[Step] = field(default_factory=list)
    client: Callable[[int], None] = clients.http
    match: str = "pool"
    unit_type: str = "simple"
    before: str = "true"  # outside the unit


def replace_workers(number: signal.Signals) -> Step:
    def step(instance: Instance) -> None:
        old = instance.children(instance.master)
        os.kill(instance.master, number)
        instance.wait(lambda: (new := instance.children(instance.master)) and not new & old, "new workers")

    return step


def replace_master(stop: signal.Signals) -> Step:
    """USR2 starts a second master as a child of the first. Both serve, and then the first stops."""

    def step(instance: Instance) -> None:
        old, workers = instance.master, instance.children(instance.master)
        os.kill(old, signal.SIGUSR2)

        def masters() -> list[int]:
            return [pid for pid in instance.children(old) if len(instance.children(pid)) >= len(workers)]

        instance.wait(masters, "a second master with its workers")
        instance.settle()
        instance.hand_over(masters()[0])
        os.kill(old, stop)
        instance.wait(lambda: old not in instance.pids(), "the first master to exit")

    return step


def send(number: signal.Signals) -> Step:
    return lambda instance: os.kill(instance.master, number)


def celery_pool_restart(instance: Instance) -> None:
    old = instance.children(instance.master)
    clients.celery_app(instance.port).control.pool_restart()
    instance.wait(lambda: instance.children(instance.master) - old, "a new child")


def redis_rewrite(instance: Instance) -> None:
    sh("redis-cli", "-p", instance.port, "bgsave")


def by_signal(name: str) -> dict[str, str]:
    return {"recycle.method": "signal", "recycle.signal": name}


def preset(name: str) -> dict[str, str]:
    return {"workload.preset": name}


def gunicorn(worker_class: str) -> Service:
    command = f"gunicorn --workers 3 --worker-class {worker_class} --timeout 300 --bind 127.0.0.1:$PORT hello"
    return Service(
        command, preset("gunicorn"), [replace_workers(signal.SIGHUP), replace_master(signal.SIGTERM)]
    )


def apache(mpm: str) -> Service:
    command = f"env MPM={mpm} /usr/sbin/apache2 -d $PWD -f apache.conf -D FOREGROUND"
    return Service(command, by_signal("USR1"), [replace_workers(signal.SIGUSR1)])


def postgresql(client: Callable[[int], None]) -> Service:
    tools = "setpriv --reuid=postgres --regid=postgres --init-groups /usr/lib/postgresql/*/bin"
    return Service(
        f"{tools}/postgres -D data -p $PORT -h 127.0.0.1 -k ''",
        by_signal("TERM"),
        [send(signal.SIGHUP)],
        client,
        before=f"install -d -o postgres data && {tools}/initdb --no-sync --auth trust data",
    )


RESTART = {"recycle.method": "restart"}

SERVICES = {
    "gunicorn-sync": gunicorn("sync"),
    "gunicorn-gthread": gunicorn("gthread"),
    "gunicorn-gevent": gunicorn("gevent"),
    # Its reload executes the program again, and so is its upgrade too. The same holds for PHP-FPM.
    "uwsgi": Service(
        "uwsgi --plugin python3 --master --processes 3 --die-on-term --disable-logging "
        "--http-socket 127.0.0.1:$PORT --wsgi-file hello.py",
        preset("uwsgi"),
        [replace_workers(signal.SIGHUP)],
    ),
    "php-fpm": Service(
        "/usr/sbin/php-fpm* -n --nodaemonize --prefix $PWD --fpm-config $PWD/fpm.conf",
        preset("php-fpm"),
        [replace_workers(signal.SIGUSR2)],
        clients.fastcgi,
    ),
    "celery": Service(
        "celery --app tasks worker --concurrency 2 --without-mingle --without-gossip",
        preset("celery"),
        [celery_pool_restart],
        clients.celery,
        before="redis-server --bind 127.0.0.1 --port $PORT --daemonize yes --pidfile $PWD/broker.pid",
    ),
    "nginx": Service(
        "/usr/sbin/nginx -p $PWD -c nginx.conf",
        by_signal("QUIT"),
        [replace_workers(signal.SIGHUP), replace_master(signal.SIGQUIT)],
        unit_type="forking",
        before='sed -i "s/@PORT@/$PORT/" nginx.conf',
    ),
    "apache-prefork": apache("prefork"),
    "apache-event": apache("event"),
    # USR1 is its phased restart, and USR2 executes the program again.
    "puma": Service(
        "puma --quiet --workers 2 --bind tcp://127.0.0.1:$PORT config.ru",
        by_signal("TERM"),
        [replace_workers(signal.SIGUSR1), replace_workers(signal.SIGUSR2)],
    ),
    "node-cluster": Service("node cluster.js", by_signal("TERM"), [replace_workers(signal.SIGHUP)]),
    "postgresql": postgresql(clients.postgresql),
    "postgresql-unpooled": postgresql(clients.postgresql_unpooled),
    "redis": Service(
        "redis-server --bind 127.0.0.1 --port $PORT", RESTART, [redis_rewrite], clients.redis, match="units"
    ),
    "jvm": Service("java -Xmx96m -cp $CLASSES Hello", RESTART, match="units"),
}
