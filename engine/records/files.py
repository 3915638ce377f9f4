"""Facts about what the model knows of files."""

from bosal.engine.records.facts import Fact


class FileSeen(Fact, frozen=True):
    """The model was shown this content of a file, or wrote it."""

    path: str
    digest: str
    whole: bool
