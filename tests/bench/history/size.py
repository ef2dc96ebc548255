"""size.py BUILD: the size of the history after more than 30 days, and the time that a report on it takes."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig import judge

DAYS = 40
RUNS = 3
HOSTS = [(1, 1300), (26, 1300), (256, 1300), (8, 32), (1, 4)]


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(*command: object) -> tuple[float, float]:
    """The least time that passed, and the least CPU time."""
    times = []
    for _ in range(RUNS):
        start, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run(*command)
        times.append((time.monotonic() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def measure(build: Path, directory: Path, workloads: int, units: int) -> dict[str, bool]:
    written, writes = map(
        int, run(build / "tests/history-simulate", "fleet", directory, workloads, units, DAYS).split()
    )
    files = list(directory.iterdir())
    mebibytes = sum(file.stat().st_blocks for file in files) * 512 / 2**20
    periods = sum(file.read_text().count('"type":"sample"') for file in files) / workloads

    report = [build / "memgov", "report", "--directory", directory]
    days = json.loads(run(*report, "--json", "proxy0"))["recorded_seconds"] / 86400
    kept = json.loads(run(*report, "--json", "--since=1000d", "proxy0"))["recorded_seconds"]
    names: list[list[str]] = [[], ["proxy0"], ["proxy0@1"]]
    times = [timed(*report, "--html=/dev/null", *name) for name in names]
    host = f"{units} units in {workloads}"
    print(
        f"{host}: {mebibytes:.1f} MiB for {kept / 86400:.0f} days,"
        f" a sample each {kept / periods / 60:.0f} min,"
        f" {written / DAYS / 1024:.0f} KiB and {writes / DAYS:.0f} writes a day;"
        " digest, workload and unit in "
        + ", ".join(f"{wall:.2f} s ({cpu:.2f} s of CPU)" for wall, cpu in times)
    )
    return {
        f"{host}: 30 days in 20 MiB": days > 29.99 and mebibytes <= 20,
        f"{host}: each report in under a second": max(wall for wall, _ in times) < 1,
    }


def main(build: str) -> None:
    checks: dict[str, bool] = {}
    for workloads, units in HOSTS:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
            checks |= measure(Path(build), Path(directory), workloads, units)
    judge(checks)


if __name__ == "__main__":
    main(*sys.argv[1:])
