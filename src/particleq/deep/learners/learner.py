"""What the runner asks of a learner, and what our two have in common."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from particleq.deep import global_rngs
from particleq.deep.agent import load_part
from particleq.deep.device_function import DeviceFunction
from particleq.deep.devices import pick_dtype
from particleq.deep.envs.training_env import Episode, TrainingEnv
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.learners.frame_buffer import FrameBuffer
from particleq.deep.learners.models import Model
from particleq.deep.learners.network import QNetwork
from particleq.deep.learners.rewards import RewardTransform
from particleq.deep.settings import Run

IdleCallback = Callable[[], bool]
"""Does a little other work without blocking, and returns whether any is left."""


class Learner(ABC):
    """An agent with its training environments. `build_learner` makes one."""

    step: int
    """Training steps so far. It starts below zero if there is a warm-up."""
    model: Model
    local_envs: list[TrainingEnv]
    """The training environments, unless they live in workers."""
    frames: FrameBuffer | None = None
    """The replay's frames, if there are any, which checkpoints store in chunks."""
    eval_transform: Callable[[Tensor], Tensor] | None = None
    """The part of the evaluation policy that runs on the device, between outputs and scores."""

    def __init__(self, run: Run, device: torch.device, pool: WorkerPool, env_count: int) -> None:
        agent, self.device = run.agent, device
        self.rng = np.random.default_rng(run.seed)
        seeds = self.rng.integers(2**63, size=env_count).tolist()
        self.example_observation, self.action_count = self._open_envs(run, seeds, pool)
        shape, first_frame = self.example_observation.shape, self.example_observation[-1]
        bonus = load_part(agent.bonus)(first_frame, run.settings) if agent.bonus else None
        self.reward_transform = RewardTransform(bonus, clip=run.settings.clip_rewards)
        self.network = load_part(agent.network)(shape, self.action_count, run.settings).to(device)
        """All that evaluation depends on; it is what a saved agent holds."""
        precision = run.settings.precision
        if precision == "auto" and not isinstance(self.network, QNetwork):
            precision = "float32"
        self.dtype = pick_dtype(precision, device)
        self._moments, self._settings = load_part(agent.moments), run.settings
        self._episodes: list[Episode] = []
        self._loss_sum = torch.zeros((), device=device)
        self._latest: tuple[Tensor, Tensor] | None = None
        self._measured = 0
        self._forward_call = DeviceFunction(self._forward, device)

    @abstractmethod
    def _open_envs(self, run: Run, seeds: list[int], pool: WorkerPool) -> tuple[NDArray[Any], int]:
        """Start an environment for each seed. Return an observation and the number of actions."""

    @abstractmethod
    def _wrap_frozen_network(self, network: nn.Module) -> Model:
        """Return a model that computes as `model` does, and is only evaluated."""

    @abstractmethod
    def train(self, until: int, on_idle: IdleCallback | None = None) -> list[Episode]:
        """Train up to step `until`. The result does not depend on where the calls end.

        Args:
            until: The value of `step` afterwards.
            on_idle: Called while the learner waits for its workers or its GPU.

        Returns:
            The episodes that ended.

        Raises:
            FloatingPointError: If a loss was not finite.
            WorkerError: If a worker has died. The learner's state can still be saved.
        """

    @abstractmethod
    def act_offline(self, scores: Tensor, rng: np.random.Generator) -> NDArray[np.int64]:
        """Return evaluation actions, from outputs that have been through `eval_transform`."""

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def count_weight_bytes(self) -> int:
        """Return the size of the network's state."""
        return sum(tensor.nbytes for tensor in self.network.state_dict().values())

    def create_frozen_model(self) -> Model:
        """Return a copy of `model` that is only evaluated."""
        return self._wrap_frozen_network(copy.deepcopy(self.network).requires_grad_(False))

    def _forward(self, observations: Tensor) -> Tensor:
        return self.model(observations)

    def outputs(self, observations: NDArray[Any]) -> Tensor:
        """The network's outputs on the host, of shape (batch, actions, heads or atoms)."""
        return self._forward_call(observations).cpu()

    def select_eval_actions(
        self, observations: NDArray[Any], rng: np.random.Generator
    ) -> NDArray[np.int64]:
        """Return the evaluation policy's action for each observation, by the present weights."""
        outputs, transform = self.outputs(observations), self.eval_transform
        return self.act_offline(transform(outputs) if transform else outputs, rng)

    def pop_episodes(self) -> list[Episode]:
        """Return the episodes that have ended and have not been returned yet."""
        episodes, self._episodes = self._episodes, []
        return episodes

    def check_loss(self) -> None:
        """Wait for the device, and raise `FloatingPointError` if any loss was not finite."""
        if not self._loss_sum.isfinite():
            raise FloatingPointError("the loss is not finite")

    def measure(self) -> dict[str, float]:
        """Metrics of the latest update; none if there has been none since the last call."""
        if self._latest is None or self._measured == self.model.optimizer.updates:
            return {}
        self._measured = self.model.optimizer.updates
        loss, values = self._latest
        means, deviations = self._moments(values, self._settings)
        return {
            "loss": float(loss),
            "mean_q": float(means.mean()),
            "largest_q": float(means.abs().max()),
            "spread": float(deviations.mean()),
            "gradient_norm": self.model.gradient_norm(),
        }

    def state_dict(self) -> dict[str, Any]:
        """Nested dicts and lists of tensors, arrays and plain values, but not `frames`."""
        trained = self.model.optimizer.parameters
        return {
            "step": self.step,
            "rng": self.rng.bit_generator.state,
            "rewards": self.reward_transform.state_dict(),
            "optimizer": self.model.optimizer.state_dict(),
            "untrained": {k: v for k, v in self.network.state_dict().items() if k not in trained},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.rng.bit_generator.state = state["rng"]
        self.reward_transform.load_state_dict(state["rewards"])
        self.network.load_state_dict(state["untrained"], strict=False)
        self.model.optimizer.load_state_dict(state["optimizer"])


def build_learner(run: Run, device: torch.device, pool: WorkerPool | None = None) -> Learner:
    """Build the algorithm's learner, with weights that depend on the run's seed alone.

    Args:
        run: Names the algorithm, the environment and the settings.
        device: Of the network and the replay's frames.
        pool: The workers of a Q-learner's environments. By default they live in this process.
    """
    with global_rngs.borrowed():
        global_rngs.reseed(run.seed)
        torch.default_generator.manual_seed(run.seed)
        learner: Learner = load_part(run.agent.learner)(run, device, pool or WorkerPool())
    return learner
