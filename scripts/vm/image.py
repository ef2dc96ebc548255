"""The guest's root file system: the host's Debian release or a later one, so that its binaries run there."""

import os
import platform
import shlex
import subprocess
from pathlib import Path

from .cache import GuestError, cached, digest, say

HERE = Path(__file__).parent
# The kernel that each release's plain meta-package installs. The oldest release comes first.
STOCK_KERNELS = {"bookworm": "6.1", "trixie": "6.12"}
SOURCES = [Path("/etc/apt/sources.list.d/debian.sources"), Path("/etc/apt/sources.list")]
# A minimal image has only the packages above this line of the list.
END_OF_MINIMAL = "\n# Workloads\n"
HOST_LIBCGROUP = "/usr/lib/x86_64-linux-gnu/libcgroup.so.2"
# Packages that every Debian 12 has, and that later releases must be asked for.
ONCE_ESSENTIAL = {"trixie": {"passwd", "mount", "login"}}
UPLOADS = {
    "agent": "/usr/local/sbin/agent",
    "job.service": "/etc/systemd/system/job.service",
    "customize": "/usr/local/sbin/customize",
}
GENERIC_KERNEL = "linux-image-amd64"
# That kernel has ext4 as a module, so the initrd needs it, uncompressed, and the checksum that it asks for.
EXT4_INITRD = """
version=$(ls /lib/modules)
modprobe --set-version "$version" --show-depends ext4 | grep -o '/[^ ]*[.]xz' | sort -u | xargs -r xz -d
depmod "$version"
modules=virtio_pci,virtio_blk,virtio_console,crc32c_generic,ext4
mktirfs -o /boot/initrd -m no -M no --include-modules=$modules "$version"
"""
UNPACK = """
mkdir tree
tar -xf root.tar -C tree --exclude './dev/*'
cp tree/boot/kernel tree/boot/initrd .
mke2fs -q -t ext4 -O ^has_journal -d tree root.img 8G >/dev/null
rm -rf tree root.tar
"""


def host_release() -> str:
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    if release not in STOCK_KERNELS or platform.machine() != "x86_64":
        raise GuestError("the guest runs this host's binaries, so the host must be Debian 12 or 13 on x86-64")
    return release


def package_list(release: str, kernel: str | None, extra: list[str], minimal: bool) -> list[str]:
    text = (HERE / "packages").read_text()
    lines = (text.partition(END_OF_MINIMAL)[0] if minimal else text).splitlines()
    names = {name for line in lines for name in line.partition("#")[0].split()}
    names |= ONCE_ESSENTIAL.get(release, set())
    if kernel == "generic":
        return sorted({*names, *extra, GENERIC_KERNEL})
    series = "" if kernel in (None, STOCK_KERNELS[release]) else f"{kernel}-"
    return sorted({*names, *extra, f"linux-image-{series}cloud-amd64"})


def release_hooks(release: str) -> list[str]:
    """What a later release needs to run the host's binaries, and the same tests."""
    if release == host_release():
        return []
    if list(STOCK_KERNELS).index(release) < list(STOCK_KERNELS).index(host_release()):
        raise GuestError(f"this host's binaries do not run on {release}, which is older")
    return [
        # Of the libraries that memgov links with, only this one has changed its soname.
        f'cp -L {HOST_LIBCGROUP} "$1"{HOST_LIBCGROUP}',
        # Files in a tmpfs would count as their writer's memory.
        'chroot "$1" systemctl mask --quiet tmp.mount',
    ]


def hooks(release: str, packages: list[str]) -> list[str]:
    initrd = [f'chroot "$1" sh -ec {shlex.quote(EXT4_INITRD)}'] if GENERIC_KERNEL in packages else []
    return release_hooks(release) + initrd


def bootstrap(target: Path, release: str, packages: list[str]) -> None:
    say(f"building the image of {release}; this takes a few minutes, once")
    command = ["mmdebstrap", "--variant=apt", f"--include={','.join(packages)}"]
    for name, path in UPLOADS.items():
        command.append(f"--customize-hook=upload {shlex.quote(str(HERE / name))} {path}")
    command.append('--customize-hook=chmod +x "$1"/usr/local/sbin/*; chroot "$1" /usr/local/sbin/customize')
    command += [f"--customize-hook={hook}" for hook in hooks(release, packages)]
    command += ["--dpkgopt=force-unsafe-io", release, str(target / "root.tar")]
    if sources := next(filter(Path.exists, SOURCES), None):
        (target / sources.name).write_text(sources.read_text().replace(host_release(), release))
        command.append(str(target / sources.name))

    log = target / "log"
    with log.open("w") as output:
        if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) != 0:
            raise GuestError("mmdebstrap failed:\n" + "\n".join(log.read_text().splitlines()[-20:]))
    as_root = [] if os.geteuid() == 0 else ["fakeroot"]
    subprocess.run([*as_root, "sh", "-ec", UNPACK], cwd=target, check=True)


def image_for(release: str | None, kernel: str | None, extra_packages: list[str], minimal: bool) -> Path:
    """Return a directory that holds `kernel`, `initrd` and `root.img`."""
    name = release or host_release()
    packages = package_list(name, kernel, extra_packages, minimal)
    key = digest(name, packages, [(HERE / file).read_bytes() for file in UPLOADS], *hooks(name, packages))
    return cached("images", key, lambda target: bootstrap(target, name, packages))
