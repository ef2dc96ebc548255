"""For gunicorn and Celery: each forked worker holds 60 MiB more while ./load exists.

Celery uses the broker at ./redis.sock.
"""

import os
import threading
import time


def swell():
    ballast = None
    while True:
        ballast = (ballast or b"x" * (60 << 20)) if os.path.exists("load") else None
        time.sleep(0.2)


os.register_at_fork(after_in_child=lambda: threading.Thread(target=swell, daemon=True).start())


def application(_environment, start_response):
    start_response("200 OK", [("Content-Length", "3")])
    return [b"ok\n"]


if "CELERY" in os.environ:
    from celery import Celery

    app = Celery(broker=f"redis+socket://{os.getcwd()}/redis.sock")
