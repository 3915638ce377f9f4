"""Facts about keeping the history within the window."""

from bosal.engine.records.facts import Fact


class CompactAsked(Fact, frozen=True):
    """The user wants the history trimmed now."""
