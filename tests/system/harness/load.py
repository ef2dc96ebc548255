"""Clients that send one request after another, none of them twice."""

import contextlib
import random
import socket
import threading
import time
from collections import Counter

from .servers import CLIENTS


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def http_request(port, pause=0.0):
    """With a pause in the middle of the request, as from a distant client."""
    with socket.create_connection(("127.0.0.1", port), 20) as connection:
        connection.sendall(b"GET /ok HTTP/1.0\r\n" + (b"" if pause else b"\r\n"))
        if pause:
            time.sleep(pause)
            connection.sendall(b"\r\n")
        answer = connection.makefile("rb").read()
    return "ok" if answer.rstrip().endswith(b"\r\n\r\nok") else repr(answer[:80])


def outcome(request):
    try:
        return request()
    except OSError as error:
        return repr(error)


@contextlib.contextmanager
def load(request, clients=CLIENTS, think=0.02):
    """Gives the count of each kind of answer, which is whole after the block."""
    answers, lock, stop = Counter(), threading.Lock(), threading.Event()

    def client():
        while not stop.wait(random.uniform(0, 2 * think)):
            answer = outcome(request)
            with lock:
                answers[answer] += 1

    threads = [threading.Thread(target=client) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        stop.set()
        for thread in threads:
            thread.join()
