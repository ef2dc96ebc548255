"""A web application that keeps 1 MiB of each request."""

import time

kept = []


def application(environ, start_response):
    kept.append(b"x" * (1 << 20))
    # As if it asked a database. This also means that a signal nearly always arrives during a request.
    time.sleep(0.04)
    start_response("200 OK", [("Content-Length", "3"), ("Connection", "close")])
    return [b"ok\n"]
