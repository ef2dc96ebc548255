"""What the system tests share. docs/dev/testing.md describes it."""

from .paths import BUILD, CHECKOUT, HOG, IN_GUEST, MEMGOV, POOL
from .process import MIB, alive, cgroup_of, cgroup_values, keyed_file, sh
from .run import AS_USER, memgov, memgov_command
from .wait import holds_for, wait_for

__all__ = [
    "AS_USER",
    "BUILD",
    "CHECKOUT",
    "HOG",
    "IN_GUEST",
    "MEMGOV",
    "MIB",
    "POOL",
    "alive",
    "cgroup_of",
    "cgroup_values",
    "holds_for",
    "keyed_file",
    "memgov",
    "memgov_command",
    "sh",
    "wait_for",
]
