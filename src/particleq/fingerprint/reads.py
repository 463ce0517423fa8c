"""The data files that a user's code opens while it runs, which no name leads to beforehand."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from particleq.fingerprint.functions import is_library
from particleq.sources import PACKAGE

Contents = dict[str, str | None]
"""The hash of each file, by its path."""

_NOTES: ContextVar[Contents | None] = ContextVar("notes", default=None)


def content(path: str) -> str | None:
    """A hash of the file's bytes; None if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return None


def unchanged(files: Mapping[str, str | None]) -> bool:
    return all(content(path) == known for path, known in files.items())


def _is_users(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the libraries is the user's, and imports nothing."""
    while frame and is_library(module := frame.f_globals.get("__name__")):
        if str(module).startswith(("importlib", "numba", "linecache", "multiprocessing")):
            return False
        frame = frame.f_back
    return bool(frame and not Path(frame.f_code.co_filename).is_relative_to(PACKAGE))


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (notes := _NOTES.get()) is None:
        return
    path, _, flags = arguments
    if isinstance(path, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    path = Path(os.fsdecode(path)).absolute()
    if path.parts[1:2] not in (("proc",), ("sys",), ("dev",)) and _is_users(sys._getframe(1)):
        paused = _NOTES.set(None)
        with suppress(ValueError):  # so that a copy of the folder looks at its own files
            path = path.relative_to(Path.cwd())
        notes[str(path)] = content(str(path))
        _NOTES.reset(paused)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


@contextmanager
def noting_reads(notes: Contents) -> Iterator[Contents]:
    """Add to `notes`, and to those of an enclosing block, what the user's code reads meanwhile."""
    _listen()
    before = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(before)
        if (outer := _NOTES.get()) is not None:
            outer.update(notes)
