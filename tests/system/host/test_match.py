"""Which processes a [match] section leaves out, as `check --matches` shows it."""

import json
import shutil
import subprocess

from harness import HOG, MEMGOV


def matched(work, program=MEMGOV):
    policy = work / "loose.ini"
    policy.write_text(f"[match]\ncommand = {HOG} mark=ready await={work}/never\n")
    output = subprocess.check_output([program, "check", "--json", "--matches", policy])
    return [match["pid"] for match in json.loads(output)["policies"][0]["matches"]]


def test_the_name_memgov_hides_nothing(work, outsider, trace):
    shell = shutil.copy("/bin/sh", work / "memgov")
    outsider(shell, "-c", f"{HOG} mark=ready await={work}/never & wait")
    [hog] = trace.wait("ready")
    assert matched(work) == [hog.pid]


def test_a_run_keeps_its_command_under_any_name_and_after_an_upgrade(work, outsider, trace):
    program = work / "governor"
    shutil.copy(MEMGOV, program)
    outsider(program, "run", "--backend", "proc", "--", HOG, "mark=ready", f"await={work}/never")
    trace.wait("ready")
    assert matched(work, program) == []

    program.unlink()
    shutil.copy(MEMGOV, program)
    assert matched(work, program) == []
