"""Fingerprints of the code behind a run: ours, the agent's, and the task's."""

from dataclasses import fields
from functools import cache

from particleq.deep.agent import DeepAgent
from particleq.deep.games import is_atari
from particleq.fingerprint import Source, fingerprint, inert


@cache
def _ours(name: str) -> str:
    return fingerprint(Source(f"{__package__}.{name}"))


def _parts(agent: DeepAgent) -> list[object]:
    data = {"name", "settings", "atari_defaults"}
    return [getattr(agent, part.name) for part in fields(agent) if part.name not in data]


@inert
def of_agent(agent: DeepAgent) -> str:
    """The parts that a user has written."""
    return fingerprint(_parts(agent))


@inert
def of_task(game: str) -> str | None:
    """None for an Atari game, or a task that is not registered."""
    if is_atari(game):
        return None
    import gymnasium

    from particleq.deep.games.tasks import register

    spec = gymnasium.registry.get(register(game))
    return fingerprint(spec) if spec else None


@inert
def of_run(game: str, agent: DeepAgent) -> str:
    """All the code that a run executes. Only a user's agent makes this import torch."""
    ours = [_ours(part) for part in ("run:train", *_parts(agent)) if isinstance(part, str)]
    return fingerprint(ours, of_agent(agent), of_task(game))
