"""Gymnasium's toy tasks, with their own time limits."""

from particleq.domains.custom import gymnasium_domain
from particleq.domains.domain import Domain


def _toy(name: str, env_id: str, time_limit: int | None) -> Domain:
    """The limit is given here, so that Gymnasium loads only once the model is needed."""
    return Domain(
        name, name, lambda _: gymnasium_domain(name, env_id, {}).build(None), time_limit=time_limit
    )


DOMAINS = [
    _toy("toys.lake", "FrozenLake8x8-v1", 200),
    _toy("toys.cliff", "CliffWalkingSlippery-v1", None),
    _toy("toys.taxi", "Taxi-v4", 200),
]
