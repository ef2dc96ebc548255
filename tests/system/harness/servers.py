"""Real servers that leak, and load for them. All of it goes through Unix sockets."""

import socket
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .paths import CHECKOUT, IN_GUEST
from .process import sh
from .wait import wait_for

APPS = CHECKOUT / "tests/system/apps"
CLIENTS = 4
PHP_FPM = next(Path("/usr/sbin").glob("php-fpm*"), None)
POSTGRESQL = next(Path("/usr/lib/postgresql").glob("*/bin"), None)
# A prefix that starts a server as a start-up script would, without exec.
WRAPPER = ["sh", "-c", '"$@"; exit', "wrapper"]


def gunicorn_command(address):
    return ["/usr/bin/gunicorn", "--workers=4", f"--bind=unix:{address}", f"--pythonpath={APPS}", "leaky"]


def php_fpm_command(directory):
    """Four workers, on the socket in that directory."""
    pool = f"listen = {directory}/socket\npm = static\npm.max_children = 4\n"
    pool += "user = user\n" if IN_GUEST else ""
    (directory / "fpm.conf").write_text(f"error_log = {directory}/log\n[www]\n{pool}")
    command = [PHP_FPM, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", directory / "fpm.conf"]
    return [*command, "-n", "-d", "extension=ffi", "-d", "ffi.enable=1"]


def nginx_command(directory, port):
    (directory / "nginx.conf").write_text(f"""
        daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; server {{ listen 127.0.0.1:{port}; return 200 "ok\\n"; }} }}
    """)
    return ["/usr/sbin/nginx", "-p", directory, "-e", "stderr", "-c", "nginx.conf"]


def apache_command(directory, port, mpm):
    """Its children may not enter the test's directory, so its "ok" is the answer to a missing file."""
    (directory / "apache.conf").write_text(f"""
        LoadModule mpm_{mpm}_module /usr/lib/apache2/modules/mod_mpm_{mpm}.so
        LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
        ServerName localhost
        Listen 127.0.0.1:{port}
        User nobody
        Group nogroup
        PidFile apache.pid
        ErrorLog apache.log
        DocumentRoot /usr/share
        ErrorDocument 404 "ok"
    """)
    return ["/usr/sbin/apache2", "-d", directory, "-f", "apache.conf", "-D", "FOREGROUND"]


def postgresql_command(directory, port):
    """Makes a cluster in that directory. The command must run as postgres."""
    as_postgres = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
    sh(*as_postgres, POSTGRESQL / "initdb", "--no-sync", "--auth=trust", "--no-locale", directory / "data")
    return [POSTGRESQL / "postgres", "-D", directory / "data", "-p", port, "-h", "127.0.0.1", "-k", directory]


class HttpLoad:
    """Requests from several clients at once, in the background. None is tried twice."""

    def __init__(self, address, count, per_second=None):
        wait_for(address.exists, "the server's socket")
        self.log = address.with_name("answers")
        command = ["curl", "--silent", "--no-progress-meter", "--unix-socket", address, "--max-time", "60"]
        if per_second:
            command += ["--rate", f"{per_second}/s", "-o", "/dev/null"]
        else:
            command += [
                "--parallel",
                "--parallel-immediate",
                "--parallel-max",
                str(CLIENTS),
                "-o",
                "/dev/null",
            ]
        command += ["--write-out", "%{http_code} %{size_download}\n", f"http://localhost/[1-{count}]"]
        with self.log.open("w") as log:
            self.curl = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log)

    def results(self):
        """Wait for the end, and count each kind of answer."""
        self.curl.wait(300)
        return dict(Counter("ok" if line == "200 3" else line for line in self.log.read_text().splitlines()))


def fastcgi_request(address, script):
    def record(kind, body=b""):
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body

    begin, parameters, stdin, responder = 1, 4, 5, 1
    pairs = {b"REQUEST_METHOD": b"GET", b"SCRIPT_FILENAME": bytes(script)}
    encoded = b"".join(struct.pack(">BI", len(k), 1 << 31 | len(v)) + k + v for k, v in pairs.items())
    request = record(begin, struct.pack(">H6x", responder)) + record(parameters, encoded)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(address))
            connection.sendall(request + record(parameters) + record(stdin))
            answer = connection.makefile("rb").read()
    except OSError as error:
        return repr(error)
    return "ok" if b"\r\n\r\nok\n" in answer else repr(answer)


def fastcgi_load(address, script, count):
    """Count each kind of answer."""
    wait_for(address.exists, "the server's socket")
    with ThreadPoolExecutor(CLIENTS) as clients:
        return dict(Counter(clients.map(lambda _: fastcgi_request(address, script), range(count))))
