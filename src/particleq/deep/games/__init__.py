"""Atari games and Gymnasium tasks behind one description. Nothing heavy loads until one opens."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import importlib.util
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from particleq.deep.hyperparameters import DeepSettings

if TYPE_CHECKING:
    from particleq.deep.games.atari import Atari
    from particleq.deep.games.tasks import Task

FRAMES_PER_STEP = 4
"""In Atari."""


class Family(NamedTuple):
    """A kind of game."""

    frames_per_step: int
    unit: str
    """What its training is counted in."""
    defaults: Mapping[str, Any]
    """Where it departs from the thesis's protocol."""
    unused: frozenset[str]
    """The settings that mean nothing to it."""


ATARI = Family(
    FRAMES_PER_STEP,
    "frames",
    defaults={},
    unused=frozenset({"environment_kwargs", "flatten_images", "dense_units"}),
)
TASK = Family(
    1,
    "steps",
    defaults={
        "steps": 100_000,
        "epoch_steps": 10_000,
        "warmup_steps": 1_000,
        "eval_steps": 2_000,
        "eval_epsilon": 0.0,
        "clip_rewards": False,
        "huber_threshold": None,
        "filters": (16, 32, 32),
        "dense_units": 256,
        "head_units": 256,
        "heads": 5,
        "precision": "float32",
        "optimizer": "adam",
        "learning_rate": 2e-3,
        "late_rate_share": 0.05,
        "replay_capacity": 100_000,
        "batch_size": 64,
        "update_every": 4,
        "target_every": 400,
        "final_epsilon": 0.02,
        "epsilon_steps": 10_000,
    },
    unused=frozenset({"max_noops", "life_ends_target", "game_start", "after_lost_life", "screen"}),
)


@cache
def atari_games() -> list[str]:
    """The names of ALE's ROMs, without the wait for importing it."""
    package = importlib.util.find_spec("ale_py")
    assert package and package.origin
    return sorted(rom.stem for rom in Path(package.origin).parent.glob("roms/*.bin"))


def is_atari(name: str) -> bool:
    return name in atari_games()


def family_of(name: str) -> Family:
    return ATARI if is_atari(name) else TASK


def open_game(
    name: str, settings: DeepSettings, *, training: bool = False, **options: Any
) -> Atari | Task:
    """Open `name`; `options` go to `gymnasium.make`. Observations are stacks of frames."""
    if is_atari(name):
        from particleq.deep.games.atari import Atari

        return Atari(name, settings, training=training)
    from particleq.deep.games.tasks import open_task

    return open_task(name, settings, **options)
