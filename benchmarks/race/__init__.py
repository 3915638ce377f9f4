"""Measures Bosal, Codex and pi from outside, against a model that takes no time to think."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(PROJECT / "tests"))


class RaceError(Exception):
    """A run that gives no valid figures, or a machine that cannot hold the race."""
