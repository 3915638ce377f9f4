"""A terminal for an agent's full-screen interface.

It is tmux, since the tests' emulator falls behind a fast stream and answers none of the questions that agents ask a
terminal at start. One client in control mode takes all commands, so a look at the screen starts no process.
"""

import os
import shlex
import subprocess
import termios
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from benchmarks.race import RaceError

COLUMNS, ROWS = 120, 40


class Window:
    def __init__(self, socket: Path, environ: Mapping[str, str]) -> None:
        self._tmux = subprocess.Popen(
            ["tmux", "-S", socket, "-f", os.devnull, "-uC", "new-session", "sleep infinity"],
            env={**environ, "COLORTERM": "truecolor"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        self._device = ""
        self._answer()
        self._command("refresh-client", "-C", f"{COLUMNS}x{ROWS}", "-f", "no-output")
        self._command("set-option", "-g", "remain-on-exit", "on")
        # tmux tells a program its colours only if it has been given some.
        self._command("set-option", "-g", "window-style", "fg=#e0e0e0,bg=#101010")

    def start(self, words: Sequence[str], folder: Path) -> None:
        # Given a single word, tmux would start a shell for it.
        self._device = self._command("new-window", "-PF", "#{pane_tty}", "-c", str(folder), "env", *words).strip()

    @property
    def screen(self) -> str:
        return self._command("capture-pane", "-p")

    @property
    def echoes(self) -> bool:
        """Whether the terminal itself, and not the program, shows what is typed."""
        with open(
            self._device, "rb", buffering=0, opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)
        ) as tty:
            return bool(termios.tcgetattr(tty)[3] & termios.ECHO)

    def press(self, keys: str) -> None:
        """Types a text, or presses a key that has a name in tmux."""
        self._command("send-keys", keys)

    def _command(self, *words: str) -> str:
        assert self._tmux.stdin
        self._tmux.stdin.write(f"{shlex.join(words)}\n")
        self._tmux.stdin.flush()
        return self._answer()

    def _answer(self) -> str:
        assert self._tmux.stdout
        lines = iter(self._tmux.stdout)
        if not any(line.startswith("%begin ") for line in lines):
            raise RaceError("tmux has ended")
        return "".join(takewhile(lambda line: not line.startswith(("%end ", "%error ")), lines))
