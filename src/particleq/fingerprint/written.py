"""Our own code as it is written, for the parts that are too slow to import while planning."""

import ast
import copy
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from particleq.fingerprint.text import INERT_METHODS, INERT_MODULES, stripped
from particleq.sources import LOADED, PACKAGE

Name = tuple[str, str]
"""A module, and a name at its top level."""

_ALWAYS = ""  # stands for the statements that bind no name: they act whenever the module is used
_CALLED = "()"  # after a class's name, stands for the defaults of its settings


@dataclass(frozen=True)
class Source:
    """Stands for `particleq.module:name` in a fingerprint, without importing it."""

    target: str

    def __fingerprint__(self) -> list[str]:
        """A hash of each definition that the target reaches, with the data files that it names."""
        return _reached(self.target)


@cache
def _reached(target: str) -> list[str]:
    module, _, name = target.partition(":")
    if not _file(module) or name not in _statements(module):
        raise LookupError(f"particleq has no {target}")
    pending, found = [(module, name)], {}
    while pending:
        if (reached := pending.pop()) not in found and not INERT_MODULES.match(reached[0]):
            found[reached], more = _definition(*reached)
            pending += [*more, (reached[0], _ALWAYS)]
    return ["".join(sorted(found.values()))]


@cache
def _file(module: str) -> Path | None:
    path = PACKAGE.parent.joinpath(*module.split("."))
    return next((f for f in (path.with_suffix(".py"), path / "__init__.py") if f in LOADED), None)


def _imports(node: ast.AST) -> Iterator[tuple[str, Name]]:
    """Each name that `node` imports from this package, and what it stands for."""
    if isinstance(node, ast.ImportFrom) and node.module and _file(node.module):
        for alias in node.names:
            yield alias.asname or alias.name, (node.module, alias.name)


def _bound(statement: ast.AST) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return [node.id for t in targets for node in ast.walk(t) if isinstance(node, ast.Name)]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
        return []
    return [_ALWAYS]


@cache
def _statements(module: str) -> dict[str, list[ast.stmt]]:
    """The module's top-level statements, by the names that they bind."""
    found = defaultdict(list)
    for statement in ast.parse(LOADED[_file(module)]).body:  # type: ignore[index]
        for name in _bound(statement):
            found[name].append(statement)
    return found


def _is_marked(node: ast.AST) -> bool:
    """Whether it is `@inert`, or one of pydantic's checks."""
    marks = map(ast.unparse, getattr(node, "decorator_list", ()))
    return any(mark.startswith(("inert", "model_validator", "field_validator")) for mark in marks)


def _bases(module: str, kind: ast.ClassDef) -> list[Name]:
    names = (base.id for base in kind.bases if isinstance(base, ast.Name))
    return [_homes(module).get(name, (module, name)) for name in names]


@cache
def _is_settings(module: str, name: str) -> bool:
    kinds = (s for s in _statements(module).get(name, ()) if isinstance(s, ast.ClassDef))
    bases = (base for kind in kinds for base in _bases(module, kind))
    return name == "Section" or any(_is_settings(*base) for base in bases)


def _members(module: str, kind: ast.ClassDef, called: bool) -> ast.ClassDef:
    """Settings count by their values, so their defaults are code only where the class is called."""
    settings = _is_settings(module, kind.name)
    kept = copy.copy(kind)
    kept.body = [
        member
        for member in kind.body
        if not _is_marked(member) and getattr(member, "name", "") not in INERT_METHODS
        if called == (settings and isinstance(member, ast.AnnAssign))
    ]
    return kept


@cache
def _definition(module: str, name: str) -> tuple[str, list[Name]]:
    """The hash of one top-level name's statements, and the names that they use."""
    texts, used = [], []
    called, name = name.endswith(_CALLED), name.removesuffix(_CALLED)
    if called and not _is_settings(module, name):
        return "", []
    for statement in _statements(module).get(name, ()):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            used += [home for alias, home in _imports(statement) if alias == name]
        elif not _is_marked(statement):
            if isinstance(statement, ast.ClassDef):
                used += [
                    (home, base + _CALLED) for home, base in _bases(module, statement) if called
                ]
                statement = _members(module, statement, called)
            used += _uses(module, statement)  # with the annotations: their methods are called
            if text := stripped(statement):
                texts += [text.encode(), *_data_files(module, text)]
    return hashlib.sha256(b"\0".join(texts)).hexdigest() if texts else "", used


@cache
def _homes(module: str) -> dict[str, Name]:
    statements = (node for nodes in _statements(module).values() for node in nodes)
    return dict(pair for node in statements for pair in _imports(node))


def _uses(module: str, statement: ast.stmt) -> Iterator[Name]:
    nodes = list(ast.walk(statement))
    homes = _homes(module) | dict(pair for node in nodes for pair in _imports(node))
    asked = {node.value: node.attr for node in nodes if isinstance(node, ast.Attribute)}
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Name):
            yield (home := homes.get(node.id, (module, node.id)))
            if node in called:
                yield home[0], home[1] + _CALLED
            if node.id in homes and _file(inner := ".".join(home)):  # a module
                names = [asked[node]] if node in asked else _statements(inner)
                yield from ((inner, name) for name in names)


def _data_files(module: str, text: str) -> list[bytes]:
    """The contents of the files beside the module that `text` names."""
    folder = _file(module).parent  # type: ignore[union-attr]
    named = (folder / name for name in re.findall(r"'([\w/-]+\.\w+)'", text))
    return [file.read_bytes() for file in named if file.is_file()]
