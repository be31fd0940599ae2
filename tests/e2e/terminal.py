"""A shell in tmux, at which tests type and whose screen they read."""
import os
import re
import shlex
import time

from harness import SANITIZER_REPORT, ferv_path, need, run


class Terminal:
    def __init__(self, columns=80, rows=24):
        need("tmux")
        self.socket = os.path.abspath("tmux.socket")
        # A pane is a session of its own, and must have the priority that keeping_priority() gives the others.
        self.tmux("new-session", "-d", "-x", columns, "-y", rows,
                  "[ $(nice) -lt 0 ] && nice 2>/dev/null >/proc/self/autogroup; "
                  "exec env PS1='$ ' LC_ALL=C.UTF-8 bash --norc")

    def tmux(self, *words):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words).stdout

    def close(self):
        self.tmux("kill-server")

    def ferv(self, *words, prefix=""):
        command = shlex.join(map(str, [ferv_path(), *words]))
        self.press("clear", "Enter", miss="^status=")
        self.tmux("send-keys", f"clear; {prefix} {command} 2>stderr; echo status=$?", "Enter")

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys, see=None, miss=None):
        """Returns the screen once it matches `see` and not `miss`."""
        for key in keys:
            self.tmux("send-keys", key)
            if key == "Escape":
                time.sleep(0.1)
        deadline = time.monotonic() + 20
        while True:
            screen = self.screen()
            if (not see or re.search(see, screen, re.M)) and not (miss and re.search(miss, screen, re.M)):
                return screen
            assert time.monotonic() < deadline, f"wanted {see!r} and not {miss!r}:\n{screen}"
            time.sleep(0.02)

    def leave(self, *keys, status=0):
        self.press(*keys, see=f"^status={status}$")
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n"
        with open("stderr") as said:
            assert not SANITIZER_REPORT.search(said.read())
