"""Tests wait for conditions, never for a guessed time."""

import inspect
import time

import pytest

DEADLINE_SECONDS = 45
POLL_SECONDS = 0.1


def describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


def wait_for(condition, what=None, seconds=DEADLINE_SECONDS):
    """Return the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {seconds} s for: {what or describe(condition)}")
        time.sleep(POLL_SECONDS)
    return value


def holds_for(condition, seconds, what=None):
    """Check that something does not happen. A slow machine weakens this check, and cannot fail it."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(POLL_SECONDS)
    pytest.fail(f"no longer true: {what or describe(condition)}")
