"""Clients that send one request after another, and count the answers."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

CLIENTS = 3
# A load ends by itself, whatever happens to its owner.
LIMIT_SECONDS = 900


class Load:
    def __init__(self, request: Callable[[], None]) -> None:
        self.request = request
        self.answered = 0
        self.failures: list[str] = []
        self.lock = threading.Lock()

    def answers(self) -> bool:
        """One request that does not count."""
        with contextlib.suppress(OSError):
            self.request()
            return True
        return False

    def client(self, stop: threading.Event, pause: float) -> None:
        deadline = time.monotonic() + LIMIT_SECONDS
        while not (stop.wait(pause) if pause else stop.is_set()) and time.monotonic() < deadline:
            try:
                self.request()
                with self.lock:
                    self.answered += 1
            except OSError as error:
                self.failures.append(repr(error))
                time.sleep(0.1)

    @contextlib.contextmanager
    def running(self, clients: int = CLIENTS, pause: float = 0) -> Iterator[None]:
        stop = threading.Event()
        threads = [threading.Thread(target=self.client, args=[stop, pause]) for _ in range(clients)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def rate(self, seconds: float) -> float:
        """Answers a second."""
        before, start = self.answered, time.monotonic()
        with self.running():
            time.sleep(seconds)
        return (self.answered - before) / (time.monotonic() - start)
