"""The static program: what it is made of, and that it works with nothing around it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT, POOL, sh
from harness.policies import HEAVY, QUIET
from harness.records import EventFile
from harness.terminal import Terminal

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs namespaces")
RECYCLING = ["run", "--backend=proc", "--policy=gunicorn", "--budget=400M", "--set=workers.high=32M"]
RECYCLING += ["--set=recycle.method=signal", "--set=recycle.signal=TERM"]
LEAKING_POOL = ["--status", "7", "--replacement", QUIET, f"rate=40M {HEAVY}", QUIET]


@pytest.fixture(scope="module")
def static():
    sh("make", "-C", CHECKOUT, "static", timeout=1800)
    return CHECKOUT / "build/static/memgov"


def assert_the_leaker_is_recycled(governor, events, trace):
    leaker, _ = trace.workers(2)
    recycled = EventFile(events).wait_event("recycled")
    assert recycled["pid"] == leaker
    assert trace.pids("signal") == [leaker]
    governor.terminate()
    assert governor.wait(60) == 7


def test_it_needs_no_library_and_is_hardened(static):
    headers = sh("readelf", "--wide", "--file-header", "--segments", "--dynamic", static)
    assert "INTERP" not in headers
    assert "NEEDED" not in headers
    assert re.search(r"Type: +DYN", headers)
    assert "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK.* RW ", headers)
    assert not re.search(r"LOAD.* RWE ", headers)

    linked = static.with_suffix(".map").read_text().partition("Linker script and memory map")[2]
    assert "stack_chk_fail.o" in linked
    assert "(dl-open.o)" not in linked


def test_it_carries_the_notices_of_each_library_in_it(static):
    notices = subprocess.check_output([static, "--notices"], text=True)
    assert notices == static.with_name("NOTICES").read_text()
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices
    assert (CHECKOUT / "LICENSE").read_text() in notices

    link_map = static.with_suffix(".map").read_text()
    [root] = set(re.findall(r"^(\S+)/usr/lib/\S+/libc\.a\(", link_map, re.MULTILINE))
    libraries = set(re.findall(r"/(lib[a-z]+)[^/]*\.a\(", link_map)) - {"libgcc", "libm"}
    assert {"libc", "libsystemd"} < libraries
    for library in libraries:
        package = "libc6" if library == "libc" else library
        assert Path(root, f"usr/share/doc/{package}-dev/copyright").read_text() in notices


@needs_root
def test_it_recycles_a_leaker_in_a_root_that_has_only_proc(static, work, outsider, trace):
    shutil.copy(static, work)
    source = CHECKOUT / "tests/system/programs/pool.c"
    sh("cc", "-static", "-pthread", "-o", work / "pool", source)
    (work / "proc").mkdir()

    inside = ["unshare", "--mount-proc", f"--root={work}", "/memgov"]
    command = [*inside, *RECYCLING, "--events=/events", "--", "/pool", *LEAKING_POOL]
    environment = {"HOG_TRACE": f"/{trace.path.name}", "LANG": "de_DE.ISO-8859-1", "PATH": "/usr/bin"}
    governor = outsider(*command, env=environment)
    assert_the_leaker_is_recycled(governor, work / "events", trace)

    assert "recycled" in sh(*inside, "why", "--events=/events", env=environment)
    sh(*inside, "run", "--backend=proc", "--policy=auto", "--record=/rec", "/memgov", "--version")
    assert "memgov" in sh(*inside, "report", "/rec")


@needs_root
@pytest.mark.skipif(
    not re.search(r"^passwd:.* systemd", Path("/etc/nsswitch.conf").read_text(), re.MULTILINE),
    reason="it needs libnss-systemd",
)
@pytest.mark.parametrize(("user", "uid"), [("daemon", 1), ("only-in-nss", 54321), ("54321", 54321)])
def test_match_user_finds_users_in_the_file_and_through_nss(static, work, outsider, user, uid):
    process = outsider("sleep", "86399", user=uid)
    outsider("sleep", "86399")
    (work / "userdb").mkdir()
    record = {"userName": "only-in-nss", "uid": 54321, "gid": 54321}
    (work / "userdb/only-in-nss.user").write_text(json.dumps(record))
    (work / "loose.ini").write_text(f"[match]\ncommand = sleep 86399\nuser = {user}\n")

    with_own_run = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /run && exec "$@"', work]
    answer = json.loads(sh(*with_own_run, static, "check", "--json", "--matches", work / "loose.ini"))
    assert [match["pid"] for match in answer["policies"][0]["matches"]] == [process.pid]


def test_top_says_that_it_is_left_out(static, work):
    if Path("/usr/local/libexec/memgov/memgov-top").exists():
        pytest.skip("the static program would start the memgov-top that is installed")
    terminal = Terminal(work, [static, "top"])
    try:
        terminal.wait("the static program has no 'top'", "status 1")
    finally:
        terminal.close()


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "emulator"), [("arm64", "qemu-aarch64"), ("armhf", "qemu-arm")])
def test_a_cross_build_recycles_a_leaker_under_emulation(arch, emulator, work, outsider, trace):
    """Only memgov is emulated: the pool is the host's."""
    sh("make", "-C", CHECKOUT, "static", f"ARCH={arch}", timeout=1800)
    program = [emulator, shutil.copy(CHECKOUT / f"build/static-{arch}/memgov", work)]
    assert sh(*program, "--notices") == (CHECKOUT / f"build/static-{arch}/NOTICES").read_text().strip()
    governor = outsider(*program, *RECYCLING, f"--events={work}/events", "--", POOL, *LEAKING_POOL)
    assert_the_leaker_is_recycled(governor, work / "events", trace)
