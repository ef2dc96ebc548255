"""The preset php-fpm, against that server behind a wrapper script. The guest always has it."""

import pytest

from harness import IN_GUEST
from harness.servers import APPS, PHP_FPM, WRAPPER, fastcgi_load, php_fpm_command

pytestmark = pytest.mark.skipif(not PHP_FPM and not IN_GUEST, reason="php-fpm is not installed")


@pytest.mark.parametrize(
    ("script", "requests", "sustain"), [("leaky.php", 200, "500ms"), ("sleepy.php", 1, "3s")]
)
def test_no_request_is_lost_or_cut_short(run, work, script, requests, sustain):
    command = [*WRAPPER, *php_fpm_command(work)]
    # The longer sustain lets the sleep begin before the first check, even on a slow machine.
    settings = {"workers.high": "24M", "workers.sustain": sustain}
    governor = run(*command, budget="600M", settings=settings, options=["--policy", "php-fpm"])

    assert fastcgi_load(work / "socket", APPS / script, requests) == {"ok": requests}
    governor.wait_event("recycled")
    assert not governor.events("kill") and not governor.events("oom")
    assert governor.process.poll() is None
