"""How each governor is set up: at its defaults, and tuned as fast as its documentation allows."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rig import sh, write

from .load import WORK, Service, stop, unit_start


@dataclass
class Limits:
    """One limit, in the terms of each governor."""

    service: int
    worker: int
    # For earlyoom, which sees only the host: what is available at the limit.
    host_available: int
    # For monit, which cannot choose: whom to weigh with its descendants, the limit, and the signal.
    pid: int
    family: int
    signal: str = "TERM"
    # For memgov.
    workload: str = "budget = 400M"


# Each starts to govern the service, and returns its own unit.


def memgov(service: Service, limits: Limits, tuned: bool) -> str:
    policy = f"[workload]\n{limits.workload}\n[match]\npool = {service.unit}\n[recycle]\nmethod = signal\n"
    policy += f"[workers]\nhigh = {limits.worker}\n" + ("sustain = 0\n" if tuned else "")
    write(Path("/etc/memgov/policies.d/bench.ini"), policy)
    sh("systemctl", "start", "memgov.service")
    return "memgov.service"


def systemd_oomd(service: Service, limits: Limits, tuned: bool) -> str:
    settings = "DefaultMemoryPressureLimit=1%\nDefaultMemoryPressureDurationSec=1s\n" if tuned else ""
    write(Path("/run/systemd/oomd.conf.d/bench.conf"), f"[OOM]\n{settings}")
    service.set(f"MemoryHigh={limits.service}", "ManagedOOMMemoryPressure=kill")
    sh("systemctl", "restart", "systemd-oomd.service")
    return "systemd-oomd.service"


def oomd(service: Service, limits: Limits, tuned: bool) -> str:
    """It has no default rule; untuned, it gets one on pressure, with its default interval."""
    where = {"cgroup": service.cgroup}
    if tuned:
        above = {"threshold": f"{limits.service >> 10}K", "duration": "0"}
        detector = {"name": "memory_above", "args": where | above}
    else:
        above = {"resource": "memory", "threshold": "40", "duration": "5"}
        detector = {"name": "pressure_above", "args": where | above}
        service.set(f"MemoryHigh={limits.service}")
    action = {"name": "kill_by_memory_size_or_growth", "args": where}
    ruleset = {"name": "bench", "detectors": [["bench", detector]], "actions": [action]}
    if tuned:
        ruleset["post_action_delay"] = "1"
    config = write(WORK / "oomd.json", json.dumps({"rulesets": [ruleset]}))
    interval = ["--interval", "1"] if tuned else []
    return unit_start("oomd", "oomd", "--config", config, *interval, Type="exec")


def monit(_service: Service, limits: Limits, tuned: bool) -> str:
    """Debian's cycle is two minutes."""
    config = write(
        WORK / "monitrc",
        f"set daemon {1 if tuned else 120}\nset statefile {WORK}/monit.state\nset idfile {WORK}/monit.id\n"
        f"check process load with pidfile {write(WORK / 'pid', str(limits.pid))}\n"
        f'  if total memory > {limits.family >> 10} kB then exec "/bin/kill -{limits.signal} {limits.pid}"\n',
    )
    config.chmod(0o600)
    (WORK / "monit.state").unlink(missing_ok=True)
    return unit_start("monit", "monit", "-I", "-c", config, Type="exec")


def earlyoom(_service: Service, limits: Limits, tuned: bool) -> str:
    line = ["-M", limits.host_available >> 10, "--prefer", "^(pool|hog|gunicorn)$"] if tuned else []
    return unit_start("earlyoom", "earlyoom", "-r", "0", *line, Type="exec")


def kernel(service: Service, limits: Limits, _tuned: bool) -> None:
    service.set(f"MemoryMax={limits.service}")


GOVERNORS: dict[str, Callable[[Service, Limits, bool], str | None]] = {
    "memgov": memgov,
    "systemd-oomd": systemd_oomd,
    "oomd": oomd,
    "monit": monit,
    "earlyoom": earlyoom,
    "kernel": kernel,
}


class Entrant(NamedTuple):
    name: str
    tuned: bool

    def __str__(self) -> str:
        return self.name + (", tuned" if self.tuned else "")

    @contextlib.contextmanager
    def governing(self, service: Service, limits: Limits) -> Iterator[str | None]:
        unit = GOVERNORS[self.name](service, limits, self.tuned)
        try:
            yield unit
        finally:
            if unit:
                stop(unit)
                sh("systemctl", "reset-failed")


def entrants_named(names: list[str]) -> list[Entrant]:
    return [Entrant(name, tuned) for name in names for tuned in (False, True)[: 1 if name == "kernel" else 2]]
