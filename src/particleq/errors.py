"""Errors that the user can mend, shown without a traceback."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any


class UserError(ValueError):
    """Bad input: a setting, a name, a model or a file."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows."""
        return [f"Error: {self}"]


def unknown_name(name: object, choices: Collection[str], kind: str) -> str:
    """The message for a name that is not among `choices`, with the nearest one."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return f"unknown {kind} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}. Choose from: {', '.join(choices)}."


def check_name(name: str, choices: Collection[str], kind: str) -> str:
    """Return `name` if it is among `choices`."""
    if name not in choices:
        raise UserError(unknown_name(name, choices, kind))
    return name


def find_name(name: object, choices: Collection[str], kind: str) -> str:
    """The one of `choices` that `name` spells, in whatever letter case."""
    if name in choices:
        return str(name)
    spellings = {choice.lower(): choice for choice in choices}
    return check_name(spellings.get(str(name).strip().lower(), str(name)), choices, kind)


def spelled(block: Mapping[Any, Any], choices: Collection[str], kind: str) -> dict[str, Any]:
    """`block` with each key spelled as in `choices`. Two spellings of one key are refused."""
    typed: dict[str, Any] = {}
    for key in block:
        if (first := typed.setdefault(find_name(key, choices, kind), key)) != key:
            raise UserError(f"the {kind} {first!r} is given again as {key!r}. Join the two.")
    return {name: block[key] for name, key in typed.items()}
