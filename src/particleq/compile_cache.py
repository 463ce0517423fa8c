"""Compiled code on disk, and all that leans on numba's insides to keep it there.

Numba's own cache misses edits to what a function calls or reads, and trusts a damaged file.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import codegen, compiler, registry, serialize
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

from particleq.fingerprint import fingerprint, inert
from particleq.storage import atomic

Compiled = Any
"""Numba's `CompileResult`."""

_CHECKSUM = hashlib.sha256().digest_size


class _SealedLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Once loaded, a shared symbol would bind to any function of that name in the process.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


class Sealed(compiler.Compiler):
    """A numba pipeline whose result carries its own copy of every function that it calls."""

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        library = _SealedLibrary(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


def machine() -> list[Any]:
    """What decides the machine code, beside the source."""
    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    return [sys.version, numba.__version__, numba.config.BOUNDSCHECK, processor]


def _read(file: Path) -> Compiled | None:
    with suppress(Exception), global_compiler_lock:  # whatever is wrong with it, compiling mends
        stored, context = file.read_bytes(), registry.cpu_target.target_context
        if hashlib.sha256(stored[_CHECKSUM:]).digest() == stored[:_CHECKSUM]:
            context.refresh()
            return compiler.CompileResult._rebuild(context, *pickle.loads(stored[_CHECKSUM:]))
    return None


def _write(file: Path, result: Compiled) -> None:
    if not (result.lifted or result.library.has_dynamic_globals):  # they hold addresses
        stored = serialize.dumps(result._reduce())
        with suppress(OSError), atomic(file) as scratch:
            scratch.write_bytes(hashlib.sha256(stored).digest() + stored)


def cached(key: str, compile_it: Callable[[], Compiled]) -> Compiled:
    """What is stored under `key`, or else the result of `compile_it`, stored if it can be."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("particleq"), "kernels")
    if result := _read(folder / key):
        return result
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # one process compiles, and the others wait
            stack.enter_context(FileLock(folder / f"{key}.lock"))
        if not (result := _read(folder / key)):
            _write(folder / key, result := compile_it())
    return result


@inert
def kept(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with this cache, for a function that only Python calls."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(pipeline_class=Sealed, **options)(function)
        compile_anew, name = dispatcher.compile, function.__qualname__

        def compile_or_load(signature: Any) -> Any:
            key = fingerprint(dispatcher, str(signature), machine())

            def build() -> Compiled:
                function.__qualname__ = f"{name}_{key}"  # the name of its symbol
                compile_anew(signature)
                function.__qualname__ = name
                return dispatcher.overloads[signature]

            result = cached(key, build)
            if signature not in dispatcher.overloads:
                dispatcher.add_overload(result)
            return result.entry_point

        dispatcher.compile = compile_or_load
        return dispatcher

    return decorate
