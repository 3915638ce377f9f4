"""Patterns of paths, as benchmarks and contracts write them."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath


def covers(pattern: str, path: str) -> bool:
    """From the root. A folder covers all that is in it, `*` also matches a slash, and `**/` any folders or none."""
    pattern, inner = str(PurePosixPath(pattern.strip())), f"{path}/"
    forms = {pattern, pattern.replace("**/", "")}
    return pattern == "." or inner.startswith(f"{pattern}/") or any(fnmatchcase(inner, f"{form}/*") for form in forms)
