"""The signals that ask a run or a worker to stop."""

import asyncio
import signal
from collections.abc import Callable


def on_signals(stop: Callable[[int], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
