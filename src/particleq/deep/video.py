"""Pictures from the emulator: one frame of a game, or a saved agent's whole game."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
from numpy.typing import NDArray

from particleq.deep.games import open_game
from particleq.deep.games.atari import Atari
from particleq.deep.hyperparameters import DeepSettings
from particleq.errors import UserError
from particleq.fields import user_path
from particleq.storage import StrPath, atomic

if TYPE_CHECKING:  # screenshots do without torch
    from particleq.deep.saved_agent import SavedAgent

_LEAST_SIDE = 200


def screenshot(game: str, steps: int) -> NDArray[np.uint8]:
    """The colour screen after `steps` steps of seeded random play."""
    env = Atari(game, DeepSettings())
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(len(env.actions), size=steps):
        env.step(action)
    return env.render()


def _picture(game: gym.Env[Any, Any]) -> NDArray[Any]:
    """The game's rendering as bytes, enlarged if it is a few pixels wide."""
    try:
        picture = np.asarray(game.render())
    except gym.error.DependencyNotInstalled as error:
        raise UserError(f"The game cannot be drawn: {error}") from None
    if picture.dtype.kind == "f":
        picture = picture * 255
    times = max(_LEAST_SIDE // min(picture.shape[:2]), 1)
    return picture.astype(np.uint8).repeat(times, axis=0).repeat(times, axis=1)


def record(agent: SavedAgent, video: StrPath, *, seed: int = 0) -> float:
    """Film one evaluation game of a saved agent as MP4, and return its score."""
    if Path(video).suffix != ".mp4":
        raise UserError(f"The video's name must end in .mp4, which {video} does not.")
    run, learner, video = agent.run, agent.learner, user_path(video)
    game = open_game(run.game, run.settings, render_mode="rgb_array")
    if "rgb_array" not in game.metadata.get("render_modes", []):
        raise UserError(f"{run.game} draws no pictures.")
    assert isinstance(game.action_space, gym.spaces.Discrete)
    rng = np.random.default_rng(seed)
    options: dict[str, Any] = {"fps": game.metadata.get("render_fps", 15), "macro_block_size": 2}
    with atomic(video) as scratch, tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "game.mp4")  # imageio goes by the suffix, which `scratch` lacks
        with imageio.get_writer(draft, **options) as writer:

            def film() -> None:
                writer.append_data(_picture(game))

            if isinstance(game, Atari):
                game.on_frame = film
            observation, _ = game.reset(seed=seed)
            score, over, cut_off = 0.0, False, False
            while not (over or cut_off):
                action = learner.select_eval_actions(observation[None], rng)[0]
                if rng.random() < run.settings.eval_epsilon:
                    action = rng.integers(game.action_space.n)
                observation, reward, over, cut_off, _ = game.step(action)
                score += reward
                if not isinstance(game, Atari):
                    film()
        shutil.move(draft, scratch)
    return score
