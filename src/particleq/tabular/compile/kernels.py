"""Compiles a loop around an agent's parts, once for each code, constants and layout of memory."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, partial
from types import ModuleType
from typing import Any

import numba
import numpy as np

from particleq import compile_cache as disk
from particleq.errors import UserError
from particleq.fingerprint import fingerprint, inert
from particleq.tabular.compile.decorators import OPTIONS
from particleq.tabular.compile.users_code import python_function, users_values

Loop = Callable[[Any], Callable[..., None]]
"""Makes a function of the object that holds the parts."""

_GRACE = 2.0  # seconds for which Ctrl-C waits for a user's code to return
_PLAIN = (type(None), bool, int, float, str, np.generic)

_KERNELS: dict[tuple[str, Any], tuple[Any, list[Any]]] = {}
"""With each, the user's values: a large array is compiled in by its address."""
_COMPILING = threading.Lock()


class Stuck(KeyboardInterrupt):
    """Ctrl-C came, and the compiled code still runs."""


@inert
def kernel(loop: Loop, parts: dict[str, Any], arguments: tuple[Any, ...]) -> Callable[..., None]:
    """`loop` around `parts`, compiled for arguments like these."""
    for name, part in parts.items():
        if not numba.extending.is_jitted(part):
            raise UserError(f"mark the function `{name}` with @compiled.")
    users, unusual = users_values(*parts.values()), list[Any]()
    functions = [value for value in users if numba.extending.is_jitted(value)]
    if users:  # the fingerprint skips prints, messages and installed packages, which this holds
        code = fingerprint(loop, parts, [_text(value) for value in users])
    else:
        code = _our_fingerprint(loop, *parts.items())
    key = code, _layout(arguments, unusual)
    with _COMPILING:
        if key not in _KERNELS:
            name = fingerprint(repr(key), disk.machine())
            build = partial(_compile, loop, parts, arguments, name)
            fresh = not _refresh(functions)
            _KERNELS[key] = disk.cached(name, build) if fresh and not unusual else build(), users
    call = _KERNELS[key][0].entry_point
    return partial(_call_in_thread, call) if users else call


@cache
def _our_fingerprint(loop: Loop, *parts: tuple[str, Any]) -> str:
    return fingerprint(loop, parts)


def _text(value: Any) -> Any:
    if function := python_function(value):
        code = function.__code__
        return code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, _PLAIN)]
    return value if isinstance(value, (*_PLAIN, np.ndarray)) else None


def _layout(value: Any, unusual: list[Any]) -> Any:
    """What decides numba's type for `value`, which is slow to work out for large tuples."""
    if isinstance(value, tuple):
        kind = type(value).__name__, getattr(value, "_fields", None)
        return kind, *(_layout(item, unusual) for item in value)
    if type(value) is np.ndarray:
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if not isinstance(value, _PLAIN):  # it may bring code of its own
        unusual.append(value)
    return _type_of(value)


def _type_of(value: Any) -> Any:
    try:
        return numba.typeof(value)
    except (ValueError, numba.NumbaError) as error:
        raise UserError(
            f"`create` must return a NamedTuple of arrays and numbers. {error}"
        ) from None


def _refresh(functions: list[Any]) -> bool:
    """Compile again those that numba compiled earlier, with the constants of that time."""
    compiled = [function for function in functions if function.signatures]
    for function in compiled:
        function.recompile()
    return bool(compiled)


def _compile(loop: Loop, parts: dict[str, Any], arguments: tuple[Any, ...], name: str) -> Any:
    holder = ModuleType("agent")  # numba takes a module's attributes for constants
    vars(holder).update(parts)
    function = loop(holder)
    function.__qualname__ += f"_{name}"
    dispatcher = numba.njit(_nrt=False, pipeline_class=disk.Sealed, **OPTIONS)(function)
    signature = tuple(map(_type_of, arguments))
    try:
        dispatcher.compile(signature)
    except numba.NumbaError as error:
        raise UserError(f"numba cannot compile it:\n{error}") from None
    result = dispatcher.overloads[signature]
    if re.search("numba_get_(np|py)_random_state", result.library.get_llvm_str()):
        raise UserError(
            "a compiled function uses `np.random` or `random`, which ignore the run's seed. Draw "
            "from its argument `rng`, with uniform, integer, normal, gamma, beta or dirichlet of "
            "particleq.tabular.rng."
        )
    return result


def _call_in_thread(call: Callable[..., Any], *arguments: Any) -> None:
    """Compiled code never looks for Ctrl-C, so the thread that hears it must be free to."""
    if threading.current_thread() is not threading.main_thread():
        return call(*arguments)
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
        while not wait([outcome], timeout=0.5).done:  # the signal may reach the other thread
            pass
    except KeyboardInterrupt:
        if not wait([outcome], timeout=_GRACE).done:
            raise Stuck(
                "The agent seems to loop. It keeps a core busy until Python ends."
            ) from None
        outcome.result()
        raise
    return outcome.result()
