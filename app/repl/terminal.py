"""Lines from the keyboard, for an event loop.

readline blocks, and only a signal to the main thread can end it early. So the main thread serves the keyboard, and
the event loop runs in a second one.
"""

import asyncio
import contextlib
import getpass
import os
import queue
import readline
import select
import signal
import sys
import termios
import threading
import tty
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from bosal.app.launch import run
from bosal.engine.records.text import printable

T = TypeVar("T")

_STDIN = 0
_WITHDRAW = signal.SIGUSR1


class Pressed(Exception):
    """Ctrl+C, at a prompt."""


class _Withdrawn(Exception):
    """Nobody waits for this line any more."""


class Terminal:
    def __init__(self) -> None:
        self.live = os.isatty(_STDIN)  # a person types, as opposed to a script
        self.on_interrupt: Callable[[], object] = lambda: None  # Ctrl+C while no line is being read
        self.ahead: deque[str | None] = deque()  # lines that were typed early; None is Ctrl+D
        self.draft = ""  # an unfinished one
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._reading = False
        self._main: asyncio.Task[int] | None = None
        self._ended_by = 0
        if sys.stdin is None:
            sys.stdin = open(os.devnull)  # noqa: SIM115
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]

    def run(self, main: Coroutine[Any, Any, int]) -> int:
        """Serves the keyboard until `main` returns the exit status."""
        result: Future[int] = Future()

        async def tracked() -> int:
            self._main = asyncio.current_task()
            return await main

        def work() -> None:
            try:
                result.set_result(run(tracked()))
            except asyncio.CancelledError:
                result.set_result(128 + self._ended_by)
            except BaseException as error:
                result.set_exception(error)
            self._jobs.put(None)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, _WITHDRAW):
            if signal.getsignal(number) != signal.SIG_IGN or number == _WITHDRAW:
                signal.signal(number, self._signalled)
        threading.Thread(target=work, name="engine").start()
        while job := self._jobs.get():
            job()
        return result.result()

    def edit_with(self, history: Iterable[str], completions: Callable[[str], list[str]]) -> None:
        """`completions` gets the line so far."""
        readline.set_auto_history(False)  # or it would keep keys and answers
        for entry in history:
            readline.add_history(entry)
        readline.set_completer_delims("")
        readline.set_completer(lambda line, at: [*completions(line), None][at])
        if "libedit" in (readline.__doc__ or ""):
            readline.parse_and_bind("bind ^I rl_complete")
        else:
            readline.parse_and_bind("tab: complete")
            if os.environ.get("TERM", "dumb") != "dumb":  # a paste of several lines is then one message
                readline.parse_and_bind("set enable-bracketed-paste on")

    def remember(self, line: str) -> None:
        readline.add_history(line)

    async def read(self, prompt: str, text: str = "", *, secret: bool = False) -> str:
        """A line that starts out as `text`. Raises EOFError or Pressed, and can be cancelled."""

        def work() -> str:
            readline.set_startup_hook(lambda: readline.insert_text(printable(text)))
            try:
                self._reading = True
                line = getpass.getpass(prompt) if secret and self.live else input(prompt)
                self._reading = False
            except (EOFError, Pressed, _Withdrawn):
                self._reading = False
                print(flush=True)
                raise
            finally:
                self._reading = False
            if not self.live:
                print("" if secret else printable(line), flush=True)
            return line.removesuffix("\r")

        prompt = printable(prompt)
        return await self.on_main_thread(work)

    async def on_main_thread(self, work: Callable[[], T]) -> T:
        future: Future[T] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)

        self._jobs.put(job)
        try:
            return await asyncio.wrap_future(future)
        finally:
            while not (future.cancel() or future.done()):  # a signal can fall just before readline blocks
                signal.pthread_kill(threading.main_thread().ident or 0, _WITHDRAW)
                await asyncio.sleep(0.01)

    def set_aside(self) -> None:
        """Moves all that has been typed to `ahead` and `draft`, so that it cannot answer the next prompt."""
        if not self.live:
            return
        with contextlib.suppress(OSError, termios.error):  # the window has closed
            typed, ended = self._typed()
            usual, raw = termios.tcgetattr(_STDIN), termios.tcgetattr(_STDIN)
            raw[tty.LFLAG] &= ~termios.ICANON  # hands over the unfinished line too
            termios.tcsetattr(_STDIN, termios.TCSANOW, raw)
            try:
                typed += self._typed()[0]
            finally:
                termios.tcsetattr(_STDIN, termios.TCSANOW, usual)
            text = self.draft + typed.decode(errors="replace").replace("\r", "\n").replace("\0", "")
            *lines, self.draft = text.split("\n")
            # Lines that came together may be one paste, and a `!` or `/` within it is not meant as a command.
            self.ahead += ["\n".join(lines)] * any(lines)
            self.ahead += [None] * ended

    def _typed(self) -> tuple[bytes, bool]:
        pieces: list[bytes] = []
        while select.select([_STDIN], [], [], 0)[0]:
            if not (piece := os.read(_STDIN, 65536)):
                return b"".join(pieces), True
            pieces.append(piece)
        return b"".join(pieces), False

    def _signalled(self, number: int, frame: object) -> None:
        if number in (signal.SIGINT, _WITHDRAW) and self._reading and (self.live or number == _WITHDRAW):
            self._reading = False
            raise Pressed if number == signal.SIGINT else _Withdrawn
        if number == _WITHDRAW or not self._main or self._main.done():
            return
        if number == signal.SIGINT and self.live:
            self._main.get_loop().call_soon_threadsafe(lambda: self.on_interrupt())
        elif not self._ended_by:
            self._ended_by = number
            self._main.get_loop().call_soon_threadsafe(self._main.cancel)
