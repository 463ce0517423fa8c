"""CartPoles that the test steers through files in the working folder."""

import time
from pathlib import Path

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv


class Slow(CartPoleEnv):
    """Outlasts a job's time limit on any machine, without using its processor."""

    def step(self, action):
        if Path("slow").exists():
            time.sleep(0.02)
        return super().step(action)


class Broken(CartPoleEnv):
    def step(self, action):
        if Path("broken").exists():
            raise RuntimeError("The pole has snapped.")
        return super().step(action)


for task in (Slow, Broken):
    gym.register(f"{task.__name__}-v0", task, max_episode_steps=200)
