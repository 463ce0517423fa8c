"""The configuration: the files in config/, with the user's changes laid over them."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from particleq.deep.settings import setting_names
from particleq.errors import UserError
from particleq.experiments.atari.config import AtariConfig
from particleq.experiments.atari_explorers.config import ExplorerScale
from particleq.experiments.bandits.config import Bandits
from particleq.experiments.deep_sea.config import DeepSea, TabularDeepSea
from particleq.experiments.freeway.config import Freeway
from particleq.experiments.leaderboard.config import LeaderboardConfig
from particleq.experiments.studies.config import Studies
from particleq.fields import Block, Names, Seeds, UserPath, UserPaths, listed, user_path
from particleq.overrides import lay_over
from particleq.pipeline.resources import Device
from particleq.schema import Probability, Section, validate
from particleq.sources import PROJECT
from particleq.storage import StrPath
from particleq.yaml_reader import read_yaml

DEFAULT_PROTOCOL = "text"
TABULAR_ONLY = {"learning_rate", "mask_probability", "atoms", "bonus"}
"""Deep agents have settings of these names too, for which a table's values would not do."""
_FILES = ("config.yaml", "explorers.yaml", "atari.yaml", "deep_explorers.yaml")


class CustomDomain(Section):
    """A domain given by a maze file or by a Gymnasium id."""

    maze: UserPath | None = None
    slip: Probability = 0.1
    """The chance that a move in the maze goes sideways."""
    goal_rewards: list[float] | None = None
    """What the goal pays for 0, 1, 2, … passengers. By default their number, or 1 without any F."""
    gymnasium: str | None = None
    arguments: Block = Field(default_factory=dict)
    """Passed to `gymnasium.make`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.maze is None) == (self.gymnasium is None):
            raise ValueError("give either `maze` or `gymnasium`")
        stray = self.model_fields_set & ({"arguments"} if self.maze else {"slip", "goal_rewards"})
        if stray:
            raise ValueError(f"{stray.pop()} does not apply to this kind of domain")
        return self


class Explorers(LeaderboardConfig):
    deep_sea: TabularDeepSea
    bandits: Bandits


class DeepExplorers(Section):
    freeway: Freeway
    deep_sea: DeepSea
    games: Names
    table: Names
    bonuses: Names
    rooms: Names
    scales: dict[str, ExplorerScale]


class Config(Section):
    """config/README.md describes each key. `Catalog` checks the names and the settings."""

    seeds: Seeds
    domains: Names
    algorithms: Names
    protocols: Names
    scale: str
    device: Device | None
    games: Names | None
    results_dir: UserPath
    figures_dir: UserPath
    agent_files: UserPaths
    custom_domains: dict[str, CustomDomain]
    settings: Block
    protocol_settings: dict[str, Block]
    domain_settings: dict[str, Block]
    algorithm_settings: dict[str, Block]
    studies: Studies
    explorers: Explorers
    atari: AtariConfig
    deep_explorers: DeepExplorers

    _typed: dict[str, Any] = PrivateAttr(default_factory=dict)

    def is_typed(self, *path: str) -> bool:
        """Whether the user has laid the key at `path` over config/."""
        return path[-1] in reduce(_inner, path[:-1], self._typed)

    def typed_settings(self, protocol: str, domain: str) -> set[str]:
        """The names of the settings that the user has laid over config/ for all agents there."""
        paths = [
            ["settings"],
            ["protocol_settings", protocol],
            ["protocol_settings", protocol, "domains", domain],
            ["domain_settings", domain],
        ]
        return {name for path in paths for name in reduce(_inner, path, self._typed)}


def _inner(block: Mapping[str, Any], key: str) -> dict[str, Any]:
    return lower_keys(block.get(key.lower()) or {})


def _yield_to(shipped: Any, general: set[str]) -> None:
    """Drop the shipped special cases of settings that the user has set for all runs."""
    if isinstance(shipped, dict):
        for key in general & shipped.keys():
            del shipped[key]
        for inner in shipped.values():
            _yield_to(inner, general)


def _yield_to_protocols(shipped: dict[str, Any], typed: Mapping[str, Any]) -> None:
    """Put the shipped domain settings inside each protocol, less those that the user gives it."""
    own = {str(name).lower(): block for name, block in typed.items() if isinstance(block, Mapping)}
    protocols = shipped["protocol_settings"]
    lay_over(protocols, {name: {} for name in typed})
    for name, protocol in protocols.items():
        lay_over(protocol, {"domains": shipped["domain_settings"]})
        _yield_to(protocol["domains"], {str(key).lower() for key in own.get(name.lower(), ())})
    shipped["domain_settings"] = {}


def _anchor_paths(shipped: dict[str, Any]) -> None:
    """Paths in config/ start at the project's top, wherever a notebook runs."""
    if isinstance(files := listed(shipped.get("agent_files")), list):
        shipped["agent_files"] = [PROJECT / user_path(str(file)) for file in files]
    if isinstance(domains := shipped.get("custom_domains"), dict):
        for domain in domains.values():
            if isinstance(domain, dict) and domain.get("maze"):
                domain["maze"] = PROJECT / user_path(str(domain["maze"]))


def shipped_files() -> list[Path]:
    return [PROJECT / "config" / name for name in _FILES]


def lower_keys(changes: Mapping[str, Any]) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    lay_over(typed, changes)
    return {str(key).lower(): value for key, value in typed.items()}


def load_config(changes: Mapping[str, Any] | StrPath | None = None) -> Config:
    """The validated configuration. `changes` is a mapping or a YAML file with any of its keys."""
    if changes is not None and not isinstance(changes, Mapping):
        changes = read_yaml(changes)
    changes = lower_keys(changes or {})
    merged: dict[str, Any] = {}
    for file in shipped_files():
        lay_over(merged, read_yaml(file))
    _anchor_paths(merged)
    if isinstance(general := changes.get("settings"), Mapping):
        typed_names = {str(key).lower() for key in general}
        for block in ("protocol_settings", "domain_settings", "algorithm_settings"):
            _yield_to(merged.get(block), typed_names)
        for block in ("atari", "deep_explorers"):
            _yield_to(merged.get(block), typed_names & set(setting_names()) - TABULAR_ONLY)
    if isinstance(typed := changes.get("protocol_settings"), Mapping):
        _yield_to_protocols(merged, typed)
    settings = {"q_min", "q_max", "steps_per_epoch", *(merged["settings"] or ())}
    lay_over(merged, changes)
    for key in changes.keys() & settings:
        raise UserError(f"config: {key} is a setting. Write settings={{{key}: {changes[key]}}}.")
    config = validate(Config, merged, "config")
    config._typed = changes
    return config
