"""The disks that carry files into the guest and out of it."""

import os
import shutil
import subprocess
from pathlib import Path

from .cache import GuestError, cached, digest, say

# A resumed guest remembers the size of its disks, so all are padded, sparsely, to the same.
DISK_BYTES = 64 << 30
JOB_MAX_BYTES = 2 << 30
JOB_FREE_BYTES = 16 << 30
SKIPPED_NAMES = {".git"}
SKIPPED_SUFFIXES = {".o", ".a"}
# A directory that holds one of these is not copied.
SKIP_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", ".guestignore")


def blank_disk(disk: Path) -> Path:
    with disk.open("ab") as file:
        file.truncate(DISK_BYTES)
    return disk


def listing(tree: Path) -> list[tuple[str, int, int, int]]:
    stats = ((str(path), path.lstat()) for path in sorted(tree.rglob("*")))
    return [(name, stat.st_size, stat.st_mtime_ns, stat.st_mode) for name, stat in stats]


def pack(tree: Path, disk: Path, free_bytes: int, as_root: bool = False) -> Path:
    """With `as_root`, the files belong to root on the disk, whoever packs them."""
    files = listing(tree)
    size_kib = (sum(size + 8192 for _, size, _, _ in files) * 11 // 10 + free_bytes) // 1024
    command = ["mke2fs", "-q", "-t", "ext4", "-b", "4096", "-m", "0", "-N", str(len(files) + 100_000)]
    command += ["-O", "^has_journal,^resize_inode,sparse_super2", "-d", str(tree), str(disk), f"{size_kib}k"]
    fake = ["fakeroot"] if as_root and os.geteuid() != 0 else []
    subprocess.run([*fake, *command], check=True, stdout=subprocess.DEVNULL)
    return blank_disk(disk)


def directory_disk(tree: Path) -> Path:
    """Return a disk with a copy of `tree`, made again only when a file in it has changed."""

    def build(target: Path) -> None:
        say(f"packing {tree}")
        pack(tree, target / "disk.img", 1 << 30)

    return cached("directories", digest(tree, listing(tree)), build) / "disk.img"


def copy_tree(source: Path, target: Path, left_out: list[Path]) -> None:
    def skipped(path: Path) -> bool:
        if path.name in SKIPPED_NAMES or path in left_out:
            return True
        if path.is_dir():
            return any(os.path.exists(path / mark) for mark in SKIP_MARKS)
        return path.suffix in SKIPPED_SUFFIXES or not (path.is_file() or path.is_symlink())

    def ignore(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if skipped(Path(parent, name))]

    total_bytes = 0

    def copy(file: str, to: str) -> None:
        nonlocal total_bytes
        total_bytes += os.path.getsize(file)
        if total_bytes > JOB_MAX_BYTES:
            raise GuestError(f"the job passes {JOB_MAX_BYTES >> 30} GiB at {file}; use --dir or .guestignore")
        shutil.copy2(file, to)

    shutil.copytree(source, target, symlinks=True, ignore=ignore, copy_function=copy)
    target.chmod(0o755)


def unpack_results(disk: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xf", disk, "-C", target, "--no-same-owner", "--no-overwrite-dir"], check=True)
