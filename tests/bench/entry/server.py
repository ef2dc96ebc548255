"""Leaks with each request. It takes its socket from LISTEN_FDS, and finishes its requests at SIGTERM."""

import os
import select
import signal
import socket
import threading
import time

START = f"{os.getpid()}-{time.time()}".encode()
leaked: list[bytes] = []


def serve(connection: socket.socket) -> None:
    with connection:
        connection.recv(4096)
        leaked.append(b"x" * 512 * 1024)
        time.sleep(0.05)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + START)


def main() -> None:
    listener = socket.socket(fileno=3)
    listener.setblocking(False)
    stop, stopper = os.pipe()
    signal.signal(signal.SIGTERM, lambda *_: os.write(stopper, b"x"))

    while stop not in select.select([listener.fileno(), stop], [], [])[0]:
        try:
            threading.Thread(target=serve, args=[listener.accept()[0]]).start()
        except BlockingIOError:
            continue  # the other process took it


if __name__ == "__main__":
    main()
