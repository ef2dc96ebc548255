"""A mock of Docker's API on a socket of the test's own, and what the tests of containers share."""

import contextlib
import hashlib
import json
import re
import socket
import threading

from .verbs import ask
from .wait import wait_for


def reply(status, body=None):
    return f"HTTP/1.0 {status} Mock\r\n\r\n{'' if body is None else json.dumps(body)}".encode()


def container_id(name):
    return hashlib.sha256(name.encode()).hexdigest()


class MockEngine:
    """`faults` maps a pattern of requests to the bytes that answer them, or to None for silence."""

    def __init__(self, path):
        self.path = path
        self.containers = {}
        self.faults = {}
        self.requests = []
        self.restart = lambda name: None
        self.listener = None
        self.streams = []
        self.connections = []

    def start(self):
        self.path.unlink(missing_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.path))
        self.listener.listen()
        threading.Thread(target=self.accept, args=[self.listener], daemon=True).start()

    def stop(self):
        for end in filter(None, [self.listener, *self.connections]):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
        self.listener, self.connections, self.streams = None, [], []

    def put(self, name, pid, auto_remove=False, paused=False):
        """Start a container, or with PID 0 end it."""
        self.containers[container_id(name)] = {
            "Id": container_id(name),
            "Name": f"/{name}",
            "State": {"Pid": pid, "Paused": paused},
            "HostConfig": {"AutoRemove": auto_remove},
        }
        self.event(name, "start" if pid else "die")

    def event(self, name, action, **attributes):
        actor = {"ID": container_id(name), "Attributes": attributes}
        self.stream(json.dumps({"Type": "container", "Action": action, "Actor": actor}).encode() + b"\n")

    def stream(self, data):
        for connection in self.streams:
            with contextlib.suppress(OSError):
                connection.sendall(data)

    def restarts(self):
        return [request for request in self.requests if request.startswith("POST")]

    def accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                self.connections.append(connection := listener.accept()[0])
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        with contextlib.suppress(OSError):
            request = connection.recv(4096).decode().partition(" HTTP/1.0\r\n")[0]
            self.requests.append(request)
            faults = [answer for pattern, answer in self.faults.items() if re.search(pattern, request)]
            if not faults and request.startswith("GET /events"):
                connection.sendall(reply(200))
                self.streams.append(connection)
            elif answer := faults[0] if faults else self.answer(request):
                connection.sendall(answer)
                connection.close()

    def answer(self, request):
        if request == "GET /containers/json":
            return reply(200, [{"Id": key} for key, c in list(self.containers.items()) if c["State"]["Pid"]])
        container = self.containers.get(request.split("/")[2])
        if not container:
            return reply(404, {"message": "No such container"})
        if request.startswith("GET"):
            return reply(200, container)
        self.restart(container["Name"][1:])
        return reply(204)


def workload(name="w"):
    (status,) = ask("status", name)["workloads"]
    return status


def workers(name="w"):
    """The workers that have a container, by its name."""
    return {worker["container"]: worker for worker in workload(name)["workers"] if "container" in worker}


def findings(name="w"):
    return " ".join(problem["finding"] for problem in workload(name)["problems"] if not problem["minor"])


class Leak:
    """Steps for a hog that grows by `size` when told to, and is sound after a restart."""

    def __init__(self, work, name, size):
        self.first, self.passed, self.go = (work / f"{name}.{gate}" for gate in ("first", "passed", "go"))
        self.first.touch()
        self.steps = f"await={self.first} file={self.passed} write=4K await={self.go} grow={size} hold"

    def start(self):
        wait_for(self.passed.exists)
        self.first.unlink()
        self.go.touch()
