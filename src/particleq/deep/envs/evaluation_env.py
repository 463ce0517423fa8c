"""An environment that plays its share of an evaluation."""

import math
from typing import Any

import gymnasium as gym
from numpy.typing import NDArray

from particleq.deep.envs.training_env import NO_ACTION, Episode, StepResult
from particleq.deep.games import is_atari, open_game
from particleq.deep.hyperparameters import DeepSettings


class EvaluationEnv:
    """Plays episodes for an equal share of `eval_steps`, after which it is no longer ready.

    It plays out the episode in which its share ends, so every episode that begins counts. Dropping
    the unfinished ones, or taking the first to finish, would favor short episodes.
    """

    def __init__(self, env_id: str, settings: DeepSettings) -> None:
        self.env_id, self.settings, self.env = env_id, settings, open_game(env_id, settings)
        assert isinstance(self.env.action_space, gym.spaces.Discrete)
        self.action_count = int(self.env.action_space.n)
        self.step_budget = math.ceil(settings.eval_steps / settings.eval_environments)

    @property
    def observation(self) -> NDArray[Any]:
        return self.env.observation

    def reset(self, seed: int) -> None:
        if not is_atari(self.env_id):  # it may remember an evaluation that a resumed run lacks
            self.env.close()
            self.env = open_game(self.env_id, self.settings)
        self.env.reset(seed=seed)
        self.score, self.length, self.step_count = 0.0, 0, 0
        self.is_ready, self.has_score = True, False

    def step(self, action: int) -> StepResult:
        if action == NO_ACTION:
            return StepResult(self.observation[-1], is_ready=False)
        _, reward, terminated, truncated, _ = self.env.step(action)
        self.score += reward
        self.length += 1
        self.step_count += 1
        episode = None
        if is_done := terminated or truncated:
            episode = Episode(0, self.score, self.length, [])
            self.score, self.length, self.has_score = 0.0, 0, True
            self.env.reset()
        if is_done or (self.settings.eval_drop_unfinished and self.has_score):
            self.is_ready = self.step_count < self.step_budget
        return StepResult(self.observation[-1], reward, False, is_done, self.is_ready, episode)
