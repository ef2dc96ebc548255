"""The presets that the program carries, and the files that override them."""

import json
import shutil
import subprocess

import pytest

from harness import CHECKOUT, MEMGOV, memgov, sh

FILES = sorted((CHECKOUT / "policies").glob("*.ini"))
NAMES = sorted(path.stem for path in FILES)


@pytest.fixture
def alone(work):
    """A copy of the program that finds no preset's file."""
    (work / "a/b/bin").mkdir(parents=True)
    program = shutil.copy(MEMGOV, work / "a/b/bin")
    if "/share/memgov/" in sh(program, "check", "--presets"):
        pytest.skip("memgov is installed on this host, and its presets override")
    return program


def origins(program):
    return dict(line.split(maxsplit=1) for line in sh(program, "check", "--presets").splitlines())


def test_each_file_is_built_in_and_means_the_same(alone):
    assert origins(alone) == dict.fromkeys(NAMES, "built in")
    for path in FILES:
        built_in, from_file = (json.loads(sh(alone, "check", "--json", what)) for what in (path.stem, path))
        assert built_in["policies"][0] | {"file": None} == from_file["policies"][0] | {"file": None}


def test_a_file_overrides_a_built_in_preset_also_within_a_chain(alone, work):
    (work / "a/b/policies").mkdir()
    batch = work / "a/b/policies/batch.ini"
    batch.write_text("[workload]\npriority = 7\n")
    (work / "a/b/policies/own.ini").write_text("[workload]\npreset = batch\n")

    assert origins(alone) == dict.fromkeys(NAMES, "built in") | {
        "batch": str(batch),
        "own": str(batch.with_stem("own")),
    }
    assert "priority = 7" in sh(alone, "check", "own")


def test_an_unknown_preset_is_answered_with_the_built_in_ones(alone):
    def refusal(name):
        done = subprocess.run([alone, "check", name], capture_output=True, text=True)
        assert done.returncode == 1
        return done.stderr

    assert "did you mean 'gunicorn'" in refusal("gunicron")
    assert f"there are {', '.join(NAMES)}\n" in refusal("zzzzzzzz")


def test_the_list_of_presets_takes_no_file():
    done = memgov("check", "--presets", "make")
    assert (done.returncode, done.stdout) == (2, "")


def test_embedding_keeps_every_byte_and_the_line_numbers(work):
    (work / "odd.ini").write_bytes('# a "comment"\r\n[environment]\r\nA = "é\\" ??/ %s\\\\"'.encode())
    main = "#include <stdio.h>\nint main(void) { fputs(builtin_presets[0].text, stdout); }"
    (work / "table.c").write_text(sh(CHECKOUT / "scripts/embed-presets", work / "odd.ini") + "\n" + main)
    sh("cc", "-D_GNU_SOURCE", "-trigraphs", "-I", CHECKOUT / "daemon", "-o", work / "table", work / "table.c")
    assert subprocess.check_output(work / "table").decode() == '\n[environment]\nA = "é\\" ??/ %s\\\\"\n'
