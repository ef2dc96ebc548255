"""GET /N opens N sessions of 1 to 4 KiB, and answers with the PID. One in twenty stays, and pins the heap
around it. The rest end 150 requests later, so a slow machine builds the same heap. Relief drops no data
here: all that comes back was free already."""

import ctypes
import gc
import itertools
import os
import random
import signal
from collections import deque
from collections.abc import Callable

passing: deque[tuple[int, bytes]] = deque()
lasting: list[bytes] = []
requests = itertools.count()
dice = random.Random(1)


def relieve(*_: object) -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


signal.signal(signal.SIGURG, relieve)


def application(request: dict[str, str], respond: Callable[..., object]) -> list[bytes]:
    now = next(requests)
    while passing and passing[0][0] < now:
        passing.popleft()
    for _ in range(int(request["PATH_INFO"][1:])):
        data = b"x" * dice.randrange(1024, 4096)
        if dice.randrange(20) == 0:
            lasting.append(data)
        else:
            passing.append((now + 150, data))

    respond("200 OK", [])
    return [b"%d" % os.getpid()]
