"""Style sheets and themes."""

from pathlib import Path


def sheet(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(f"{name}.tcss").read_text("utf-8") for name in names)
