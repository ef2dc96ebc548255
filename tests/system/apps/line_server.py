"""A master and one threaded worker, which SIGTERM ends at once. Each line from a client is a request.

line_server.py ADDRESS own|shared|isolated: the worker listens, or the master does, or the worker does so in a
network namespace of its own. ADDRESS is HOST:PORT or a path.
"""

import ctypes
import os
import select
import socket
import subprocess
import sys
import threading
import time

CLONE_NEWNET = 0x40000000
address, mode = sys.argv[1:]
kept = []
accepting = threading.Event()


def listen():
    host, _, port = address.rpartition(":")
    if not host:
        return socket.create_server(address, family=socket.AF_UNIX)
    return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def serve(connection):
    for line in connection.makefile():
        verb, _, argument = line.strip().partition(" ")
        if verb == "grow":
            kept.append(b"x" * (48 << 20))
        elif verb == "await":
            while not os.path.exists(argument):
                time.sleep(0.02)
        elif verb == "send":
            connection.sendall(b"x" * int(argument))
        elif verb == "dial":
            kept.append(socket.create_connection(("127.0.0.1", int(argument))))
            kept[-1].recv(1)
        elif verb == "stop-accepting":
            accepting.clear()
            threading.Thread(target=resume, args=[argument]).start()
        connection.sendall(b"%d\n" % os.getpid())


def resume(path):
    while not os.path.exists(path):
        time.sleep(0.02)
    accepting.set()


def work(listener):
    if mode == "isolated":
        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listener = listener or listen()
    accepting.set()
    print(os.getpid(), flush=True)
    while select.select([listener], [], []) and accepting.wait():
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()


shared = listen() if mode == "shared" else None
if os.fork() == 0:
    work(shared)
os.wait()
time.sleep(600)
