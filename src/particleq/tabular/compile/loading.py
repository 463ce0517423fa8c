"""Runs a user's file, and runs it again once it or anything that it read has changed."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np

from particleq.errors import UserError
from particleq.fingerprint.functions import is_library
from particleq.fingerprint.reads import Contents, content, noting_reads, unchanged
from particleq.tabular.compile.users_code import seeded

_LOADED: dict[Path, tuple[ModuleType, Contents]] = {}
_IMPORTED: set[str] = set()
"""The user's modules that such files have imported."""


def run_file(path: Path) -> ModuleType:
    """The module that the file at `path` makes as it is now."""
    if not path.is_file():
        raise UserError(f"The agent file {path} does not exist.")
    file = path.resolve()
    if file not in _LOADED or not unchanged(_LOADED[file][1]):
        try:
            _LOADED[file] = _run(file)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
            kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            raise UserError(f"{path}{''.join(lines[-1:])}: {kind}{error}") from None
    return _LOADED[file][0]


def _run(file: Path) -> tuple[ModuleType, Contents]:
    # The name is the same in every process, so that pickles find the file's classes.
    name = f"particleq_agent_{hashlib.sha256(bytes(file)).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, read = str(file), {str(file): content(str(file))}
    with (
        _importing_afresh(file.parent, read),
        noting_reads(read),
        seeded(np.random.SeedSequence(0)),
    ):
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module, read


def _users_modules() -> dict[str, str]:
    """The source file, or else the folder, of each module that is neither a library's nor ours."""
    found = {}
    for name, module in list(sys.modules.items()):
        spec, top = getattr(module, "__dict__", {}).get("__spec__"), name.partition(".")[0]
        if spec and top in sys.modules and top not in ("particleq", "__main__", "__mp_main__"):
            if str(spec.origin).endswith(".py") and not is_library(top):
                found[name] = spec.origin
            elif spec.origin is None and spec.submodule_search_locations and not is_library(top):
                found[name] = next(iter(spec.submodule_search_locations))
    return found


@contextmanager
def _importing_afresh(folder: Path, read: Contents) -> Iterator[None]:
    """Let a block import from `folder`, and see the user's modules as they are now."""
    known = _users_modules()
    stale = {n for n, file in known.items() if n in _IMPORTED or Path(file).is_relative_to(folder)}
    hidden = {name: sys.modules.pop(name) for name in stale}
    sys.path.insert(0, str(folder))
    # A .pyc would hide an edit of the same length in the same second.
    keeps_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = keeps_none
        sys.path.remove(str(folder))
        for name, file in _users_modules().items():
            if name in stale or name not in known:
                _IMPORTED.add(name)
                read[file] = content(file)
        sys.modules.update({name: old for name, old in hidden.items() if name not in sys.modules})
