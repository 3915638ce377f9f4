"""Facts about hooks."""

from bosal.engine.records.facts import Fact


class HookChanged(Fact, frozen=True):
    """A hook changed files. They count among the turn's, but the model owes no check for them."""

    files: tuple[str, ...]
    code: bool = False  # more than prose
