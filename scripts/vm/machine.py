"""QEMU. A machine is booted once and saved; each run resumes the saved one, in about a second."""

import json
import os
import select
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .cache import GuestError, cached, digest, say
from .disks import DISK_BYTES

QEMU = "qemu-system-x86_64"
# The job, the results, and the directories given with --dir.
DISK_SLOTS = 6
PORTS = ("control", "stdout", "stderr")
BOOT_SECONDS = 300
KVM_PROBE_SECONDS = 15
KERNEL_ARGUMENTS = "root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.unit=job.service"
# Hardening is costly under emulation. Above all, code at a random address is translated anew at each exec.
FOR_SPEED = (
    "norandmaps nokaslr mitigations=off init_on_alloc=0 apparmor=0 audit=0 tsc=reliable no_timer_check"
)
ACCELERATORS = {
    "kvm": ["-accel", "kvm", "-cpu", "host"],
    "tcg": ["-accel", "tcg,thread=multi", "-cpu", "Nehalem"],
}


@dataclass(frozen=True)
class Machine:
    image: Path
    memory_mib: int = 1024
    cpus: int = 2
    kernel_arguments: str = ""
    accelerator: str = "tcg"


def slow_clock_argument(factor: int) -> str:
    """A kernel that overrates its cycle counter sees time pass more slowly, and so an emulator as fast."""
    if factor == 1:
        return ""
    mhz = float(Path("/proc/cpuinfo").read_text().partition("cpu MHz")[2].split()[1])
    # Rounded, so that the saved machine is found again where the frequency wanders.
    return f" tsc_early_khz={int(round(mhz, -2)) * 1000 * factor}"


def escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def drive(path: Path, options: str = "format=raw") -> str:
    return f"file={escaped(path)},cache=unsafe,{options}"


def boot_command(machine: Machine, kernel: Path, arguments: str, drives: list[str]) -> list[str]:
    command = [QEMU, *ACCELERATORS[machine.accelerator], "-m", str(machine.memory_mib)]
    command += ["-smp", str(machine.cpus), "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"]
    command += ["-kernel", str(kernel), "-initrd", str(machine.image / "initrd")]
    command += ["-append", f"{arguments} {FOR_SPEED} {machine.kernel_arguments}"]
    for options in drives:
        command += ["-drive", f"if=virtio,{options}"]
    command += ["-device", "virtio-serial"]
    for port in PORTS:
        command += ["-device", f"virtserialport,chardev={port},name={port}"]
    return [*command, "-mon", "chardev=monitor,mode=control"]


def qemu_command(machine: Machine, drives: list[str]) -> list[str]:
    """A saved machine must be resumed with as many disks as it was booted with."""
    empty = f"driver=null-co,read-zeroes=on,size={DISK_BYTES}"
    drives = drives + [empty] * (1 + DISK_SLOTS - len(drives))
    return boot_command(machine, machine.image / "kernel", KERNEL_ARGUMENTS, drives)


