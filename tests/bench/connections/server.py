"""Leaks 1 MiB for each request, answers after argv[2] ms, and does not handle SIGTERM."""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEPT: list[bytes] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        os.write(1, b"+")
        KEPT.append(b"x" * (1 << 20))
        time.sleep(int(sys.argv[2]) / 1000)
        os.write(1, b"-")
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
