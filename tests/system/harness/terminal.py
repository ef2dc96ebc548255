"""A real terminal: a tmux server of the test's own, with one window."""

import os
import shlex
import subprocess

from .wait import wait_for


class Terminal:
    def __init__(self, directory, command, columns=100, rows=24, **environment):
        self.directory = directory
        variables = [f"{key}={value}" for key, value in {"LC_ALL": "C.UTF-8", **environment}.items()]
        line = shlex.join(["env", "-u", "NO_COLOR", *variables, *map(str, command)])
        script = f'{line}; echo "status $?"; exec cat'
        self.tmux("-f", os.devnull, "new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", script)

    def tmux(self, *arguments, check=True):
        # A socket's path is short, so it is given from its directory.
        command = ["tmux", "-u", "-S", "tmux", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.directory, check=check, stdout=subprocess.PIPE, timeout=60)
        return done.stdout.decode()

    def screen(self, *options):
        """The text on it; with "-e", its colours too."""
        return self.tmux("capture-pane", "-p", *options)

    def wait(self, *texts):
        """Return the first screen that shows them all."""
        __tracebackhide__ = True

        def shown():
            screen = self.screen()
            return all(text in screen for text in texts) and screen

        return wait_for(shown, f"{texts} on the screen")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def close(self):
        self.tmux("kill-server", check=False)