class Qemu:
    """The host's ends of a running guest's ports."""

    def __init__(self, channels: dict[str, socket.socket], console: Path) -> None:
        self.control = channels["control"]
        self.relays = {channels["stdout"]: sys.stdout.buffer, channels["stderr"]: sys.stderr.buffer}
        self.monitor = channels["monitor"].makefile("rw")
        self.console = console

    def failure(self, what: str) -> GuestError:
        lines = self.console.read_text(errors="replace").splitlines() if self.console.exists() else []
        return GuestError("\n".join([what, *lines[-30:]]))

    def ask(self, command: str, **arguments: object) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor, flush=True)
        for reply in map(json.loads, self.monitor):
            if "return" in reply:
                return reply["return"]
            if "error" in reply:
                raise self.failure(f"QEMU refused {command}: {reply['error']['desc']}")
        raise self.failure("QEMU ended")

    def await_line(self, seconds: float) -> str:
        """Relay the command's output until the agent speaks and no output is left."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            ready, _, _ = select.select([*self.relays, self.control], [], [], 1)
            for channel in ready:
                if channel is self.control and len(ready) > 1:
                    continue
                data: bytes = channel.recv(1 << 16)
                if not data:
                    raise self.failure("the guest stopped early; its console ends with:")
                if channel is self.control:
                    return data.decode().strip()
                self.relays[channel].write(data)
                self.relays[channel].flush()
        raise TimeoutError(self.failure(f"no answer from the guest in {seconds:.0f} s"))

    def save(self, state: Path) -> None:
        self.ask("qmp_capabilities")
        self.ask("stop")
        self.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.ask("migrate", uri=f"exec:cat >{shlex.quote(str(state))}")
        while (status := self.ask("query-migrate")["status"]) != "completed":
            if status == "failed":
                raise self.failure("cannot save the booted guest")
            time.sleep(0.05)

    def resume(self) -> None:
        self.ask("qmp_capabilities")
        while self.ask("query-status")["status"] == "inmigrate":
            time.sleep(0.01)
        self.ask("cont")


@contextmanager
def started(command: list[str], scratch: Path) -> Iterator[Qemu]:
    pairs = {name: socket.socketpair() for name in (*PORTS, "monitor")}
    console = scratch / "console"
    command = ["setpriv", "--pdeathsig", "KILL", *command, "-serial", f"file:{console}"]
    for name, (_, theirs) in pairs.items():
        command += ["-chardev", f"socket,id={name},fd={theirs.fileno()}"]
    inherited = [theirs.fileno() for _, theirs in pairs.values()]
    # With snapshot=on, QEMU keeps the guest's writes under TMPDIR.
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=inherited, env=environment) as process:
        for _, theirs in pairs.values():
            theirs.close()
        try:
            yield Qemu({name: ours for name, (ours, _) in pairs.items()}, console)
        finally:
            process.kill()


def host_identity() -> tuple[str, int]:
    """A saved machine has calibrated its clock on this host, and suits only this QEMU."""
    return Path("/proc/sys/kernel/random/boot_id").read_text(), Path("/usr/bin", QEMU).stat().st_mtime_ns


def saved(machine: Machine, boot_seconds: float = BOOT_SECONDS) -> Path:
    """Return a directory with the booted machine's `state` and `root.qcow2`."""

    def boot(target: Path) -> None:
        say(f"booting with {machine.accelerator}; later runs resume from here")
        root = target / "root.qcow2"
        backing = ["-F", "raw", "-b", str(machine.image / "root.img")]
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", *backing, root], check=True)
        with started(qemu_command(machine, [drive(root, "format=qcow2")]), target) as qemu:
            qemu.await_line(boot_seconds)
            qemu.save(target / "state")

    return cached("machines", digest(qemu_command(machine, []), host_identity()), boot)


def best_accelerator(machine: Machine) -> str:
    """Some nested hosts offer a /dev/kvm on which a stock kernel hangs or crawls, so try a real boot."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"

    def probe(target: Path) -> None:
        verdict = "kvm"
        try:
            saved(replace(Machine(machine.image), accelerator="kvm"), KVM_PROBE_SECONDS)
        except (GuestError, OSError):
            say(f"KVM did not boot the guest in {KVM_PROBE_SECONDS} s; using emulation")
            verdict = "tcg"
        (target / "verdict").write_text(verdict)

    return (cached("accelerators", digest(host_identity()), probe) / "verdict").read_text()


def run(machine: Machine, drives: list[str], scratch: Path, seconds: float) -> int:
    """Resume the machine with these disks, and return the status that the agent reports."""
    booted = saved(machine)
    command = qemu_command(machine, [drive(booted / "root.qcow2", "format=qcow2,snapshot=on"), *drives])
    command += ["-incoming", f"exec:cat {shlex.quote(str(booted / 'state'))}"]
    with started(command, scratch) as qemu:
        qemu.resume()
        qemu.control.sendall(f"{time.time():.3f}\n".encode())
        return int(qemu.await_line(seconds))
