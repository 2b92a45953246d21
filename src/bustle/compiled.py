"""Numba caches a kernel by name, and notices a change only in its own file, not in those that it calls into."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def _sources_in(folder: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).hexdigest()[:8]


def versioned(function: Any) -> Any:
    """Names it after all the source in its folder."""
    function.__qualname__ += f"_{_sources_in(Path(function.__code__.co_filename).parent)}"
    return function
