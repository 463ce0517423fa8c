"""The base of every validated group of settings."""

from collections.abc import Mapping
from contextlib import suppress
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from particleq.errors import UserError, spelled

Probability = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """Immutable settings that refuse unknown keys and read `1e-4`, `1e6` or `false` from text."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        fields = cls.model_fields
        named = spelled(given, fields, "key")
        return {key: _read_value(key, named[key], fields[key].annotation) for key in named}


def _kinds(annotation: Any) -> list[Any]:
    """The plain types and literal values that an annotation is made of."""
    parts = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return [kind for part in parts for kind in _kinds(part)] if parts else [annotation]


def _read_value(key: str, value: Any, annotation: Any) -> Any:
    """Read `1e6` and `null` from text, and refuse `true` for a number, as pydantic would not."""
    if not isinstance(value, str | bool | np.bool_ | list | tuple):
        return value
    kinds = _kinds(annotation)
    numeric = all(kind in (int, float, NoneType, ...) for kind in kinds)
    if isinstance(value, list | tuple) and numeric:
        return [_read_value(key, item, annotation) for item in value]
    if isinstance(value, bool | np.bool_) and numeric:
        raise UserError(f"{key} must be a number, not {value}")
    if not isinstance(value, str):
        return value
    if value in kinds or value.lower() in kinds:  # one of a field's choices
        return value if value in kinds else value.lower()
    if value.lower() in ("null", "none", "~") and NoneType in kinds:
        return None
    if int in kinds and str not in kinds and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return value


def validate[SectionT: BaseModel](
    model: type[SectionT], given: Mapping[str, Any], where: str = ""
) -> SectionT:
    """Build `model`, or raise a `UserError` with one line for each fault."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            place = [where, ".".join(map(str, fault["loc"]))]
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] not in ("value_error", "missing"):
                message += f" (got {fault['input']!r})"
            lines.append(": ".join(filter(None, [*place, message])))
        raise UserError("\n".join(lines)) from None
