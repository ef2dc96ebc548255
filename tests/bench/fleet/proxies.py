"""proxies.py VENV: a real Salt master and dummy proxies on loopback, under the preset salt-proxy."""

import json
import subprocess
import sys
from pathlib import Path

from rig import events, judge, keyed, main_pid, require_guest, say, sh, wait_for, write

PROXIES = ["p1", "p2", "p3"]
STEP_MIB = 22
LOGS = Path("/var/log/salt")
READY = "ready to receive requests"
# Both sides would otherwise wait for name servers that the guest does not have.
COMMON = "user: root\nenable_fqdns_grains: False\nenable_gpu_grains: False\n"


def set_up(venv: str) -> None:
    write("/etc/salt/master", f"{COMMON}interface: 127.0.0.1\nauto_accept: True\nworker_threads: 2\n")
    write(
        "/etc/salt/proxy",
        f"{COMMON}master: 127.0.0.1\nmultiprocessing: False\nproxy: {{proxytype: dummy}}\nauth_timeout: 60\n"
        f"mine_enabled: False\nmodule_dirs: [{Path(__file__).resolve().parent / 'modules'}]\n"
        # As a proxy starts, its requests to the master's file server time out. Jobs do not need that.
        "file_client: local\nuse_master_when_local: True\n"
        "append_minionid_config_dirs: [cachedir, pidfile, extension_modules, pki_dir]\n",
    )
    write(
        "/run/systemd/system/salt-proxy@.service",
        f"""
        [Service]
        ExecStartPre=rm -f {LOGS}/%i
        ExecStart={venv}/bin/salt-proxy --proxyid=%i --log-file={LOGS}/%i --log-file-level=info
        Restart=on-failure
        """,
    )
    LOGS.mkdir(exist_ok=True)
    sh("systemd-run", "--quiet", "--unit=salt-master", f"{venv}/bin/salt-master")
    sh("systemctl", "start", *map(unit_of, PROXIES))


def unit_of(proxy: str) -> str:
    return f"salt-proxy@{proxy}.service"


def is_ready(proxy: str) -> bool:
    return (LOGS / proxy).exists() and READY in (LOGS / proxy).read_text()


def weight_mib(proxy: str) -> int:
    group = sh("systemctl", "show", "--value", "--property=ControlGroup", unit_of(proxy))
    return keyed(f"/sys/fs/cgroup{group}/memory.stat", "anon") >> 20


class Job:
    """One call of the CLI. Without options, it gives up on a proxy that is silent for 10 s."""

    def __init__(self, venv: str, proxies: list[str], *words: object) -> None:
        self.proxies, self.words = proxies, words
        command = [f"{venv}/bin/salt", "--static", "--out=json", "-L", ",".join(proxies), *map(str, words)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def succeeds(self) -> bool:
        output = self.process.communicate()[0]
        say(f"salt {self.words}: status {self.process.returncode}, {' '.join(output.split())[:600]}")
        return self.process.returncode == 0 and json.loads(output) == dict.fromkeys(self.proxies, "grown")


def govern(high_mib: int) -> None:
    write(
        "/etc/memgov/policies.d/proxies.ini",
        f"""
        [workload]
        preset = salt-proxy
        budget = 1G
        [workers]
        high = {high_mib}M
        max = {high_mib + 100}M
        [recycle]
        concurrency = 2
        ready_command = sh -c 'grep -qs "{READY}" {LOGS}/$MEMGOV_INSTANCE'
        """,
    )
    sh("systemctl", "start", "memgov")


def main(venv: str) -> None:
    set_up(venv)
    wait_for(lambda: all(map(is_ready, PROXIES)), "the proxies to connect", 240)
    say("the proxies are connected")
    # The first calls load modules, which under emulation takes longer than the CLI waits.
    warm_ups = [
        Job(venv, PROXIES, "--timeout=90", *call) for call in (["saltutil.running"], ["leak.grow", "0", "0"])
    ]
    for job in warm_ups:
        job.succeeds()
    weights = [weight_mib(proxy) for proxy in PROXIES]
    say(f"fresh proxies weigh {weights} MiB")
    govern(max(weights) + STEP_MIB)
    pids = [main_pid(unit_of(proxy)) for proxy in PROXIES]

    # Under emulation a starting proxy takes half the machine for 40 s, so the long jobs wait for that.
    results = [Job(venv, PROXIES[2:], "leak.grow", 3 * STEP_MIB, 0).succeeds()]
    wait_for(lambda: events("recycled"), "the first proxy to be recycled", 180)

    # This Salt's CLI gives up on a proxy's job after 15 s, with or without memgov, unless told to wait.
    # So that a held proxy still answers in time is checked by a call of its own.
    long = Job(venv, PROXIES[:2], "--timeout=120", "leak.grow", 3 * STEP_MIB, 60)
    wait_for(lambda: len(events("hold")) >= 2, "the busy proxies to be spared", 60)
    results += [Job(venv, PROXIES[:2], "leak.grow", 0, 0).succeeds(), long.succeeds()]
    wait_for(lambda: len(events("recycled")) >= len(PROXIES), "every proxy to be recycled", 180)
    results.append(Job(venv, PROXIES, "--timeout=30", "leak.grow", 1, 0).succeeds())

    held = {event["MEMGOV_UNIT"] for event in events("hold") if event["MEMGOV_REASON"] == "busy"}
    print(sh("journalctl", "--unit=memgov", "--output=short-monotonic"))
    judge(
        {
            "the CLI got every result": all(results),
            "the long jobs were waited for": held >= set(map(unit_of, PROXIES[:2])),
            "each proxy was restarted once": sorted(int(event["MEMGOV_PID"]) for event in events("recycle"))
            == sorted(pids),
            "nothing was killed": not events("kill") and keyed("/proc/vmstat", "oom_kill") == 0,
        }
    )


if __name__ == "__main__":
    require_guest("salt")
    try:
        main(*sys.argv[1:])
    except Exception:
        print(sh("journalctl", "--lines=80", "--output=short-monotonic", "--unit=memgov", "--unit=salt-*"))
        for log in LOGS.iterdir():
            print(log, log.read_text()[-1500:], sep="\n")
        raise
