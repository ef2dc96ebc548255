"""What the tests of the operator's verbs share."""

import json
import os
import re
import socket

from .run import memgov

# A quote, a newline, an escape code, a byte that is not UTF-8, and the one-character form of an escape code.
HOSTILE = os.fsdecode(b'a"\n\x1b[31m\xff\xc2\x9b{}')
HOSTILE_PLAIN = r'a"\x0a\x1b[31m\xff\xc2\x9b{}'
HOSTILE_IN_JSON = 'a"\n\x1b[31m\\xff\x9b{}'


def is_plain(text):
    return not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def say(*arguments, **options):
    """The output of a command that must succeed. Invalid UTF-8 in it is an error."""
    __tracebackhide__ = True
    done = memgov(*arguments, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    assert is_plain(done.stdout + done.stderr)
    return done.stdout


def ask(*arguments, **options):
    __tracebackhide__ = True
    return json.loads(say(*arguments, "--json", **options))


def refusal(*arguments, status=1, **options):
    __tracebackhide__ = True
    done = memgov(*arguments, **options)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(path))
    client.settimeout(45)
    return client


def samples(path):
    """A metrics file, as {'name{labels}': value}."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line[0] != "#"}
