"""A named family of MDPs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from particleq.domains.mdp import FiniteMDP
from particleq.schema import Section


@dataclass(frozen=True)
class Domain:
    name: str
    title: str
    build: Callable[[Any], FiniteMDP]
    """Makes the MDP from an instance of `options`."""
    options: type[Section] = Section
    """The settings that change the dynamics."""
    actions: tuple[str, ...] = ()
    picture: Callable[[Any], list[str]] | None = None
    """The rows of a grid that shows a state, given its label. Others are drawn as graphs."""
    time_limit: int | None = None
    """The episode length, unless the config gives one."""


def fixed_domain(name: str, mdp: FiniteMDP, **more: Any) -> Domain:
    return Domain(name, name, lambda _: mdp, **more)


@lru_cache(maxsize=64)
def model(domain: Domain, options: Section) -> FiniteMDP:
    return domain.build(options)
