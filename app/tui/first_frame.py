"""What can be shown before the engine is there, and how it gets there without holding up a key."""

import asyncio
import gc
import importlib
import sys
from contextlib import suppress
from pathlib import Path

from bosal.engine.config import Config, NotConfigured
from bosal.engine.records.base import UsageError
from bosal.widgets.status import Status

_HANDOVER = 0.0005  # seconds for which an import may keep the interpreter from a thread that has a key to show


def welcome(config: Config, label: str) -> str:
    folder, home = config.workspace, Path(config.environ.get("HOME", "/nowhere"))
    place = Path("~", folder.relative_to(home)) if folder.is_relative_to(home) else folder
    lines = (
        f"Bosal · {label}" if label else "Bosal",
        str(place),
        "",
        "@ attaches a file · ! runs a command · / lists commands",
        "Shift+Tab changes the mode · Ctrl+X opens the palette",
    )
    return "\n".join(lines)


def status(config: Config, label: str) -> Status:
    model = ""
    with suppress(NotConfigured, UsageError):  # opening the conversation deals with both
        model = config.endpoint().model
    return Status(model, "plan" if config.plan else config.settings.runtime.approval, label)


async def load(*modules: str) -> None:
    """Imports in a thread. What that makes lasts as long as the process, so the collector is told to pass it over."""
    if all(module in sys.modules for module in modules):
        return
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_HANDOVER)
    try:
        await asyncio.to_thread(lambda: [importlib.import_module(module) for module in modules])
    finally:
        sys.setswitchinterval(usual)
    gc.freeze()
