"""workers.high = auto. Learning takes minutes, so the tests on real servers are slow."""

import pytest

from harness import MIB, POOL, wait_for
from harness.policies import BY_SIGNAL, QUIET
from harness.servers import APPS, HttpLoad, gunicorn_command
from harness.verbs import ask, say

AUTO = {**BY_SIGNAL, "workers.high": "auto"}


def test_status_says_that_it_is_learning(run, trace, work):
    socket = ["--socket", work / "control"]
    run(POOL, QUIET, QUIET, budget="1G", settings=AUTO, options=socket)
    trace.workers(2)

    def learning():
        [status] = ask("status", *socket)["workloads"]
        return status["n_learning"] == 2 and status

    workers = [worker for worker in wait_for(learning)["workers"] if worker["state"] != "leader"]
    assert [(worker["limit"], worker["limit_basis"]) for worker in workers] == [(None, "learning")] * 2
    assert "still learning" in say("status", *socket)


@pytest.mark.slow
def test_a_gunicorn_whose_workers_all_leak_is_named_and_recycled(run, work):
    governor = run(*gunicorn_command(work / "socket"), budget="4G", settings=AUTO)
    load = HttpLoad(work / "socket", 1400, per_second=5)

    record = governor.wait_event("recycle", seconds=280)
    load.curl.terminate()
    assert record["reason"] == "above-high" and record["pid"] in governor.pids("leak")
    assert "the limit is learnt from" in record["message"]
    assert record["bytes"] < 400 * MIB


@pytest.mark.slow
def test_of_three_node_workers_only_the_leaking_one_is_recycled(run, work):
    governor = run("node", APPS / "leaky-cluster.js", work / "leaker", budget="4G", settings=AUTO)

    governor.wait_event("recycled", seconds=280)
    assert governor.pids("leak") == governor.pids("recycle") == [int((work / "leaker").read_text())]
