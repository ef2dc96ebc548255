"""The examples keep up with the program, and the manual's links resolve."""

import json
import re

from harness import CHECKOUT, MEMGOV, memgov, sh

EXAMPLES = re.findall(
    r"```ini\n(# /etc/memgov/(?:policies\.d/)?(\S+)\n.*?)```",
    (CHECKOUT / "docs/migrating.md").read_text(),
    re.DOTALL,
)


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


def test_the_architecture_page_names_real_files():
    text = (CHECKOUT / "docs/dev/architecture.md").read_text()
    paths = re.findall(r"`(\w+/[\w/-]+\.[ch])`", text)
    assert len(paths) > 20
    assert [path for path in paths if not (CHECKOUT / "daemon" / path).exists()] == []
