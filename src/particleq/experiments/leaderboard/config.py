"""The leaderboard's keys in the section `explorers` of the configuration."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt

from particleq.fields import Names, Seeds
from particleq.schema import Section


class Tuning(Section):
    seeds: Seeds
    domains: Names
    grids: dict[str, dict[str, Annotated[list[Any], Field(min_length=1)]]]
    """For each agent, the values to try of each setting, in every combination."""


class Unseen(Section):
    """The second leaderboard, of domains in which nothing was tuned."""

    seeds: PositiveInt
    """How many of the top-level seeds it uses."""
    domains: Names | None
    """null for no such leaderboard."""
    ablated: str | None
    ablation: dict[str, dict[str, Any]]
    """For each agent, settings to switch one at a time in these domains. That of `ablated` runs."""


class LeaderboardConfig(Section):
    protocol: str
    algorithms: list[str]
    """These join the top-level `algorithms` on the leaderboard."""
    baseline: str | None
    """The agent that all others are tested against; null for `pql_v_m`, or else the first."""
    tuning: Tuning
    unseen: Unseen
