"""`memgov check`, the files behind policies, and the manual of their keys."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import CHECKOUT, MEMGOV, MIB, memgov

SHOP = "[match]\npool = shop\n[workers]\nhigh = 64M\n"
PRESETS = sorted(path.stem for path in (CHECKOUT / "policies").glob("*.ini"))
assert PRESETS
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files that the daemon accepts")


def write(path, text=SHOP):
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o644)
    return path


def understood(*arguments):
    result = memgov("check", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments):
    result = memgov("check", *arguments)
    assert result.returncode == 1
    return result.stderr


def test_json_holds_bytes_seconds_and_defaults(work):
    path = write(work / "shop.ini", SHOP + '[workload]\nbudget = 80%\n[environment]\nA = "x\\"y"\n')
    (policy,) = understood(path)["policies"]
    assert (policy["name"], policy["match"]["pool"]) == ("shop", "shop.service")
    assert (policy["workers"]["high"], policy["workers"]["max"]) == (64 * MIB, None)
    assert policy["workers"]["sustain"] == 0.5
    assert policy["workload"]["budget"] == {"percent": 80}
    assert policy["environment"] == {"A": 'x"y'}


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_prints_as_ini_that_means_the_same(work, preset):
    printed = write(work / f"{preset}.ini", memgov("check", preset).stdout)
    first, second = understood(preset, printed)["policies"]
    assert first | {"file": None} == second | {"file": None}


def test_a_broken_policy_does_not_hide_the_others(work):
    broken = write(work / "broken.ini", "[workers]\nhihg = 1G\n")
    message = f"{broken}:2: unknown key 'hihg' in [workers]; did you mean 'high'?"
    result = memgov("check", "--json", broken, write(work / "shop.ini"))
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (1, message + "\n")
    assert (report["ok"], report["errors"]) == (False, [message])
    assert [policy["name"] for policy in report["policies"]] == ["shop"]


def test_wrong_usage_is_status_2():
    assert memgov("check", "--nope").returncode == 2


def test_what_is_no_policy_is_refused(work):
    assert "No such file" in refusal(work / "missing.ini")
    assert "Is a directory" in refusal(work)
    assert "larger than the limit of 1 MiB" in refusal("/dev/zero")
    assert "did you mean 'gunicorn'?" in refusal("gunicron")
    assert "a\\x1bb.ini: the file names the workload" in refusal(write(work / "a\x1bb.ini"))
    assert "the file names the workload" in refusal(write(work / f"{'a' * 65}.ini"))


def test_a_policy_can_come_through_a_pipe():
    assert "high = 64M" in memgov("check", "/dev/stdin", input=SHOP).stdout


def test_overlap_is_a_warning_that_names_the_winner(work):
    later, first = write(work / "b.ini"), write(work / "a.ini", "[match]\nunits = sh*\n")
    (warning,) = understood(later, first, write(work / "c.ini", "[match]\npool = other\n"))["warnings"]
    assert warning.startswith(f"{later}: warning: its [match] overlaps that of {first}")


def test_host_settings(work):
    path = write(work / "memgov.conf", "[host]\nreserve = 1 GB\n[metrics]\nfile = /x.prom\n")
    config = understood(path)["config"]
    assert config["host"]["reserve"] == 1024 * MIB
    assert config["metrics"] == {"file": "/x.prom", "interval": 15}
    assert understood(write(path, memgov("check", path).stdout))["config"] == config
    assert "it belongs in a policy" in refusal(write(path))


@pytest.mark.parametrize(
    ("program", "presets"),
    [("build", "policies"), ("build/sanitize", "policies"), ("bin", "share/memgov/policies")],
)
def test_presets_are_found_from_the_program(work, program, presets):
    write(work / presets / "local.ini")
    (work / program).mkdir(parents=True)
    command = [shutil.copy(MEMGOV, work / program), "check", "local"]
    assert "high = 64M" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@needs_root
@pytest.mark.parametrize("entry", ["etc", "etc/d", "real", "real/shop.ini", "hop"])
@pytest.mark.parametrize("change", ["owner", 0o020, 0o002])
def test_the_daemon_obeys_only_what_root_alone_can_write(work, entry, change):
    write(work / "real/shop.ini")
    for directory in "etc", "etc/d", "hop":
        (work / directory).mkdir(mode=0o755)
    (work / "hop/link").symlink_to(work / "real")
    path = work / "etc/d/shop.ini"
    path.symlink_to("../../hop/link/shop.ini")
    understood("--daemon", path)

    if change == "owner":
        os.chown(work / entry, 1000, 0)
    else:
        (work / entry).chmod((work / entry).stat().st_mode | change)
    assert re.search(f"/{entry} (belongs to user 1000|is writable by)", refusal("--daemon", path))
    understood(path)


@needs_root
def test_the_daemon_holds_presets_to_the_same_rule(work):
    preset = write(work / "policies/local.ini")
    path = write(work / "shop.ini", "[workload]\npreset = local\n")
    command = [shutil.copy(MEMGOV, work), "check", "--daemon", path]
    subprocess.run(command, capture_output=True, check=True)

    preset.chmod(0o666)
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:2: {preset}: ")


@needs_root
def test_the_daemon_never_waits_for_a_fifo_or_circles_in_links(work):
    os.mkfifo(work / "fifo.ini", 0o644)
    (work / "loop.ini").symlink_to("loop.ini")
    assert "not a regular file" in refusal("--daemon", work / "fifo.ini")
    assert "symbolic links" in refusal("--daemon", work / "loop.ini")


def entries(text, header, entry):
    """{(section, key): default}, from any text in which headers come before their entries."""
    parts = re.split(header, text, flags=re.MULTILINE)
    return {
        (section, key): default.strip()
        for section, body in zip(parts[1::2], parts[2::2], strict=True)
        for key, default in re.findall(entry, body, flags=re.MULTILINE)
    }


@pytest.mark.parametrize(
    ("page", "header", "entry"),
    [
        ("policy.md", r"^### `\[(\w+)\]`", r"^\| `(\w+)` \| `?([^`|]*)`? ?\|"),
        ("memgov.conf.5", r"^\.SS \[(\w+)\]", r'^\.B "(\w+) =(.*)"$'),
    ],
)
def test_the_manual_has_every_key_with_its_default(work, page, header, entry):
    printed = memgov("check", write(work / "empty.ini", ""), write(work / "memgov.conf", "")).stdout
    keys = entries(printed, r"^\[(\w+)\]", r"^(\w+) =(.*)")
    assert keys["recycle", "grace"] == "30s"
    assert entries((CHECKOUT / "docs" / page).read_text(), header, entry) == keys


def test_policies_are_ordered_by_name_without_the_suffix(work):
    for name in ("web", "web-api"):
        (work / f"{name}.ini").write_text("[match]\nunits = web*.service\n")
    (warning,) = json.loads(memgov("check", "--json", "web.ini", "web-api.ini", cwd=work).stdout)["warnings"]
    assert warning.startswith("web-api.ini: ")


@pytest.mark.parametrize("suffix", [".txt", ".prom"])
def test_a_metrics_file_that_node_exporter_skips_gets_a_warning(work, suffix):
    (work / "memgov.conf").write_text(f"[metrics]\nfile = /run/memgov{suffix}\n")
    done = memgov("check", "--quiet", work / "memgov.conf")
    assert done.returncode == 0
    assert ("does not end in .prom" in done.stderr) == (suffix != ".prom")
