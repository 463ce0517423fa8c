"""DQN with random network distillation (Burda et al., 2019), as a deep agent in one file.

A predictor learns to copy a fixed random network. It errs on frames unlike those that it has
seen, and that error is paid as a bonus. Unlike the paper's, this agent has one value for both
rewards, and does not whiten its frames.
"""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from particleq.deep.agent import DeepAgent
from particleq.deep.hyperparameters import EpsilonGreedy


class DistillationSettings(EpsilonGreedy):
    bonus_scale: NonNegativeFloat = 0.1
    predictor_rate: PositiveFloat = 1e-3
    predictor_batch: PositiveInt = 32
    """The predictor learns from this many new frames at a time."""


def small_network(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 32))


class Distillation:
    def __init__(self, example, settings: DistillationSettings):
        self.settings = settings
        self.networks = nn.ModuleList(small_network(example.size) for _ in range(2))
        self.fixed, self.predictor = self.networks
        self.optimizer = torch.optim.Adam(self.predictor.parameters(), settings.predictor_rate)
        self.waiting, self.seen, self.mean_error = [], 0, 0.0

    def error(self, frames: torch.Tensor) -> torch.Tensor:
        return (self.predictor(frames) - self.fixed(frames).detach()).square().mean()

    def observe(self, frame) -> float:
        """Learn from a new frame, and return its bonus."""
        flat = torch.tensor(frame).flatten() / (255.0 if frame.ndim > 1 else 1.0)
        with torch.no_grad():
            error = self.error(flat).item()
        self.waiting.append(flat)
        if len(self.waiting) == self.settings.predictor_batch:
            self.optimizer.zero_grad()
            self.error(torch.stack(self.waiting)).backward()
            self.optimizer.step()
            self.waiting = []
        self.seen += 1
        self.mean_error += (error - self.mean_error) / self.seen
        return self.settings.bonus_scale * error / self.mean_error

    def state_dict(self) -> dict:
        return {
            "networks": self.networks.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "so_far": [self.waiting, self.seen, self.mean_error],
        }

    def load_state_dict(self, state: dict) -> None:
        self.networks.load_state_dict(state["networks"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.waiting, self.seen, self.mean_error = state["so_far"]


DQN_RND = DeepAgent("dqn_rnd", DistillationSettings, bonus=Distillation)
