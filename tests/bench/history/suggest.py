"""suggest.py BUILD [BITBRAINS]: limits from the first half of each trace, judged on the second half.

memgov's come from the real leak detection, history writer and `memgov suggest`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from rig import judge

DAY = 86400
# The rule was chosen on the seeds 1 to 150, and on Bitbrains' July.
SEEDS = range(int(os.environ.get("FIRST_SEED", "5001")), int(os.environ.get("FIRST_SEED", "5001")) + 200)
SYNTHETIC_DAYS = 16
BITBRAINS_SECONDS = 300
VPA_FLOOR = 250e6
PEERS = ["VPA", "VPA without its floor", "KRR"]


@dataclass
class Trace:
    seconds: int
    weights: list[int]


def vpa(past: Trace) -> float:
    """The 90th percentile of the last eight days' peaks, with a half-life of a day, plus 15%."""
    newest_first, day = past.weights[::-1], DAY // past.seconds
    peaks = [max(newest_first[start : start + day]) for start in range(0, len(newest_first), day)][:8]
    left = 0.9 * sum(0.5**age for age in range(len(peaks)))
    for peak, age in sorted((peak, age) for age, peak in enumerate(peaks)):
        left -= 0.5**age
        if left <= 0:
            return 1.15 * peak
    return 1.15 * max(peaks)


def krr(past: Trace) -> float:
    """The peak of the last 14 days, plus 15%."""
    return 1.15 * max(past.weights[-14 * DAY // past.seconds :])


def memgov(build: Path, past: Trace) -> tuple[float, bool]:
    """The budget, and whether a leak was reported."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        simulate = [str(build / "tests/history-simulate"), "trace", directory, str(past.seconds)]
        subprocess.run(simulate, input="\n".join(map(str, past.weights)), text=True, check=True)
        suggest = [str(build / "memgov"), "suggest", "--json", "--directory", directory, "trace"]
        suggestion = json.loads(subprocess.check_output(suggest))
    return suggestion["budget"], suggestion["leaker"] is not None


def compare(build: Path, title: str, traces: Iterable[Trace]) -> dict[str, bool]:
    """Slack is the limit's mean unused share. An overrun is a trace that passes the limit."""
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in ["memgov", *PEERS]}
    n_leaks = 0
    for trace in traces:
        half = len(trace.weights) // 2
        past, future = Trace(trace.seconds, trace.weights[:half]), trace.weights[half:]
        budget, leaks = memgov(build, past)
        n_leaks += leaks
        limits = [budget, max(vpa(past), VPA_FLOOR), vpa(past), krr(past)]
        for rows, limit in zip(results.values(), (max(limit, 1) for limit in limits), strict=True):
            unused = sum(limit - weight for weight in future if weight < limit) / len(future)
            rows.append((unused / limit, max(future) / limit))

    print(f"{title}: {len(results['memgov'])} traces, in {n_leaks} of which memgov reports a leak")
    slack = {name: mean(unused for unused, _ in rows) for name, rows in results.items()}
    overruns = {name: sum(peak > 1 for _, peak in rows) for name, rows in results.items()}
    for name, rows in results.items():
        near = sum(peak > 0.9 for _, peak in rows)
        print(
            f"  {name:22} slack {slack[name]:6.2%}, {overruns[name]:3} overruns, {near:3} above 90%",
            flush=True,
        )
    return {
        f"{title}: less slack than {peer}, and no more overruns": slack["memgov"] < slack[peer]
        and overruns["memgov"] <= overruns[peer]
        for peer in PEERS
    }


def synthetic(build: Path) -> Iterator[Trace]:
    for seed in SEEDS:
        output = subprocess.check_output([build / "tests/history-generate", str(seed), str(SYNTHETIC_DAYS)])
        yield Trace(60, list(map(int, output.split())))


def services() -> Iterator[Trace]:
    for path in sorted(Path("tests/sim/traces").glob("*-sound.trace")):
        yield Trace(10, [1024 * int(kib) for kib in path.read_text().split()])


def bitbrains(directory: Path) -> Iterator[Trace]:
    """The machines that have one sample each five minutes for a month, and used memory in its first half."""
    for path in sorted(directory.glob("*.csv")):
        weights = [int(1024 * float(line.split(";")[6])) for line in path.read_text().splitlines()[1:]]
        if 28 <= len(weights) * BITBRAINS_SECONDS / DAY <= 32 and any(weights[: len(weights) // 2]):
            yield Trace(BITBRAINS_SECONDS, weights)


def main(build: str, directory: str = "") -> None:
    checks = compare(Path(build), "synthetic", synthetic(Path(build)))
    checks |= compare(Path(build), "Go, the JVM and Node for an hour", services())
    if directory:
        checks |= compare(Path(build), "Bitbrains", bitbrains(Path(directory)))
    judge(checks)


if __name__ == "__main__":
    main(*sys.argv[1:])
