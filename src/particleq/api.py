"""Training from Python."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, Any

from particleq.catalog import Catalog
from particleq.cell import Cell
from particleq.config import DEFAULT_PROTOCOL, Config, load_config, shipped_files
from particleq.domains import custom
from particleq.domains.domain import Domain, fixed_domain
from particleq.domains.mdp import FiniteMDP
from particleq.errors import UserError
from particleq.fingerprint import inert
from particleq.storage import StrPath
from particleq.tabular.agent import Agent
from particleq.tabular.session import Session
from particleq.yaml_reader import read_yaml

if TYPE_CHECKING:
    import gymnasium
    import pandas as pd

Changes = Mapping[str, Any] | StrPath | None


@inert
def catalog(config: Changes = None) -> Catalog:
    """The catalog of the configuration as it is on disk now."""
    changes = config if config is None or isinstance(config, Mapping) else read_yaml(config)
    shipped = tuple(file.read_bytes() for file in shipped_files())
    checked = _config(json.dumps(changes, default=_plain), shipped)
    return checked if isinstance(checked, Catalog) else Catalog(checked)


def _plain(value: Any) -> Any:
    """Paths, ranges and NumPy's values as JSON can hold them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, Iterable) else str(value)


@lru_cache(maxsize=8)
def _config(changes: str, _shipped: tuple[bytes, ...]) -> Config | Catalog:
    """The catalog itself, unless it reads files of the user's that may be edited between calls."""
    config = load_config(json.loads(changes))
    return config if config.agent_files or config.custom_domains else Catalog(config)


def as_domain(given: Any, known: Catalog) -> Domain:
    if isinstance(given, FiniteMDP):
        return fixed_domain("custom", given)
    if hasattr(given, "unwrapped"):
        from particleq.domains.gymnasium_tables import environment_domain

        return environment_domain(given.spec.id if given.spec else "custom", given)
    if not isinstance(given, str):
        raise UserError(
            f"A domain is a name, a FiniteMDP or a Gymnasium environment, not {given!r}."
        )
    is_gymnasium_id = given.rpartition("-v")[2].isdigit()
    return custom.gymnasium_domain(given, given, {}) if is_gymnasium_id else known.domain(given)


def experiment(
    domain: str | FiniteMDP | gymnasium.Env,
    algorithm: str | Agent,
    protocol: str = DEFAULT_PROTOCOL,
    *,
    config: Changes = None,
    **settings: Any,
) -> Cell:
    """The MDP, agent and complete settings that `train` would use."""
    known = catalog(config)
    return known.cell(protocol, as_domain(domain, known), algorithm, **settings)


def start(
    domain: str | FiniteMDP | gymnasium.Env,
    algorithm: str | Agent,
    seed: int = 0,
    protocol: str = DEFAULT_PROTOCOL,
    **settings: Any,
) -> Session:
    """The run that `train` would make, before its first step."""
    if not isinstance(seed, Integral) or seed < 0:
        raise UserError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return experiment(domain, algorithm, protocol, **settings).start(seed)


def train(
    domain: str | FiniteMDP | gymnasium.Env,
    algorithm: str | Agent,
    seed: int = 0,
    protocol: str = DEFAULT_PROTOCOL,
    **settings: Any,
) -> pd.DataFrame:
    """Train one agent and return its scores, a row for each epoch and phase.

    `domain` is a name, a Gymnasium id or environment with a table `P`, or a `FiniteMDP`.
    `settings` have their names in the configuration, such as `particles` or `gamma`.
    `config=` takes a YAML file or a mapping of changes to the configuration.
    """
    session = start(domain, algorithm, seed, protocol, **settings)
    session.finish()
    return session.scores()
