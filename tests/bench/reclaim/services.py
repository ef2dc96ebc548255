"""Three services that hold the same orders in memory, and how each is asked for some of them."""

import itertools
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rig import CGROUPS, sh, wait_for

HERE = Path(__file__).resolve().parent
PORTS = itertools.count(8000)
# The services and their client share a CPU, since an emulator takes a long and uneven time to wake one.
CPU = 0


def redis_command(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def redis_request(numbers: list[bytes]) -> bytes:
    return redis_command(b"MGET", *numbers) + redis_command(b"QUIT")


def http_request(numbers: list[bytes]) -> bytes:
    return b"GET /%s HTTP/1.0\r\n\r\n" % b",".join(numbers)


@dataclass(frozen=True)
class Service:
    name: str
    command: str
    match: str
    request: Callable[[list[bytes]], bytes]
    good_start: bytes


SERVICES = [
    Service("redis", "redis-server --bind 127.0.0.1 --port $PORT --save ''", "units", redis_request, b"*"),
    Service(
        "gunicorn",
        "gunicorn --preload --workers 2 --bind 127.0.0.1:$PORT shop",
        "pool",
        http_request,
        b"HTTP/1.0 200",
    ),
    Service("node", "node shop.js", "units", http_request, b"HTTP/1.1 200"),
]


class Instance:
    def __init__(self, service: Service, variant: str, orders: Path) -> None:
        self.service, self.variant, self.port = service, variant, next(PORTS)
        self.unit = f"{service.name}-{variant}.service"
        self.cgroup = CGROUPS / "system.slice" / self.unit
        options = [
            f"--unit={self.unit}",
            f"--working-directory={HERE}",
            "-pDelegate=yes",
            f"-EORDERS={orders}",
        ]
        command = service.command.replace("$PORT", str(self.port))
        sh(
            "systemd-run",
            "--quiet",
            *options,
            f"-EPORT={self.port}",
            "-EPYTHONHASHSEED=1",
            "sh",
            "-c",
            f"exec {command}",
        )

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def ask(self, request: bytes) -> bytes:
        with socket.socket() as connection:
            connection.connect(("127.0.0.1", self.port))
            connection.sendall(request)
            return b"".join(iter(lambda: connection.recv(1 << 17), b""))

    def prepare(self, redis_data: bytes) -> None:
        wait_for(self.listens, f"{self.unit} to listen", 180)
        if self.service.name == "redis":
            self.ask(redis_data + redis_command(b"QUIT"))
        for pid in (self.cgroup / "cgroup.procs").read_text().split():
            sh("taskset", "--all-tasks", "--cpu-list", "--pid", CPU, pid)

    def ram(self) -> int:
        return int((self.cgroup / "memory.current").read_text())


def redis_data(orders: list[bytes]) -> bytes:
    pairs = [word for number, order in enumerate(orders) for word in (b"%d" % number, order)]
    return b"".join(redis_command(b"MSET", *pairs[at : at + 200]) for at in range(0, len(pairs), 200))
