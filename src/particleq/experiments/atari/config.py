"""The section `atari` of the configuration."""

from typing import Any

from pydantic import Field, PositiveInt

from particleq.fields import Names, UserPath
from particleq.pipeline.resources import Request
from particleq.schema import Section


class Scale(Request):
    """A size of the Atari experiment."""

    seeds: PositiveInt
    """How many of the top-level seeds it uses."""
    takes_typed_seeds: bool = False
    """Use all of the top-level seeds if the user has given them."""
    games: Names | None = None
    algorithms: Names | None = None
    """With `games`, its own lists in place of the section's."""
    retrain_on_code_change: bool = False
    """Start new runs after an edit to the trainer, instead of keeping the old ones."""
    settings: dict[str, Any] = Field(default_factory=dict)
    algorithm_settings: dict[str, dict[str, Any]] = Field(default_factory=dict)


class AtariConfig(Section):
    """The `atari` section of the configuration."""

    games: Names
    algorithms: Names
    scales: dict[str, Scale]
    store_dir: UserPath | None = None
    """The stored runs that the default build draws. By default those in the package."""
