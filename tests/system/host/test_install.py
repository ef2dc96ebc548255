"""make install and make uninstall, below a DESTDIR."""

import json
import shutil
import subprocess

import pytest

from harness import CHECKOUT, sh
from harness.servers import HttpLoad, gunicorn_command


def files_below(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def test_uninstall_removes_all_that_install_made_but_policies(work):
    make = ["make", "-C", CHECKOUT, f"DESTDIR={work}/root"]
    sh(*make, "install", timeout=600)
    prefix = work / "root/usr/local"
    assert "ExecStart=/usr/local/bin/memgov " in (prefix / "lib/systemd/system/memgov.service").read_text()
    presets = prefix / "share/memgov/policies"
    assert files_below(presets) == files_below(CHECKOUT / "policies")
    (presets / "gunicorn.ini").write_text("[workload]\npriority = 7\n")
    assert "priority = 7" in sh(prefix / "bin/memgov", "check", "gunicorn")

    (work / "root/etc/memgov/policies.d/shop.ini").touch()
    sh(*make, "uninstall")
    assert files_below(work / "root") == {"etc/memgov/policies.d/shop.ini"}


@pytest.mark.slow
def test_an_installation_does_the_main_job_once_its_source_is_gone(work, outsider):
    sh("git", "clone", CHECKOUT, work / "clone")
    sh("make", "-C", work / "clone", "install", f"DESTDIR={work}/root", timeout=1800)
    shutil.rmtree(work / "clone")

    events = work / "events"
    command = [work / "root/usr/local/bin/memgov", "run", "--backend=proc", f"--events={events}"]
    command += ["--policy=gunicorn", "--budget=400M", "--set=workers.high=64M"]
    governor = outsider(*command, "--", *gunicorn_command(work / "socket"), stderr=subprocess.DEVNULL)
    try:
        assert HttpLoad(work / "socket", 900).results() == {"ok": 900}
    finally:
        governor.terminate()
        assert governor.wait(60) == 0
    actions = [json.loads(line)["action"] for line in events.read_text().splitlines()]
    assert actions.count("recycled") >= 4
    assert "kill" not in actions
