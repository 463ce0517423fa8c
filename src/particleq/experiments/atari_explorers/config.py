"""The section `deep_explorers.scales` of the configuration."""

from typing import Any

from pydantic import Field, PositiveInt

from particleq.fields import Names
from particleq.schema import Section


class ExplorerScale(Section):
    """What the Atari experiments lay over the scale of the same name in `atari.scales`."""

    games: Names | None = None
    seeds: PositiveInt = 1
    table: dict[str, Any] = Field(default_factory=dict)
    bonuses: dict[str, Any] = Field(default_factory=dict)
    rooms: dict[str, Any] = Field(default_factory=dict)
