"""What the families share."""

from collections.abc import Callable, Iterable
from typing import Any

from particleq.domains.domain import Domain
from particleq.domains.mdp import FiniteMDP, Outcome


def member(name: str, model: Callable[..., FiniteMDP], **arguments: Any) -> Domain:
    """`name` is FAMILY.MEMBER. No user's domain has a dot, so these take no name from them."""
    return Domain(name, name, lambda _: model(**arguments))


def noisy(outcomes: Iterable[Outcome], noise: float) -> list[Outcome]:
    """Each reward is `noise` more or less, at even odds."""
    return [
        (chance / 2, following, reward + change)
        for chance, following, reward in outcomes
        for change in (-noise, noise)
    ]
