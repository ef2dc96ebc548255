"""Each verb's option table, as --help shows it, agrees with its parser, the man page and the completion."""

import re

import pytest

from harness import CHECKOUT, MEMGOV, memgov, sh

MAN_PAGE = (CHECKOUT / "docs/memgov.1").read_text().replace("\\-", "-")
COMPLETION = CHECKOUT / "daemon/data/memgov.bash"
VERBS = re.findall(r"^  ([a-z]+) ", sh(MEMGOV, "--help"), re.MULTILINE)
OPTION = r"(?:(-\w), )?(--[a-z-]+)(?: (\S+))?"
COMPLETE = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_memgov "$1" "${@: -1}" "${@: -2:1}"
printf '%s\n' "${COMPREPLY[@]}"
"""


def help_options(verb):
    """Maps each long option to its short form and the name of its value, which are "" if it has none."""
    rows = re.findall(rf"^  (?:    )?{OPTION}", sh(MEMGOV, verb, "--help"), re.MULTILINE)
    return {name: (letter, argument) for letter, name, argument in rows}


def man_options(verb):
    [section] = re.findall(rf'^\.SS "memgov {verb}\b.*?(?=^\.S[SH])', MAN_PAGE, re.MULTILINE | re.DOTALL)
    options = {"--help": ("-h", "")}  # described once, for all verbs
    for tag in re.findall(r"^\.TP\n\.\w+ (.*)", section, re.MULTILINE):
        words = re.findall(r'"([^"]*)"|(\S+)', re.sub(r"\\f\w", "", tag))
        letter, name, argument = re.fullmatch(OPTION, "".join(map("".join, words))).groups("")
        options[name] = (letter, argument)
    return options


def completions(*words, **options):
    return set(sh("bash", "-c", COMPLETE, COMPLETION, MEMGOV, *words, **options).splitlines())


def test_the_man_page_and_the_completion_have_just_the_verbs():
    assert set(re.findall(r'^\.SS "memgov (\w+)', MAN_PAGE, re.MULTILINE)) == set(VERBS)
    assert completions("") == set(VERBS)


@pytest.mark.parametrize("verb", VERBS)
def test_the_man_page_has_just_the_options_of_the_verb(verb):
    """Where --help says KIND, the man page lists the choices that the completion offers."""
    expected = {
        name: (letter, completions(verb, name, "") if argument == "KIND" else set(argument.split("|")))
        for name, (letter, argument) in help_options(verb).items()
    }
    found = {name: (letter, set(value.split("|"))) for name, (letter, value) in man_options(verb).items()}
    assert found == expected


@pytest.mark.parametrize("verb", VERBS)
def test_the_completion_has_just_the_options_of_the_verb(verb, work):
    (work / "a-file").touch()
    assert completions(verb, "--") == set(man_options(verb))
    for name, (_, argument) in help_options(verb).items():
        if argument:
            takes_file = bool(re.search("FILE|PATH", argument))
            assert ("a-file" in completions(verb, name, "a-", cwd=work)) == takes_file, name


def test_the_completion_names_no_option_that_is_gone():
    named = set(re.findall(r"^ +(--[a-z-]+)\)", COMPLETION.read_text(), re.MULTILINE))
    assert named
    assert named <= {name for verb in VERBS for name in help_options(verb)}


@pytest.mark.parametrize("verb", VERBS)
def test_each_option_takes_a_value_just_if_the_help_says_so(verb):
    usage = sh(MEMGOV, verb, "--help")
    options = help_options(verb)
    options.pop("--backend", None)  # on the host, only the harness may give it
    for name, (letter, argument) in options.items():
        for form in filter(None, [name, letter]):
            if argument:
                done = memgov(verb, form)
                assert done.returncode == 2
                assert f"a value must follow '{form}'" in done.stderr
            else:
                assert sh(MEMGOV, verb, form, "--help") == usage


def test_options_may_be_abbreviated_and_follow_operands():
    assert sh(MEMGOV, "check", "make", "--js") == sh(MEMGOV, "check", "--json", "make")
    assert memgov("report", "--h").returncode == 2  # --html or --help


def test_options_end_at_the_first_word_of_a_command():
    assert memgov("run", "-q", "echo", "a", "-v", "--help").stdout == "a -v --help\n"


@pytest.mark.needs_top
def test_top_and_its_program_have_the_same_options():
    assert sh(f"{MEMGOV}-top", "--help") == sh(MEMGOV, "top", "--help")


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
