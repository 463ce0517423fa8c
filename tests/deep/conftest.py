"""A tiny task that needs bootstrapping, and settings that make runs take a second."""

import gymnasium as gym
import pytest
import torch

from particleq.deep.settings import Run, usable


class Lock(gym.Env):
    """Pays `prize` for the right three of three actions in a row; a wrong one ends the episode."""

    CODE = (2, 0, 1)
    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, prize=1.0):
        self.prize = float(prize)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action):
        right = action == self.CODE[self.position]
        self.position += int(right)
        opened = self.position == len(self.CODE)
        return self.position, self.prize if opened else 0.0, opened or not right, False, {}


gym.register("Lock-v0", Lock, disable_env_checker=True)

SMALL = {
    "steps": 200,
    "warmup_steps": 100,
    "epoch_steps": 100,
    "eval_steps": 20,
    "eval_environments": 2,
    "max_game_steps": 60,
    "filters": (4, 8, 8),
    "dense_units": 32,
    "heads": 4,
    "head_units": 16,
    "replay_capacity": 150,
    "batch_size": 8,
    "target_every": 30,
    "epsilon_steps": 100,
    "update_every": 4,
    "clip_rewards": True,
    "huber_threshold": 1,
    "late_rate_share": 1,
    "eval_epsilon": 0.005,
    "final_epsilon": 0.1,
    "optimizer": "rmsprop",
    "learning_rate": 2.5e-4,
}


@pytest.fixture(scope="session")
def small_run():
    def make(game="Lock-v0", algorithm="p_dqn_w_w", seed=0, protocol="text", **settings):
        return Run.of(game, algorithm, seed, protocol, **usable(game, algorithm, SMALL | settings))

    return make


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)
