"""One request to a server on the loopback address. Each raises an exception unless the answer is right."""

import socket
import struct
import threading
from collections import defaultdict
from functools import cache
from typing import Any

TIMEOUT_SECONDS = 90


def connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS)


def exchange(port: int, request: bytes, expected: bytes) -> None:
    with connect(port) as connection, connection.makefile("rb") as stream:
        connection.sendall(request)
        if expected not in (answer := stream.read()):
            raise ConnectionError(f"wrong answer: {answer[:80]!r}")


def http(port: int) -> None:
    exchange(port, b"GET /hello HTTP/1.0\r\nHost: localhost\r\n\r\n", b"\r\n\r\nhello")


def fastcgi(port: int) -> None:
    def record(kind: int, body: bytes = b"") -> bytes:
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body

    begin, parameters, stdin, responder = 1, 4, 5, 1
    pairs = {b"REQUEST_METHOD": b"GET", b"SCRIPT_FILENAME": b"/hello.php"}
    encoded = b"".join(bytes([len(key), len(value)]) + key + value for key, value in pairs.items())
    request = record(begin, struct.pack(">H6x", responder)) + record(parameters, encoded)
    exchange(port, request + record(parameters) + record(stdin), b"\r\n\r\nhello")


def redis(port: int) -> None:
    exchange(port, b"SET key hello\r\nGET key\r\nQUIT\r\n", b"\r\nhello\r\n")


idle_sessions: dict[int, list[socket.socket]] = defaultdict(list)


def until_ready_for_query(session: socket.socket) -> bytes:
    answer = b""
    while not answer.endswith(b"Z\0\0\0\5I"):
        if not (more := session.recv(4096)):
            raise ConnectionError(f"the session ended: {answer[:80]!r}")
        answer += more
    return answer


def postgresql_login(port: int) -> socket.socket:
    session = connect(port)
    login = struct.pack(">I", 3 << 16) + b"user\0postgres\0\0"
    session.sendall(struct.pack(">I", 4 + len(login)) + login)
    until_ready_for_query(session)
    return session


def postgresql_query(session: socket.socket) -> None:
    query = b"SELECT 'hello', sum(n) FROM generate_series(1, 1000) AS n\0"
    session.sendall(b"Q" + struct.pack(">I", 4 + len(query)) + query)
    if b"500500" not in (answer := until_ready_for_query(session)):
        raise ConnectionError(f"wrong answer: {answer[:80]!r}")


def postgresql(port: int) -> None:
    """Sessions are kept, as in a connection pool."""
    try:
        session = idle_sessions[port].pop()
    except IndexError:
        session = postgresql_login(port)
    postgresql_query(session)
    idle_sessions[port].append(session)


def postgresql_unpooled(port: int) -> None:
    """The server forks for each request."""
    with postgresql_login(port) as session:
        postgresql_query(session)
        session.sendall(b"X\0\0\0\4")


@cache
def celery_app(port: int) -> Any:
    from celery import Celery

    return Celery(broker=f"redis://127.0.0.1:{port}")


def celery(port: int) -> None:
    """The task answers on a list in the broker."""
    key = f"answer-{threading.get_ident()}"
    celery_app(port).send_task("tasks.hello", [key])
    with connect(port) as connection:
        connection.sendall(f"BLPOP {key} 0\r\n".encode())
        if b"hello" not in connection.recv(4096):
            raise ConnectionError("the task did not run")
