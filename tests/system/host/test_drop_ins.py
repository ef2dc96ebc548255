"""NAME.ini.d/*.conf, and the files beside them that are not read."""

import json
import os

import pytest

from harness import MIB, memgov
from harness.verbs import ask, refusal, say

SHOP = "[match]\nunits = shop\n[workers]\nhigh = 64M\nprotect = a\n[environment]\nA = file\nB = file\n"


@pytest.fixture
def policy(work):
    """policy(text, {name: text}) writes shop.ini and its drop-ins."""

    def write(text, drop_ins, name="shop.ini"):
        (work / f"{name}.d").mkdir(mode=0o755)
        for path, contents in {name: text, **{f"{name}.d/{n}": t for n, t in drop_ins.items()}}.items():
            (work / path).write_text(contents)
            (work / path).chmod(0o644)
        return work / name

    return write


def understood(*arguments):
    return ask("check", *arguments)["policies"][0]


def test_the_last_by_name_wins_and_set_wins_over_all(policy):
    drop_ins = {
        "9.conf": "[workers]\nhigh = 90M\n[environment]\nA = 9\n",
        "10.conf": "[workers]\nhigh = 10M\nmax = 1G\n[environment]\nA = 10\nC = 10\n",
    }
    path = policy(SHOP, drop_ins)
    (path.parent / "shop.ini.d/masked.conf").symlink_to("/dev/null")
    found = understood(path)
    assert (found["workers"]["high"], found["workers"]["max"]) == (90 * MIB, 1024 * MIB)
    assert found["environment"] == {"A": "9", "B": "file", "C": "10"}

    found = understood(path, "--set", "workers.high=5M", "--set", "environment.A=set")
    assert (found["workers"]["high"], found["environment"]["A"]) == (5 * MIB, "set")


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        ("protect = b\nprotect = c", "protect = d a", ["a", "b", "c", "d"]),
        ("protect = b", "protect =\nprotect = c", ["c"]),
        ("protect =", "protect = c", ["c"]),
        ("protect = b", "protect =", []),
    ],
)
def test_a_list_grows_until_it_is_reset(policy, first, second, wanted):
    path = policy(SHOP, {"1.conf": f"[workers]\n{first}", "2.conf": f"[workers]\n{second}"})
    assert understood(path)["workers"]["protect"] == wanted
    assert understood(path, "--set", "workers.protect=z")["workers"]["protect"] == ["z"]


def test_a_drop_in_can_choose_the_preset_and_add_to_its_list(policy):
    units = understood("salt-proxy")["match"]["units"]
    drop_in = "[workload]\npreset = salt-proxy\n[match]\nunits = more\n"
    path = policy("[workload]\npreset = gunicorn\n", {"1.conf": drop_in})
    assert units and sorted(understood(path)["match"]["units"]) == sorted([*units, "more.service"])


def test_check_says_where_each_value_came_from(policy, work):
    path = policy(SHOP, {"1.conf": "[workers]\nprotect = b\nhigh = 70M\n"})
    printed = say("check", path)
    assert f"\nhigh = 70M  # {path}.d/1.conf:3\n" in printed
    assert f"\nprotect = a b  # {path}:5, {path}.d/1.conf:2\n" in printed
    assert "\nsustain = 500ms\n" in printed
    assert {"key": "environment.B", "place": f"{path}:8"} in understood(path)["origins"]

    (work / "again.ini").write_text(printed)
    assert understood(work / "again.ini")["workers"] == understood(path)["workers"]


def test_an_error_names_the_drop_in(policy):
    path = policy(SHOP, {"1.conf": "\n[workers]\nmax = 32M\n"})
    assert refusal("check", path).startswith(f"{path}.d/1.conf:3: workers.high = 64M ({path}:4) is above")
    (path.parent / "shop.ini.d/1.conf").write_text("[workers]\nhigh = 1G\nhigh = 2G\n")
    assert refusal("check", path).startswith(f"{path}.d/1.conf:3: workers.high is set twice")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files that the daemon accepts")
@pytest.mark.parametrize("name", ["shop.ini.d", "shop.ini.d/1.conf"])
def test_the_daemon_refuses_what_others_can_change(policy, work, name):
    path = policy(SHOP, {"1.conf": ""})
    say("check", "--daemon", path)
    (work / name).chmod(0o777)
    assert f"{work / name} is writable by anyone" in refusal("check", "--daemon", path)


def test_the_host_settings_need_only_drop_ins(policy):
    path = policy("", {"1.conf": "[host]\nreserve = 1G\n"}, "memgov.conf")
    path.unlink()
    assert ask("check", path)["config"]["host"]["reserve"] == 1024 * MIB


def test_the_advice_for_an_unread_file_overwrites_nothing(policy):
    path = policy(SHOP, {"1.conf": "", "1.ini": ""})
    assert "merge it into 1.conf" in memgov("check", path).stderr


def test_a_key_of_a_preset_that_an_option_makes_needless_draws_no_warning():
    done = memgov("run", "--policy", "node-cluster", "--set", "recycle.busy=none", "--", "sleep", "0.3")
    assert done.returncode == 0 and "no effect" not in done.stderr


def test_run_reads_them_and_names_those_that_it_does_not(policy):
    quiet = dict.fromkeys(["1.conf~", ".1.conf.swp", "1.conf.dpkg-old", "2.conf.disabled"], "nonsense")
    path = policy(SHOP, {"1.conf": "[environment]\nA = drop-in\n", "3.ini": "nonsense", **quiet})
    done = memgov("run", "--policy", path, "--", "printenv", "A")
    assert (done.returncode, done.stdout) == (0, "drop-in\n")
    assert done.stderr.count("is not read") == 1 and "rename it to 3.conf" in done.stderr
    [warning] = json.loads(memgov("check", "--json", path).stdout)["warnings"]
    assert warning.startswith(f"{path}.d/3.ini: warning: not read")
