"""The metrics and the alert rules, as Prometheus reads them. guest/test_operator.py has the daemon's file."""

import re

import pytest

from harness import BUILD, CHECKOUT, sh
from harness.verbs import is_plain

PROMTOOL = CHECKOUT / "scripts/promtool"
RULES = CHECKOUT / "docs/memgov.rules.yml"


@pytest.fixture(scope="module")
def metrics():
    return sh(BUILD / "tests/metrics-sample") + "\n"


def names_in(text):
    return set(re.findall(r"\bmemgov_[a-z_]+", text))


def test_promtool_accepts_the_metrics(metrics):
    sh(PROMTOOL, "check", "metrics", input=metrics, timeout=600)
    assert is_plain(metrics)
    assert {
        'memgov_budget_bytes{workload="shop"} 8589934592',
        'memgov_pressure_ratio{workload="shop"} 0.1205',
        'memgov_stalled_seconds_total{workload="shop"} 1.050',
        'memgov_actions_total{workload="shop",action="recycle"} 3',
        r'memgov_used_bytes{workload="a\"\\\\x0a\\x1b\\xff}"} 0',
    } <= set(metrics.splitlines())
    assert metrics.count("\nmemgov_budget_bytes") == metrics.count("\nmemgov_stalled_seconds") == 1


def test_each_alert_fires_when_it_should():
    sh(PROMTOOL, "check", "rules", RULES, timeout=600)
    sh(PROMTOOL, "test", "rules", CHECKOUT / "tests/data/metrics/rules.yml")


def test_the_rules_and_the_manual_name_real_metrics(metrics):
    manual = (CHECKOUT / "docs/metrics.md").read_text()
    assert names_in(RULES.read_text()) <= names_in(metrics) == names_in(manual)
    assert set(re.findall(r"Memgov\w+", RULES.read_text())) == set(re.findall(r"Memgov\w+", manual)) != set()
