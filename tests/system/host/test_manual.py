"""The man page, the completion and the examples keep up with the program, and the manual's links resolve."""

import json
import re

import pytest

from harness import CHECKOUT, MEMGOV, memgov, sh

MAN_PAGE = CHECKOUT / "docs/memgov.1"
VERBS = re.findall(r"^  ([a-z]+) ", sh(MEMGOV, "--help"), re.MULTILINE)
EXAMPLES = re.findall(
    r"```ini\n(# /etc/memgov/(?:policies\.d/)?(\S+)\n.*?)```",
    (CHECKOUT / "docs/migrating.md").read_text(),
    re.DOTALL,
)
COMPLETE = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_memgov "$1" "${@: -1}" "${@: -2:1}"
printf '%s\n' "${COMPREPLY[@]}"
"""


def options_of(verb):
    """Those in the usage line and in the list, but not other programs' in an example."""
    text = sh(MEMGOV, verb, "--help")
    listed = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.MULTILINE)
    return {*listed, *re.findall(r"--[a-z][a-z-]*", text.partition("\n\n")[0])} - {"--help"}


def completions(*words, **options):
    script = CHECKOUT / "daemon/data/memgov.bash"
    return set(sh("bash", "-c", COMPLETE, script, MEMGOV, *words, **options).splitlines())


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """GitHub's: the heading in lower case, without punctuation, and with hyphens for blanks."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def assert_links_resolve(pages):
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose_of(page))]
    assert links
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page}: {link}")
    assert broken == []


def test_every_link_in_the_manual_resolves():
    assert_links_resolve([CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")])


def test_every_link_in_the_installed_manual_resolves(work):
    sh("make", "-C", CHECKOUT, "install-manual", f"DESTDIR={work}")
    assert_links_resolve(work.rglob("*.md"))


@pytest.mark.parametrize("verb", VERBS)
def test_the_man_page_has_the_verb_and_just_its_options(verb):
    text = MAN_PAGE.read_text().replace("\\-", "-")
    [section] = re.findall(rf'^\.SS "memgov {verb}\b.*?(?=^\.S[SH])', text, re.MULTILINE | re.DOTALL)
    tags = re.findall(r"^\.TP\n(.*)", section, re.MULTILINE)
    assert set(re.findall(r"--[a-z-]+", " ".join(tags))) == options_of(verb)


@pytest.mark.parametrize("verb", VERBS)
def test_completion_has_the_verb_and_just_its_options(verb):
    assert verb in completions(verb[:2])
    assert completions(verb, "--") == {*options_of(verb), "--help"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["run", "--policy", "guni"], {"gunicorn"}),
        (["run", "--backend", "=", "c"], {"cgroup"}),
        (["run", "--set", "workers.h"], {"workers.high="}),
        (["run", "--set", "workers.high", "=", ""], set()),
        (["status", "--socket", "two"], {"two words.rec"}),
        (["run", "--events", "two"], {"two words.rec"}),
        (["run", "--budget", "two"], set()),
        (["run", "--quiet", "--", "uname"], {"uname"}),
        (["run", "--", "cat", "--b"], set()),
        (["report", "--json", "two"], {"two words.rec"}),
        (["check", "uws"], {"uwsgi"}),
    ],
)
def test_completion_of_values(work, words, expected):
    (work / "two words.rec").touch()
    assert completions(*words, cwd=work) == expected


def test_completion_runs_nothing_that_was_typed(work):
    completions("run", "--policy", "$(touch ran)", cwd=work)
    completions("run", "$(touch ran)", "", cwd=work)
    assert not (work / "ran").exists()


def test_each_example_for_migrating_is_valid(work):
    assert len(EXAMPLES) >= 5
    for text, name in EXAMPLES:
        (work / name).write_text(text)
        result = json.loads(memgov("check", "--json", work / name).stdout)
        assert (result["errors"], result["warnings"]) == ([], []), text
        assert all(any(policy["match"].values()) for policy in result["policies"])


def test_the_packaged_settings_change_nothing_until_their_examples_are_switched_on(work):
    def understood(text):
        (work / "memgov.conf").write_text(text)
        return json.loads(sh(MEMGOV, "check", "--json", work / "memgov.conf"))["config"]

    packaged = (CHECKOUT / "debian/memgov.conf").read_text()
    assert understood(packaged) == understood("")
    assert understood(re.sub(r"^#(?=\w)", "", packaged, flags=re.MULTILINE)) != understood("")
