"""The commands of docs/ci.md, as they are written there."""

import os
import re
import textwrap

from harness import CHECKOUT, HOG, sh

PAGE = (CHECKOUT / "docs/ci.md").read_text()
STAND_INS = {
    "npm": f"exec {HOG} grow=20M sleep=0.3",
    "terraform": f"exec {HOG} grow=20M sleep=0.3",
    "sudo": 'shift; exec "$@"',
}


def recipes():
    yield from re.findall(r"^```sh\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    yield from map(textwrap.dedent, re.findall(r"run: \|\n((?: {4}.*\n)+)", PAGE))
    yield from (re.sub(r"(?m)^ +- ", "", text) for text in re.findall(r"script:\n((?: +- .*\n)+)", PAGE))


def test_every_recipe_runs(work):
    for name, script in STAND_INS.items():
        (work / name).write_text(f"#!/bin/sh\n{script}\n")
        (work / name).chmod(0o755)
    (work / "Makefile").write_text(f"check:\n\t{HOG} grow=20M\n")
    environment = {**os.environ, "PATH": f"{work}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}

    scripts = list(recipes())
    assert PAGE.split("\n")[3] == "memgov run --policy auto -- npm test"
    assert sum(script.count("memgov r") for script in scripts) == len(re.findall(r"(?m)^[ -]*memgov r", PAGE))
    for script in scripts:
        sh("bash", "-ec", script, cwd=work, env=environment)
    assert "no baseline yet" in (work / "summary.md").read_text()
    assert (work / "baseline.rec").exists() and (work / "plan.html").exists()
