"""The job that puts one deep run to bsuite's test."""

from typing import Any

import gymnasium
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from particleq.deep import global_rngs
from particleq.deep.learners.learner import build_learner
from particleq.deep.settings import Run
from particleq.environments import MdpEnv
from particleq.errors import UserError
from particleq.experiments.deep_sea import bsuite
from particleq.storage import StrPath, write_table


class _Watched(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds to `bad` whether each episode was."""

    def __init__(self, env: gymnasium.Env[Any, Any], bad: list[bool], **layout: int) -> None:
        super().__init__(env)
        assert isinstance(env.unwrapped, MdpEnv)
        self.sea = env.unwrapped
        self.bad_moves, self.bad, self.is_bad = bsuite.bad_moves(self.sea.mdp, **layout), bad, False

    def step(self, action: int) -> Any:
        self.is_bad |= self.bad_moves[self.sea.state, action]
        result = self.env.step(action)
        if result[2]:
            self.bad.append(self.is_bad)
            self.is_bad = False
        return result


def store_dive(run: Run, agent: str, task: str, path: StrPath, code: str = "") -> None:
    """`code` is the run's fingerprint. It is an argument so that an edit makes the job stale."""
    torch.set_num_threads(1)
    learner, layout = build_learner(run, torch.device("cpu")), run.settings.environment_kwargs
    bad: list[bool] = []
    for env in learner.local_envs:
        env.env.env = _Watched(env.env.env, bad, **layout)  # type: ignore[union-attr]

    def play(until: int) -> NDArray[np.bool_]:
        while len(bad) < until:
            learner.train(learner.step + (until - len(bad)) * layout["size"])
        return np.array(bad[:until])

    budget = run.settings.steps // layout["size"]
    with global_rngs.borrowed():
        global_rngs.reseed(run.seed)
        try:
            episodes = bsuite.episodes_to_solve(task, budget, play)
        except FloatingPointError as error:
            raise UserError(f"{run.label} diverged: {error}. Lower its learning_rate.") from None
    row = agent, task, layout["size"], run.seed, episodes, budget
    write_table(path, pd.DataFrame([row], columns=bsuite.COLUMNS), "dives", {})
