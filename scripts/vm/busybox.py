"""A small guest with BusyBox as its init, on the kernel of the Debian image. It boots afresh for each run."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

from . import disks, machine
from .cache import GuestError, cached, digest

SKELETON = Path(__file__).parent / "busybox-root"
DIRECTORIES = "dev proc sys run tmp job root var/lib var/log usr/local/bin"
ROOT_FREE_BYTES = 64 << 20
# tracefs would take several MiB of kernel memory, whether or not it is ever mounted. So would the table in
# which the memory controller accounts for a per-CPU chunk of the default size, 2 MiB.
KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet panic=-1 initcall_blacklist=tracer_init_tracefs percpu_alloc=page"
)
# The kernel allocates for each port that there may be, and for each request that a disk may have.
SMALL_DEVICES = ["-global", "virtio-serial-device.max_ports=4", "-global", "virtio-blk-device.queue-size=16"]
DECOMPRESSORS = {b"\x02\x21\x4c\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zX": "xz"}
# Above the kernel, for the initramfs and the firmware.
HEADROOM_MIB = 2


def unpacked(package: str) -> Path:
    """Return a directory with the files of a Debian package, without those that it depends on."""

    def fetch(target: Path) -> None:
        done = subprocess.run(["apt-get", "download", package], cwd=target, capture_output=True, text=True)
        if done.returncode != 0:
            raise GuestError(f"cannot download {package}; 'apt-get update' may help:\n{done.stderr}")
        subprocess.run(["dpkg-deb", "--extract", next(target.glob("*.deb")), target / "tree"], check=True)

    return cached("packages", digest(package), fetch) / "tree"


def elf_kernel(image: Path) -> Path:
    """The compressed kernel needs 68 MiB to unpack itself, so the host does that. QEMU starts it by PVH."""

    def unpack(target: Path) -> None:
        data = (image / "kernel").read_bytes()
        # The fields are those of Linux's x86 boot protocol. The payload ends with its own size.
        offset, length = struct.unpack_from("<II", data, 0x248)
        payload = data[(data[0x1F1] + 1) * 512 + offset :][: length - 4]
        with (target / "vmlinux").open("wb") as output:
            subprocess.run([DECOMPRESSORS[payload[:4]], "-dc"], input=payload, stdout=output, check=True)

    return cached("kernels", image.name, unpack) / "vmlinux"


def least_memory_mib(kernel: Path) -> int:
    with kernel.open("rb") as file:
        header = file.read(4096)
    (table,), (size, count) = struct.unpack_from("<Q", header, 32), struct.unpack_from("<HH", header, 54)
    segments = [struct.unpack_from("<24xQ8xQ", header, table + i * size) for i in range(count)]
    return int(max(start + length for start, length in segments) >> 20) + HEADROOM_MIB


def overlay(source: Path, tree: Path) -> None:
    subprocess.run(["cp", "-a", "--remove-destination", f"{source}/.", tree], check=True)


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def add_libraries(tree: Path) -> None:
    """Copy from the host the C library, and whatever else the programs in the tree link with and it lacks."""
    programs = [Path("/bin/true"), *filter(is_elf, tree.rglob("*"))]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", listing)):
        target = tree / library.lstrip("/")
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, target)


def root_disk(layers: list[Path], scratch: Path) -> Path:
    """BusyBox, with each layer copied over it in turn. Their inittab lines come before the command."""
    tree = scratch / "root"
    for name in [*DIRECTORIES.split(), "bin"]:
        (tree / name).mkdir(parents=True)
    busybox = shutil.copy(next(unpacked("busybox-static").glob("**/bin/busybox")), tree / "bin")
    for applet in subprocess.check_output([busybox, "--list-full"], text=True).split():
        if not (tree / applet).exists():
            (tree / applet).parent.mkdir(parents=True, exist_ok=True)
            (tree / applet).symlink_to("/bin/busybox")

    overlay(SKELETON, tree)
    (tree / "var/run").symlink_to("../run")
    (tree / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    (tree / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")
    (tree / "etc/inittab").touch()
    for layer in layers:
        overlay(layer, tree)
    inittab = tree / "etc/inittab"
    inittab.write_text(f"::sysinit:/etc/rcS\n{inittab.read_text()}\n::once:/sbin/agent\n")
    add_libraries(tree)
    subprocess.run(["chmod", "-R", "go-w,a+X", tree], check=True)
    return disks.pack(tree, scratch / "root.img", ROOT_FREE_BYTES, as_root=True)


def run(guest: machine.Machine, drives: list[str], scratch: Path, seconds: float) -> int:
    """Boot with these disks, of which the first is the root, and return the status that the agent reports."""
    kernel = elf_kernel(guest.image)
    if guest.memory_mib < (least := least_memory_mib(kernel)):
        raise GuestError(
            f"this kernel does not fit in {guest.memory_mib} MiB; give it --memory {least} or more"
        )
    command = machine.boot_command(guest, kernel, KERNEL_ARGUMENTS, drives)
    with machine.started([*command, *SMALL_DEVICES], scratch) as qemu:
        return int(qemu.await_line(seconds))
