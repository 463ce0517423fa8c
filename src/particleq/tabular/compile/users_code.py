"""Tells a user's code from ours. Theirs may change while the process lives, and may do anything."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import RLock
from types import FunctionType
from typing import Any

import numpy as np

from particleq.fingerprint import inert
from particleq.fingerprint.functions import describe, is_library

_SEEDING = RLock()
_OURS: dict[tuple[int, ...], Any] = {}
"""Sets of functions that lead to nothing of a user's, by their ids."""


def _is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "particleq"


def python_function(value: Any) -> FunctionType | None:
    """The function that `value` is, or is compiled from."""
    function = getattr(value, "py_func", value)
    return function if isinstance(function, FunctionType) else None


@inert
def users_values(*roots: Any) -> list[Any]:
    """The `roots` that are not ours, and all that a user's code reads: callees first."""
    found: list[Any] = []
    seen: set[int] = set()

    def visit(value: Any, from_user: bool) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        function, inner = python_function(value), list[Any]()
        if isinstance(value, partial):
            inner = [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, tuple):
            inner = list(value)
        elif function and (function is not value or not is_library(function.__module__)):
            inner = [read for read, _ in describe(function)[1].values()]
            from_user = not _is_ours(function)
        for item in inner:
            visit(item, from_user)
        is_root = any(value is root for root in roots) and not isinstance(value, partial)
        if (from_user or is_root) and not _is_ours(value):
            found.append(value)

    if (ids := tuple(map(id, roots))) not in _OURS:
        for root in roots:
            visit(root, from_user=False)
        if not found:
            _OURS[ids] = roots
    return found


@contextmanager
def seeded(seed: np.random.SeedSequence) -> Iterator[None]:
    """Seed `np.random`, `random` and each `default_rng()` for a block, and then put them back."""
    entropy: Any = np.random.bit_generator
    with _SEEDING:
        before = np.random.get_state(), random.getstate(), entropy.randbits  # noqa: NPY002
        numpy_seed, python_seed, entropy_seed = seed.generate_state(3).tolist()
        np.random.seed(numpy_seed)  # noqa: NPY002
        random.seed(python_seed)
        entropy.randbits = random.Random(entropy_seed).getrandbits
        try:
            yield
        finally:
            np.random.set_state(before[0])  # noqa: NPY002
            random.setstate(before[1])
            entropy.randbits = before[2]
