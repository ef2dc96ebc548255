"""The short form of `make harmless`: no figures for speed, and only services that the usual guest has."""

import pytest

from harness import CHECKOUT, sh


@pytest.mark.parametrize("service", ["php-fpm", "redis"])
def test_a_service_is_left_alone_through_its_reload_and_upgrade(daemon, service):
    assert f"ok     {service} gets no remedy" in sh(
        CHECKOUT / "tests/bench/bench-harmless", "--pairs=0", "--only=fixed", service, timeout=600
    )
