"""Requests at random times, each on a new connection and never repeated, however slow the server is."""

import random
import socket
import threading
import time
from collections import Counter

REQUESTS_PER_SECOND = 10
TIMEOUT_SECONDS = 30
GIVE_UP_SECONDS = 100  # without any answer


def fetch(port: int) -> bytes:
    """Return the body, which names the server's start."""
    with socket.socket() as connection:
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(("127.0.0.1", port))
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        reply = b"".join(iter(lambda: connection.recv(4096), b""))
    head, _, body = reply.partition(b"\r\n\r\n")
    if b" 200 " not in head or not body:
        raise ConnectionAbortedError
    return body


class Load:
    def __init__(self, port: int) -> None:
        self.port = port
        self.starts: set[bytes] = set()
        self.seconds: list[float] = []
        self.errors: list[str] = []
        self.answered = time.monotonic()

    @property
    def restarts(self) -> int:
        return max(len(self.starts) - 1, 0)

    def errors_by_kind(self) -> str:
        return ", ".join(f"{count} {kind}" for kind, count in Counter(self.errors).most_common())

    def request(self) -> None:
        began = time.monotonic()
        try:
            self.starts.add(fetch(self.port))
            self.answered = time.monotonic()
            self.seconds.append(self.answered - began)
        except OSError as error:
            self.errors.append(type(error).__name__)

    def goes_on(self, deadline: float) -> bool:
        return time.monotonic() < min(deadline, self.answered + GIVE_UP_SECONDS)

    def await_server(self, deadline: float) -> None:
        while not self.starts and self.goes_on(deadline):
            time.sleep(0.5)
            self.request()
        self.errors.clear()
        self.seconds.clear()

    def run(self, restarts: int, deadline: float) -> None:
        """Every case gets the same times."""
        dice = random.Random(1)
        threads: list[threading.Thread] = []
        due = time.monotonic()
        while self.restarts < restarts and self.goes_on(deadline):
            due += dice.expovariate(REQUESTS_PER_SECOND)
            time.sleep(max(due - time.monotonic(), 0))
            threads.append(threading.Thread(target=self.request))
            threads[-1].start()
            if len(threads) % (60 * REQUESTS_PER_SECOND) == 0:
                print(f"port {self.port}: {self.restarts} restarts, {len(self.errors)} failures", flush=True)
        for thread in threads:
            thread.join()
