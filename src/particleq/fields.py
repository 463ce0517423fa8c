"""Types of the configuration's fields, which take values in the forms that people type."""

import os
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from particleq.errors import UserError

MAX_SEEDS = 10_000

StrPath = str | os.PathLike[str]


def user_path(given: StrPath) -> Path:
    """The path with a leading `~` replaced by the home folder."""
    return Path(os.path.expanduser(given))  # noqa: PTH111, as pathlib raises on `~draft.txt`


def listed(given: Any) -> Any:
    """Accept `chain` and `chain,loop` as typed after `--config`."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return [given] if isinstance(given, os.PathLike) else given


def _whole(given: Any) -> int | None:
    """The whole number from 0 up that `given` is or spells, such as `1e1` or `010`."""
    try:
        number = Decimal(str(given))
        return int(number) if 0 <= number < 2**128 and number == int(number) else None
    except InvalidOperation:
        return None


def seed_list(given: Any) -> list[int]:
    """The seeds that a count or a list stands for, each once."""
    if isinstance(given, str) and "," in given:
        if re.fullmatch(r"[1-9],\d{3}|\d{1,3}(,\d{3})*,0\d\d(,\d{3})*", given.strip()):
            raise UserError(
                f"{given} may be a count or a list of seeds. Write {given.replace(',', '')} or "
                f"[{given.replace(',', ', ')}]"
            )
        given = listed(given)
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        if not (count := _whole(given)) or count > MAX_SEEDS:
            raise UserError(
                f"must be a count from 1 to {MAX_SEEDS:,} or a list of seeds, not {given!r}"
            )
        return list(range(count))
    seeds = []
    for typed in islice(given, MAX_SEEDS + 1):
        if (seed := _whole(typed)) is None:
            raise UserError(f"a seed must be a whole number from 0 up, not {typed!r}")
        seeds.append(seed)
    if not 1 <= len(seeds) <= MAX_SEEDS:
        raise UserError(f"must list from 1 to {MAX_SEEDS:,} seeds")
    return list(dict.fromkeys(seeds))


def _path(given: Any) -> Path:
    if isinstance(given, bool) or not isinstance(given, str | int | os.PathLike) or given == "":
        raise UserError(f"must be a path, not {given!r}")
    return user_path(str(given))


Names = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
Seeds = Annotated[
    list[NonNegativeInt], Field(min_length=1, max_length=MAX_SEEDS), BeforeValidator(seed_list)
]
Block = Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)]
UserPath = Annotated[Path, BeforeValidator(_path)]
UserPaths = Annotated[list[UserPath], BeforeValidator(lambda given: listed(given or []))]
