"""A server on the sockets in LISTEN_FDS: activated.py DIRECTORY [notify]

It answers each line with its PID. "leak" makes it 40 MiB heavier.
At its start it fails if DIRECTORY/fail exists, and is not ready while DIRECTORY/wait does.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import time
from pathlib import Path

directory, notifies = Path(sys.argv[1]), "notify" in sys.argv


def trace(event):
    with open(os.environ["HOG_TRACE"], "a") as file:
        file.write(f"{time.time():.3f} {os.getpid()} {event} 0\n")


def serve(listener):
    with contextlib.suppress(BlockingIOError, ConnectionError), listener.accept()[0] as connection:
        request = connection.recv(100)
        if request == b"leak\n":
            leaked.append(b"x" * (40 << 20))
        connection.sendall(b"%d" % os.getpid())


assert int(os.environ["LISTEN_PID"]) == os.getpid()
listeners = [socket.socket(fileno=3 + i) for i in range(int(os.environ["LISTEN_FDS"]))]
stop, stopper = os.pipe()
signal.signal(signal.SIGTERM, lambda *_: os.write(stopper, b"x"))
leaked = []

trace("start")
if (directory / "fail").exists():
    sys.exit(7)
for listener in listeners:
    listener.setblocking(False)

is_ready = False
while True:
    if not is_ready and not (directory / "wait").exists():
        is_ready = True
        trace("ready")
        if notifies:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(b"READY=1\nSTATUS=up\nMAINPID=1", "\0" + os.environ["NOTIFY_SOCKET"][1:])

    readable = select.select([stop], [], [], 0)[0]
    if is_ready or notifies:
        readable = select.select([stop, *listeners], [], [], 0.1)[0]
    else:
        time.sleep(0.1)
    if stop in readable:
        trace("signal")
        sys.exit(0)
    for listener in readable:
        serve(listener)
