"""The sections `explorers.deep_sea` and `deep_explorers.deep_sea` of the configuration."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PositiveInt, field_validator

from particleq.errors import find_name
from particleq.fields import Names
from particleq.schema import Section

Task = Literal["deep_sea", "deep_sea_stochastic"]
DeepSize = Annotated[int, Field(ge=2, le=100)]


class _Dives(Section):
    seeds: PositiveInt
    """How many of the top-level seeds it uses."""
    tasks: Names

    @field_validator("tasks")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(find_name(name, get_args(Task), "task") for name in names))


class TabularDeepSea(_Dives):
    algorithms: list[str] = Field(min_length=1)
    variants: dict[str, dict[str, Annotated[list[Any], Field(min_length=1)]]]
    """Other settings under which an agent also dives, in every combination."""
    sizes: list[Annotated[int, Field(ge=1, le=500)]] = Field(min_length=1)
    max_episodes: int = Field(ge=1, le=10**7)


class DeepSea(_Dives):
    """Each agent in each size, until it has solved it or played `episodes`."""

    sizes: list[DeepSize] = Field(min_length=1)
    own_sizes: dict[str, dict[Task, list[DeepSize]]]
    """By algorithm and task. They replace `sizes`, unless the user gives only those."""
    episodes: PositiveInt
    agents: Names
    settings: dict[str, Any]
    algorithm_settings: dict[str, dict[str, Any]]
