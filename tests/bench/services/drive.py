"""Runs the Go, JVM and Node services under steady load on loopback, each sound and leaking.

usage: drive.py BUILD MINUTES DIRECTORY

DIRECTORY gets NAME.pid and NAME.trace for each. A trace is the weight in KiB, every ten seconds.
"""

import contextlib
import http.client
import random
import subprocess
import sys
import time
from pathlib import Path

REQUESTS_A_SECOND = 10
CARTS = 1000
LEAK_KB = 21  # of each request, which makes 12 MiB a minute
SAMPLE_SECONDS = 10


class Service:
    def __init__(self, name: str, command: list[str], directory: Path, stack: contextlib.ExitStack) -> None:
        self.process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(self.process.kill)
        assert self.process.stdout
        self.connection = http.client.HTTPConnection("127.0.0.1", int(self.process.stdout.readline()))
        self.trace = stack.enter_context((directory / f"{name}.trace").open("w", buffering=1))
        (directory / f"{name}.pid").write_text(f"{self.process.pid}\n")

    def send(self) -> None:
        self.connection.request("GET", f"/cart/{random.randrange(CARTS)}")

    def receive(self) -> None:
        self.connection.getresponse().read()

    def sample(self) -> None:
        status = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        parts = [line.split() for line in status if line.startswith(("RssAnon", "RssShmem", "VmSwap"))]
        print(sum(int(part[1]) for part in parts), file=self.trace)


def main(build: Path, minutes: int, directory: Path) -> None:
    commands = {
        "go": [str(build / "shop")],
        "jvm": ["java", "-cp", str(build), "Shop"],
        "node": ["node", str(Path(__file__).with_name("shop.js"))],
    }
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        services = [
            Service(f"{name}-{kind}", [*command, str(leak_kb)], directory, stack)
            for name, command in commands.items()
            for kind, leak_kb in (("sound", 0), ("leak", LEAK_KB))
        ]
        start = time.monotonic()
        for tick in range(minutes * 60 * REQUESTS_A_SECOND):
            time.sleep(max(0, start + tick / REQUESTS_A_SECOND - time.monotonic()))
            for service in services:
                service.send()
            for service in services:
                service.receive()
                if tick % (SAMPLE_SECONDS * REQUESTS_A_SECOND) == 0:
                    service.sample()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
