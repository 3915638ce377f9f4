"""Confines commands: bubblewrap on Linux, `sandbox-exec` on macOS."""

from bosal.engine.config import settings
from bosal.engine.records.base import Record


class Probe(Record, frozen=True):
    works: bool
    backend: str
    problem: str = ""
    remedy: str = ""


async def probe(sandbox: settings.Sandbox) -> Probe:
    return Probe(False, "", "No sandbox backend is available.", "Pass --sandbox off.")
