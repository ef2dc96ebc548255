"""A Salt execution module whose jobs leak."""

import sys
import time

__proxyenabled__ = ["*"]


def grow(mib: int | str, seconds: float | str) -> str:
    # Salt may load a module afresh, so the memory hangs on one that it does not.
    vars(sys).setdefault("leaked", []).append(b"x" * (int(mib) << 20))
    time.sleep(float(seconds))
    return "grown"
