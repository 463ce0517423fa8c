"""How the parts of an agent are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of an agent. It may create arrays, and a wrong index raises an error."""
    return njit(boundscheck=True, _nrt=True, **OPTIONS)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small, hot part into its callers. It cannot create arrays.

    Numba then counts no references to its arguments, which would cost more than the work.
    """
    return njit(forceinline=True, _nrt=False, **OPTIONS)(function)


def outlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inlined`, for a part too large to be worth compiling into each caller."""
    return njit(_nrt=False, **OPTIONS)(function)


@inlined
def natural(number: int) -> int:
    """A number from 0 up, marked so. As an index it then needs no test for counting backwards."""
    return number & (2**63 - 1)
