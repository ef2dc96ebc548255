"""A real Salt master with its minions, in namespaces of their own.

They use Salt's usual paths, which the presets name, and have no network but their own loopback.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

from .paths import CHECKOUT
from .run import memgov
from .wait import wait_for

PATIENCE_SECONDS = 300
ISOLATE = """
    ip link set lo up
    mount -t overlay -o lowerdir=/etc,upperdir="$1/etc",workdir="$1/overlay" none /etc
    mount -t tmpfs none /var
    mkdir /var/cache /var/lib /var/log /var/run
    echo ready
    cat
"""
COMMON = {"user": "root", "enable_fqdns_grains": False, "enable_gpu_grains": False}
MINION = {**COMMON, "master": "127.0.0.1", "mine_enabled": False, "log_level": "info"}
MINION["module_dirs"] = [str(CHECKOUT / "tests/system/apps/salt")]


def busy_command_of(policy):
    done = memgov("check", "--json", policy)
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)["policies"][0]["recycle"]["busy_command"]


class Salt:
    def __init__(self, directory, venv):
        self.directory = directory
        self.environment = {**os.environ, "PATH": f"{venv}/bin:{os.environ['PATH']}:/usr/sbin"}
        self.environment["PYTHONDONTWRITEBYTECODE"] = "1"
        for name in "etc/salt", "overlay", "pillar":
            (directory / name).mkdir(parents=True)
        self.pillars = {}
        self.processes = []
        # Everything in a PID namespace ends with its first process, even a job that has detached itself.
        # That process reads a pipe from this one, so it ends when this one does.
        unshare = shlex.split("unshare --map-root-user --mount --net --pid --mount-proc --kill-child")
        command = [*unshare, "sh", "-ec", ISOLATE, "sh", directory]
        self.holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment
        )
        assert self.holder.stdout.readline() == b"ready\n"
        first = Path(f"/proc/{self.holder.pid}/task/{self.holder.pid}/children").read_text().strip()
        self.enter = ["nsenter", f"--target={first}", "--preserve-credentials", "-U", "-m", "-n", "-p"]

    def close(self):
        for process in self.holder, *self.processes:
            process.kill()
            process.wait()

    def report(self):
        return "\n".join(f"{log.name}:\n{log.read_text()[-2000:]}" for log in self.directory.glob("*.log"))

    def run(self, *command, **variables):
        options = {"capture_output": True, "text": True, "timeout": PATIENCE_SECONDS}
        return subprocess.run([*self.enter, *command], env={**self.environment, **variables}, **options)

    def configure(self, name, settings):
        """One key to a line, as people write it."""
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
        script = 'mkdir -p "${1%/*}" && printf %s "$2" >"$1"'
        self.run("sh", "-c", script, "sh", f"/etc/salt/{name}", text).check_returncode()

    def start(self, name, *command):
        with (self.directory / f"{name}.log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen([*self.enter, *command], env=self.environment, **streams))

    def start_master(self):
        settings = {**COMMON, "interface": "127.0.0.1", "auto_accept": True, "worker_threads": 3}
        self.configure("master", {**settings, "pillar_roots": {"base": [str(self.directory / "pillar")]}})
        self.start("master", "salt-master")

    def start_minion(self, name, **settings):
        self.configure("minion", {**MINION, "id": name, **settings})
        self.start(name, "salt-minion")
        self.wait_ready(name)

    def start_proxy(self, name, devices=(), **settings):
        """With devices, a deltaproxy."""
        self.pillars |= {each: {"proxytype": "dummy"} for each in (name, *devices)}
        if devices:
            self.pillars[name] = {"proxytype": "deltaproxy", "ids": devices}
            settings["metaproxy"] = "deltaproxy"
        for each, proxy in self.pillars.items():
            (self.directory / f"pillar/{each}.sls").write_text(json.dumps({"proxy": proxy}))
        top = {"base": {each: [each] for each in self.pillars}}
        (self.directory / "pillar/top.sls").write_text(json.dumps(top))
        # As a proxy of Salt 3008.4 starts, its requests to the master's file server time out.
        settings |= {"file_client": "local", "use_master_when_local": True}
        self.configure("proxy", {**MINION, **settings})
        self.start(name, "salt-proxy", f"--proxyid={name}")
        self.wait_ready(name, *devices)

    def wait_ready(self, name, *devices):
        log = self.directory / f"{name}.log"
        wait_for(lambda: "ready to receive requests" in log.read_text(), seconds=PATIENCE_SECONDS)
        for each in name, *devices:
            wait_for(lambda each=each: self.ask(each, "test.ping"), seconds=PATIENCE_SECONDS)

    def ask(self, name, *call):
        """Through the master. None if there is no answer."""
        done = self.run("salt", "--static", "--out=json", "--timeout=30", name, *call)
        return json.loads(done.stdout)[name] if done.returncode == 0 else None

    def is_busy(self, command, instance=""):
        done = self.run(*command, MEMGOV_INSTANCE=instance)
        assert done.returncode in (0, 1), done.stderr
        return done.returncode == 0


class Job:
    """A job that runs until it is told to finish."""

    def __init__(self, salt, name):
        self.salt, self.flag = salt, salt.directory / f"{name}.job"
        done = salt.run("salt", "--async", name, "flag.hold", str(self.flag))
        self.jid = done.stdout.split()[-1]
        wait_for(self.flag.exists, seconds=PATIENCE_SECONDS)

    def finish(self):
        self.flag.unlink()
        lookup = ["salt-run", "--out=json", "jobs.lookup_jid", self.jid]
        wait_for(lambda: "finished" in self.salt.run(*lookup).stdout, seconds=PATIENCE_SECONDS)
