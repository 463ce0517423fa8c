"""Hashes objects as this process holds them, so a constant counts wherever it came from."""

import dataclasses
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from particleq.fingerprint.functions import describe, is_library
from particleq.fingerprint.text import INERT_METHODS, INERT_MODULES
from particleq.schema import Section

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)
_CONSTANT = (*_PLAIN, tuple, np.ndarray, np.generic)
_PYTHONS_OWN = ("_abc_impl", "__annotate__", "__annotate_func__")


def fingerprint(*values: Any) -> str:
    """A short hash of `values` that is the same in every process.

    Functions and classes count with all that they reach, and those of libraries by their name
    and version. An instance with a method `__fingerprint__` counts as the list that it returns.
    """
    return _Walk(values).digest()


class _Walk:
    def __init__(self, values: tuple[Any, ...]) -> None:
        self.hash = hashlib.sha256()
        self.code: list[Any] = []
        """The functions, classes and modules met. Each stands for its place here."""
        self.places: dict[int, int] = {}
        self.inside: list[int] = []
        self.add(values)

    def digest(self) -> str:
        done = 0
        while done < len(self.code):
            self.add(_code_parts(self.code[done]))
            if (done := done + 1) == len(self.code):
                self.add([new for new in _overloads(self.code) if id(new) not in self.places])
        return self.hash.hexdigest()[:16]

    def say(self, word: object) -> None:
        self.hash.update(f"{word!r},".encode())

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN:
            self.say(value)
        elif _is_inert(value):
            self.say(...)
        elif isinstance(value, FunctionType | type | ModuleType):
            if self.places.setdefault(id(value), len(self.code)) == len(self.code):
                self.code.append(value)
            self.say(("code", self.places[id(value)]))
        elif id(value) in self.inside:
            self.say(("cycle", self.inside.index(id(value))))
        else:
            self.inside.append(id(value))
            parts = value if type(value) in (tuple, list) else _value_parts(value)
            self.say((type(value).__name__, len(parts)))
            for part in parts:
                self.add(part)
            self.inside.pop()


def _is_inert(value: Any) -> bool:
    if not callable(value):
        return False
    marked = "__inert__" in getattr(value, "__dict__", ())
    return marked or bool(INERT_MODULES.match(str(getattr(value, "__module__", ""))))


def _package(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def _value_parts(value: Any) -> list[Any]:
    if hasattr(type(value), "__fingerprint__"):
        return value.__fingerprint__()
    if type(value) is dict:
        return [part for pair in value.items() for part in pair]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if _package(value) == "torch" and hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.ndarray | np.generic):
        plain = (
            value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()
        )
        return [str(value.dtype), value.shape, plain]
    if isinstance(value, PurePath | np.dtype):
        return [str(value)]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(value, "__wrapped__"):  # a cache, or one of numba's compiled functions
        fixed = () if getattr(value, "_can_compile", True) else value.signatures
        options = [getattr(value, name, None) for name in ("targetoptions", "locals")]
        return [value.__wrapped__, *options, fixed]
    if any(kind.__module__.startswith(("numba.", "llvmlite.")) for kind in type(value).__mro__):
        return [re.sub(r"(#|0x)[0-9a-f]+", "", str(value))]  # their state is counters and caches
    if _package(value) == "gymnasium" and hasattr(value, "entry_point"):
        return _environment_parts(value)
    return _state(value)


def _environment_parts(spec: Any) -> list[Any]:
    """A Gymnasium `EnvSpec` or `WrapperSpec`."""
    from gymnasium.envs.registration import load_env_creator

    creator = spec.entry_point
    more = [getattr(spec, name, None) for name in ("max_episode_steps", "additional_wrappers")]
    return [load_env_creator(creator) if isinstance(creator, str) else creator, spec.kwargs, *more]


