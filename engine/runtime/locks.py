"""Says which process drives a conversation. The OS lets go of the lock when that process dies."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from bosal.engine.records.base import BosalError


class InUse(BosalError):
    def __init__(self, conversation: str) -> None:
        super().__init__(
            f"Conversation {conversation} is open in another Bosal. Close it there, or go on in a copy: "
            f"bosal sessions fork {conversation}"
        )
        self.conversation = conversation


def lock(data: Path, conversation: str) -> BinaryIO:
    """Close the file to let go."""
    (data / "locks").mkdir(0o700, exist_ok=True)
    file = (data / "locks" / conversation).open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise InUse(conversation) from None
    return file
