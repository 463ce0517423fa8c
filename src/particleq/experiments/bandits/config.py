"""The section `explorers.bandits` of the configuration."""

from typing import Annotated

from pydantic import Field

from particleq.schema import Probability, Section


class Bandits(Section):
    means: list[Annotated[float, Field(gt=0, lt=1)]] = Field(min_length=2)
    """The chance that each arm pays 1."""
    steps: int = Field(ge=2, le=10**9)
    runs: int = Field(ge=1, le=10**6)
    epsilon: Probability
