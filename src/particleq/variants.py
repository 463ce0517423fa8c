"""A variant is an algorithm with some settings changed, and is named `pql_v_m particles=5`."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, get_args
from urllib.parse import quote, unquote

import numpy as np

from particleq.deep.hyperparameters import Ensemble, PseudoCounts
from particleq.errors import UserError, check_name
from particleq.overrides import read_assignments

MAX_POINTS = 10_000
_SETTING_OF = {
    value: setting
    for setting, fields in [("start", Ensemble.model_fields), ("bonus", PseudoCounts.model_fields)]
    for value in get_args(fields[setting].annotation)
}
"""`p_dqn_w_m+spaced_prior` is short for `p_dqn_w_m start=spaced_prior`."""


def variant_name(variant: Mapping[str, Any]) -> str:
    """`particles=50,gamma=0.9`: the changed settings, as they stand in a folder or a label."""
    values = {key: f"{v:.12g}" if isinstance(v, float) else str(v) for key, v in variant.items()}
    return ",".join(f"{key}={quote(value.lower(), safe='+')}" for key, value in values.items())


def read_variant(name: str) -> dict[str, Any]:
    """The settings that `variant_name` spelled."""
    return read_assignments(map(unquote, filter(None, name.split(","))), "A variant")


def label(algorithm: str, variant: Mapping[str, Any]) -> str:
    return f"{algorithm} {variant_name(variant)}".strip()


def read_label(name: str) -> tuple[str, dict[str, Any]]:
    """The algorithm and the settings that `label` spelled, or the short forms in `_SETTING_OF`."""
    head, _, variant = name.strip().partition(" ")
    algorithm, *values = head.split("+")
    short = {_SETTING_OF[check_name(value, _SETTING_OF, "option")]: value for value in values}
    return algorithm, short | read_variant(variant)


def cell_path(protocol: str, domain: str, algorithm: str, variant: Mapping[str, Any]) -> str:
    return "/".join(filter(None, [protocol, domain, algorithm, variant_name(variant)]))


def points(settings: Mapping[str, Any], where: str) -> list[dict[str, Any]]:
    """Each combination of those `settings` that are lists. Without any, one empty point."""
    swept = {
        key: values
        for key, values in sorted(settings.items())
        if isinstance(values, list | tuple | range | np.ndarray)
    }
    for key in (key for key, values in swept.items() if not len(values)):
        raise UserError(f"{where}: {key} is an empty list.")
    if (count := math.prod(map(len, swept.values()))) > MAX_POINTS:
        raise UserError(
            f"{where}: the sweep of {', '.join(swept)} has {count:,} points, "
            f"and the limit is {MAX_POINTS:,}."
        )
    return [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]
