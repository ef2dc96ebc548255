"""Today's build opens what release 920d907 stored, and offers every name that it offered."""

import json
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, MEMGOV, MIB, POOL, memgov, memgov_command
from harness.policies import ABOVE_32M, QUIET
from harness.release import DATA, lost_keys, stored, without_additions
from harness.verbs import ask, connect, say
from harness.wait import DEADLINE_SECONDS

CODES = stored("codes.json")
EXCHANGES = stored("control.jsonl")


def rows(name):
    return [shlex.split(line) for line in (DATA / name).read_text().splitlines()]


def command_of(case):
    return " ".join(case["arguments"])


@pytest.mark.parametrize("row", rows("flags.txt"), ids=lambda row: row[0])
def test_each_flag_is_accepted(row, work):
    verb, *flags = row
    usage = say(verb, "--help")
    # Otherwise --help would hide a flag that is gone.
    assert memgov(verb, "--no-such-flag", "--help").returncode != 0
    for flag in flags:
        assert say(verb, flag, "--help", cwd=work) == usage, flag


@pytest.mark.parametrize("row", rows("statuses.txt"), ids=" ".join)
def test_exit_statuses_are_the_same(row):
    status, *arguments = row
    done = memgov(*arguments, cwd=DATA)
    assert done.returncode == int(status), done.stderr


@pytest.fixture(scope="module")
def beside_old_presets(tmp_path_factory):
    """Today's program, where it finds the release's presets first: today's may have been tuned."""
    directory = tmp_path_factory.mktemp("release")
    shutil.copytree(DATA / "presets", directory / "policies")
    return shutil.copy(MEMGOV, directory)


def without_comments(output):
    if "policy" not in output:
        return output
    return {**output, "policy": [line for line in output["policy"].splitlines() if line[:1] not in "#"]}


@pytest.mark.parametrize("case", stored("results.jsonl"), ids=command_of)
def test_stored_files_give_the_same_results(case, beside_old_presets):
    command = [beside_old_presets, *case["arguments"], "--json"]
    done = subprocess.run(command, cwd=DATA, capture_output=True, text=True, timeout=DEADLINE_SECONDS)
    assert (done.returncode, done.stderr) == (case["status"], "")
    old = without_comments(case["output"])
    assert without_additions(without_comments(json.loads(done.stdout)), old) == old


def peaks_in(path):
    return {key: int(size) for key, size, _ in map(str.split, path.read_text().splitlines()[1:-1])}


def test_jobs_are_found_in_the_peaks_cache(run, work, monkeypatch):
    cache = work / "cache/memgov/peaks"
    cache.parent.mkdir(parents=True)
    shutil.copy(DATA / "peaks", cache)
    old = peaks_in(cache)
    link, _, unnamed, unnamed_run, *others = old
    # A job without --key is known by its directory and its words, so these are as they were then.
    monkeypatch.setenv("PATH", os.pathsep.join([str(BUILD), str(BUILD / "tests"), os.environ["PATH"]]))

    def job(*words):
        governor = run("memgov", "job", *words, budget="200M", cwd="/")
        assert governor.wait() == 0
        assert not governor.events("warn", reason="bad-cache")
        return peaks_in(cache)

    new = job("--", "hog", "grow=30M sleep=0.6")
    assert new.keys() == old.keys()
    assert set(list(new)[-2:]) == {unnamed, unnamed_run}
    assert all(new[key] == old[key] for key in (link, *others))

    # One light run lowers a remembered peak only a little.
    assert 30 * MIB < job("--key", "link", "--", "hog", "sleep=0.3")[link] < old[link]


@pytest.mark.parametrize("exchange", EXCHANGES, ids=command_of)
def test_the_commands_speak_the_old_protocol(exchange, work, outsider):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(work / "s"))
        server.listen()
        server.settimeout(DEADLINE_SECONDS)
        command = memgov_command(*exchange["arguments"], "--json", "--socket", work / "s")
        client = outsider(*command, stdout=subprocess.PIPE)
        with server.accept()[0] as peer, peer.makefile() as lines:
            request = json.loads(lines.readline())
            peer.sendall(exchange["reply"].encode())
    output = json.loads(client.communicate(timeout=DEADLINE_SECONDS)[0] or "null")

    old = json.loads(exchange["request"])
    assert without_additions(request, old) == old
    assert client.returncode == exchange["status"]
    assert without_additions(output, exchange["output"]) == exchange["output"]


def test_a_run_answers_old_requests_and_writes_the_old_keys(run, work):
    path, recording = work / "s", work / "pool.rec"
    workers = ["--replacement", QUIET, "rate=30M grow=48M hold", QUIET]
    options = ["--socket", path, "--record", recording]
    governor = run(POOL, *workers, budget="200M", settings=ABOVE_32M, options=options)
    governor.wait_event("recycled")

    for exchange in EXCHANGES:
        with connect(path) as client, client.makefile() as lines:
            client.sendall(exchange["request"].encode())
            reply = json.loads(lines.readline())
        old = json.loads(exchange["reply"])
        assert not lost_keys(reply, old), exchange["request"]
        assert reply["version"] == old["version"]
    governor.wait_events("recycled", 3)
    why = ask("why", "--events", governor.events_path, "--socket", path, "pool")
    assert not lost_keys(why, stored("why.json"))
    assert governor.stop() == 0

    events, old = governor.events(), stored("events.jsonl")
    assert not lost_keys(events, old)
    assert {(e["action"], e["reason"]) for e in old} <= {(e["action"], e["reason"]) for e in events}
    assert ask("report", recording)["actions"]["recycled"] == 3


def test_each_action_in_a_recording_is_known(work):
    first, *rest, end = (DATA / "recordings/plain.rec").read_text().splitlines()
    ms = json.loads(end)["ms"]
    events = [
        json.dumps({"type": "event", "ms": ms, "action": a, "reason": "none"}) for a in CODES["actions"]
    ]
    (work / "all.rec").write_text("\n".join([first, *rest, *events, end, ""]))
    assert ask("report", work / "all.rec")["actions"] == dict.fromkeys(CODES["actions"], 1)


def test_the_program_holds_each_code_and_key():
    """No short run gives every reason and key, so this looks for them among the program's strings."""
    program = Path(MEMGOV).read_bytes()
    names = [*CODES["actions"].values(), *CODES["reasons"], *CODES["event_keys"], *CODES["worker_keys"]]
    assert not [name for name in names if f"{name}\0".encode() not in program]
