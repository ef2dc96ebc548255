"""make help describes the targets that the makefiles define, and no others."""

import re

from harness import CHECKOUT, sh


def make(*arguments):
    return sh("make", "--no-print-directory", "-C", CHECKOUT, *arguments)


def test_help_lists_each_phony_target_once():
    database = make("--print-data-base", "--dry-run", "help")
    phony = set(re.search(r"^\.PHONY: (.*)", database, re.MULTILINE)[1].split()) - {"FORCE"}

    listed = re.findall(r"^  (\S+) +\S", make("help"), re.MULTILINE)
    listed.remove("fuzz-NAME")
    listed += [f"fuzz-{source.stem}" for source in (CHECKOUT / "tests/fuzz").glob("*.c")]
    assert sorted(listed) == sorted(phony)


def test_help_gives_the_makefiles_own_description():
    description = re.search(r"^## clean: (.+)", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)[1]
    assert re.search(r"^  clean +(.+)", make("help"), re.MULTILINE)[1] == description
