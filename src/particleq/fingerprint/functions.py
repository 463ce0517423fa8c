"""What a live function does, and the globals, closures and imports that it reads."""

import ast
import dis
import importlib
import linecache
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from particleq.fingerprint.text import stripped
from particleq.sources import LOADED, PACKAGE

_STANDARD = sysconfig.get_path("stdlib")


def is_library(module: str | None) -> bool:
    """Whether a module is Python's or an installed package's, and not ours or the user's."""
    top = (module or "builtins").partition(".")[0]
    if top in (PACKAGE.name, "__main__"):  # however Python was started
        return False
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    origin = str(spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), "")))
    installed = "site-packages" in origin or "dist-packages" in origin
    return installed or origin in ("built-in", "frozen") or origin.startswith(_STANDARD)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _bytecode(value: Any) -> str:
    """A code object or one of its constants, apart from its file and lines."""
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    if not isinstance(value, CodeType):
        return repr(value)
    names = value.co_name, value.co_names, value.co_varnames, value.co_freevars
    arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags
    constants = [_bytecode(constant) for constant in value.co_consts]
    return repr((value.co_code, value.co_exceptiontable, names, arguments, constants))


@cache
def _definitions(source: str | bytes) -> dict[str, ast.AST]:
    """The functions in `source`, by their bytecode. Lambdas that share a line are left out."""
    try:
        tree = ast.parse(source)
        codes = list(_nested(compile(tree, "", "exec", dont_inherit=True)))
    except SyntaxError:
        return {}
    places: dict[tuple[int, str], list[ast.AST]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            places.setdefault((line, getattr(node, "name", "<lambda>")), []).append(node)
    return {
        _bytecode(code): nodes[0]
        for code in codes
        if len(nodes := places.get((code.co_firstlineno, code.co_name), [])) == 1
    }


@cache
def _analyse(code: CodeType, file: str) -> tuple[str, list[tuple[str, ...]]]:
    """The text of `code`, and each dotted name that it reads after the word for its scope.

    The source speaks for the code only if it compiles to it: the file may have been edited since.
    """
    linecache.checkcache(file)
    source = LOADED.get(Path(file)) or "".join(linecache.getlines(file))
    bytecode = _bytecode(code)
    text = stripped(node) if (node := _definitions(source).get(bytecode)) else bytecode
    words = set(re.findall(r"\w+", text))
    chains = dict.fromkeys(chain for inner in _nested(code) for chain in _chains(inner))
    return text, sorted(chain for chain in chains if chain[0] == "import" or chain[1] in words)


def _chains(code: CodeType) -> Iterator[tuple[str, ...]]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            chain = ["closure" if step.opname == "LOAD_DEREF" else "global", step.argval]
            while steps[at := at + 1].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.append(steps[at].argval)
            yield tuple(chain)
        elif step.opname == "IMPORT_NAME":
            module, names = "." * steps[at - 2].argval + step.argval, steps[at - 1].argval
            yield from (("import", module, name) for name in names or [""])


def _imported(function: FunctionType, module: str, name: str) -> Any:
    """What an import inside `function` gives. A library is not loaded for this."""
    module = resolve_name(module, function.__globals__.get("__package__"))
    if is_library(module):
        return None
    loaded = importlib.__import__(module, fromlist=[name or "__name__"])
    return getattr(loaded, name) if name else loaded


def describe(function: FunctionType) -> tuple[str, dict[str, tuple[Any, ModuleType | None]]]:
    """The function's text, and by name each value that it reads, with the module asked for it."""
    code = function.__code__
    text, chains = _analyse(code, code.co_filename)
    scopes = {"global": function.__globals__, "closure": {}}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            scopes["closure"][name] = cell.cell_contents
    read: dict[str, tuple[Any, ModuleType | None]] = {}
    for scope, name, *attributes in chains:
        if scope == "import":
            with suppress(ImportError):
                read[f"{name}:{attributes[0]}"] = _imported(function, name, *attributes), None
        elif name in scopes[scope] and name not in ("__file__", "__name__"):
            value, owner = scopes[scope][name], None
            while isinstance(value, ModuleType) and attributes:
                name += f".{attributes[0]}"
                value, owner = getattr(value, attributes.pop(0), None), value
            read[name] = value, owner
    return text, read
