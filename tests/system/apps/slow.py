"""A web application whose request keeps 64 MiB, and lasts until ./go exists."""

import os
import time

kept = []


def application(environ, start_response):
    kept.append(b"x" * (64 << 20))
    while not os.path.exists("go"):
        time.sleep(0.1)
    start_response("200 OK", [("Content-Length", "3"), ("Connection", "close")])
    return [b"ok\n"]
