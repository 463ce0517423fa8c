"""The global generators of torch, NumPy and Python, from which a user's parts may draw."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def reseed(*key: int) -> None:
    """Seed them from whole numbers, so that a run that resumes need not have saved them."""
    random.seed(repr(key))
    np.random.seed(random.getrandbits(32))  # noqa: NPY002
    torch.default_generator.manual_seed(random.getrandbits(63))


def get_state() -> tuple[Any, ...]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002


def set_state(state: Sequence[Any]) -> None:
    """Restore a result of `get_state`, also after a checkpoint has turned its tuples into lists."""
    version, words, gaussian = state[0]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(tuple(state[1]))  # noqa: NPY002
    torch.set_rng_state(state[2])


@contextmanager
def borrowed() -> Iterator[None]:
    """Leave them as the caller had them."""
    state = get_state()
    try:
        yield
    finally:
        set_state(state)