def _state(value: Any) -> list[Any]:
    """An instance's class and attributes, or what pickle would keep of it."""
    if isinstance(value, BaseModel):
        return [type(value), dict(value)]
    if dataclasses.is_dataclass(value):
        names = {*getattr(value, "__dict__", ()), *(f.name for f in dataclasses.fields(value))}
        kept = (n for n in names if not isinstance(getattr(type(value), n, None), cached_property))
        return [type(value), {name: getattr(value, name, None) for name in sorted(kept)}]
    if value is os.environ:
        return []
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError, RuntimeError:  # a lock, a file, a view of a mapping
        return [type(value), dict(value) if isinstance(value, Mapping) else None]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _library_name(module: str, name: str = "") -> list[str]:
    top = module.partition(".")[0]
    version = "" if top in sys.stdlib_module_names else getattr(sys.modules[top], "__version__", "")
    return [top, name, str(version).partition("+")[0]]


def _code_parts(code: Any) -> list[Any]:
    if isinstance(code, type):
        return _class_parts(code)
    if isinstance(code, ModuleType):
        if is_library(code.__name__):
            return _library_name(code.__name__)
        return sorted(pair for pair in vars(code).items() if not pair[0].startswith("__"))
    home = code.__globals__.get("__name__", "__main__")
    if is_library(home):
        return [*_library_name(home, code.__qualname__), getattr(code, "__wrapped__", None)]
    text, read = describe(code)
    values = {name: _read_from(owner, value) for name, (value, owner) in read.items()}
    return [text, values, code.__defaults__, code.__kwdefaults__, vars(code)]


def _read_from(owner: ModuleType | None, value: Any) -> Any:
    """Of a library's attributes only constants and compiled functions count by their value."""
    if owner is None or not is_library(owner.__name__):
        return value
    standard = owner.__name__.partition(".")[0] in sys.stdlib_module_names
    if not standard and (isinstance(value, _CONSTANT) or hasattr(value, "py_func")):
        return value
    return _library_name(owner.__name__)


def _class_parts(kind: type) -> list[Any]:
    if all(is_library(base.__module__) for base in kind.__mro__):
        return _library_name(kind.__module__, kind.__qualname__)
    members = {name: member for name, member in vars(kind).items() if _counts(kind, name, member)}
    if dataclasses.is_dataclass(kind):
        members["fields"] = [
            (f.name, f.default, f.default_factory) for f in dataclasses.fields(kind)
        ]
    elif issubclass(kind, BaseModel) and not issubclass(kind, Section):  # settings count as values
        members["fields"] = [(f.default, f.default_factory) for f in kind.model_fields.values()]
    return [kind.__bases__, sorted(members.items())]


def _counts(kind: type, name: str, member: Any) -> bool:
    """Whether the class's author wrote this member, and it can change a result."""
    function = inspect.unwrap(getattr(member, "fget", member))
    if name in (*INERT_METHODS, *_PYTHONS_OWN) or _is_inert(function) or _is_inert(member):
        return False
    if issubclass(kind, Section):
        checks = kind.__pydantic_decorators__
        if name in ("model_config", *checks.model_validators, *checks.field_validators):
            return False
    if isinstance(function, FunctionType):
        generated = function.__code__.co_qualname.startswith(("__create_fn__", "namedtuple."))
        return not generated and not (name == "__new__" and hasattr(kind, "_fields"))
    is_slot = inspect.isdatadescriptor(member) and not isinstance(member, property)
    return not name.startswith("__") and not is_slot


def _overloads(code: list[Any]) -> list[FunctionType]:
    """Numba's `@overload`s of these functions or from their modules: no name leads there."""
    if not (templates := sys.modules.get("numba.core.typing.templates")):
        return []
    functions = [function for function in code if isinstance(function, FunctionType)]
    homes = {id(f.__globals__) for f in functions if not is_library(f.__module__)}
    known = {id(f) for f in functions if id(f.__globals__) in homes}
    return [
        overload
        for template in templates.builtin_registry.functions
        if (overload := getattr(template, "_overload_func", None))
        and (id(getattr(overload, "__globals__", None)) in homes or id(template.key) in known)
    ]
