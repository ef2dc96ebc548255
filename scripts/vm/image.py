"""The guest's root file system: the host's Debian release, so that the host's binaries run in it."""

import os
import platform
import shlex
import subprocess
from pathlib import Path

from .cache import GuestError, cached, digest, say

HERE = Path(__file__).parent
# The kernel that each release's plain meta-package installs.
STOCK_KERNELS = {"bookworm": "6.1", "trixie": "6.12"}
SOURCES = [Path("/etc/apt/sources.list.d/debian.sources"), Path("/etc/apt/sources.list")]
UPLOADS = {
    "agent": "/usr/local/sbin/agent",
    "job.service": "/etc/systemd/system/job.service",
    "customize": "/usr/local/sbin/customize",
}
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


def package_list(release: str, kernel: str | None, extra: list[str]) -> list[str]:
    lines = (HERE / "packages").read_text().splitlines()
    names = {name for line in lines for name in line.partition("#")[0].split()}
    series = "" if kernel in (None, STOCK_KERNELS[release]) else f"{kernel}-"
    return sorted({*names, *extra, f"linux-image-{series}cloud-amd64"})


def bootstrap(target: Path, release: str, packages: list[str]) -> None:
    say("building the image; this takes a few minutes, once")
    command = ["mmdebstrap", "--variant=apt", f"--include={','.join(packages)}"]
    for name, path in UPLOADS.items():
        command.append(f"--customize-hook=upload {shlex.quote(str(HERE / name))} {path}")
    command.append('--customize-hook=chmod +x "$1"/usr/local/sbin/*; chroot "$1" /usr/local/sbin/customize')
    command += [release, str(target / "root.tar")]
    command += [str(path) for path in SOURCES if path.exists()][:1]

    log = target / "log"
    with log.open("w") as output:
        if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) != 0:
            raise GuestError("mmdebstrap failed:\n" + "\n".join(log.read_text().splitlines()[-20:]))
    as_root = [] if os.geteuid() == 0 else ["fakeroot"]
    subprocess.run([*as_root, "sh", "-ec", UNPACK], cwd=target, check=True)


def image_for(kernel: str | None, extra_packages: list[str]) -> Path:
    """Return a directory that holds `kernel`, `initrd` and `root.img`."""
    release = host_release()
    packages = package_list(release, kernel, extra_packages)
    key = digest(release, packages, [(HERE / name).read_bytes() for name in UPLOADS])
    return cached("images", key, lambda target: bootstrap(target, release, packages))
