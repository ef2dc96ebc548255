"""A Salt execution module whose job lasts as long as the file that it writes its PID to."""

import os
import time
from pathlib import Path

__proxyenabled__ = ["*"]


def hold(path):
    Path(path).write_text(str(os.getpid()))
    while Path(path).exists():
        time.sleep(0.2)
    return "finished"
