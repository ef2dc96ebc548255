"""The last words of `run` when memory is not the cause."""

from pathlib import Path

import pytest

from harness import HOG, IN_GUEST, MIB, POOL, holds_for, memgov

BACKENDS = [["--backend", "cgroup"], ["--backend", "proc"]] if IN_GUEST else [[]]


def private_bytes(pid):
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:])
    return int(fields["Pss_Anon"].split()[0]) * 1024


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_peak_is_within_five_percent(run, trace, work, backend):
    steps = f"grow=40M await={work}/measured free hold"
    r = run(POOL, "--share", "20M", steps, steps, budget="400M", options=backend)
    trace.wait("grown", 3)
    peak = sum(map(private_bytes, [trace.master(), *trace.workers(2)]))
    holds_for(lambda: r.process.poll() is None, 0.5)
    (work / "measured").touch()
    trace.wait("freed", 2)
    r.stop()

    assert peak > 80 * MIB
    assert r.events("finish")[0]["bytes"] == pytest.approx(peak, rel=0.05)
    assert "against a budget of 400 MiB" in r.stderr.splitlines()[-1]


def test_quiet_says_nothing_when_all_went_well():
    done = memgov("run", "--quiet", "--strict", "--", HOG, "grow=8M")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("script", "status"),
    [(f"{HOG} grow=50M sleep=0.3 exit=3", 3), ("kill -KILL $$", 137), ("exit 137", 137)],
)
def test_another_failure_is_not_blamed_on_memory(run, script, status):
    r = run("sh", "-c", script, budget="64M", options=["--quiet", "--strict"])
    assert r.wait() == status
    assert f"status {status} after" in r.stderr.splitlines()[-1]
    assert not r.events("warn", reason="out-of-memory")
    assert not r.events("oom")
