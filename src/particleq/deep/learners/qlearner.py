"""Deep Q-learning from a replay: the one loop of acting, storing and learning."""

import logging
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from particleq.deep import policies
from particleq.deep.agent import load_part
from particleq.deep.device_function import DeviceFunction, DeviceFuture
from particleq.deep.envs.training_env import NO_ACTION, Episode, TrainingEnv
from particleq.deep.envs.vector_env import VectorEnv
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.hyperparameters import Ensemble, EpsilonGreedy, QSettings
from particleq.deep.learners.backends import create_model
from particleq.deep.learners.frame_buffer import FrameBuffer
from particleq.deep.learners.learner import IdleCallback, Learner
from particleq.deep.learners.models import Model
from particleq.deep.learners.q_update import QUpdate, get_block_size
from particleq.deep.learners.replay import ReplayBuffer
from particleq.deep.learners.validation import check_output_shapes
from particleq.deep.registry import ALGORITHMS
from particleq.deep.settings import Run
from particleq.errors import UserError

LOSS_CHECK_STEPS = 100
"""Of each environment. A check waits for the GPU, which then idles."""

logger = logging.getLogger(__name__)


class QLearner(Learner):
    """The trainer of every value-based agent.

    With one environment a step is: act, learn, emulate, store. Several environments form two groups
    that take turns, and learning lags one turn behind acting. So one group is emulated while the
    other's actions are chosen, and a GPU always has updates in its queue. The order of events
    depends on no timing.
    """

    acted_step: int
    """Counts the actions sent. `step` counts the steps whose updates have been made."""
    stored_step: int
    """Counts the transitions received."""
    learnable_step: int
    """How far `step` may advance before the next group acts."""
    frames: FrameBuffer
    replay_class: type[ReplayBuffer] = ReplayBuffer
    update_class: type[QUpdate] = QUpdate

    def __init__(self, run: Run, device: torch.device, pool: WorkerPool) -> None:
        if not isinstance(settings := run.settings, QSettings):
            raise UserError(f"The settings of {run.algorithm} must derive from QSettings.")
        self.settings, self.is_pipelined = settings, settings.num_envs > 1
        least = (settings.return_steps + 1) * settings.num_envs
        if self.is_pipelined and settings.warmup_steps < least:
            logger.warning(
                "warmup_steps=%s is below the %s that num_envs=%s needs to store a transition, "
                "so the first updates are skipped.",
                *(settings.warmup_steps, least, settings.num_envs),
            )
        super().__init__(run, device, pool, settings.num_envs)
        self.policy: policies.Policy = load_part(run.agent.policy)
        self.offline_policy: policies.Policy = load_part(run.agent.offline_policy)
        if self.offline_policy in policies.DETERMINISTIC:
            context = policies.Context(settings, np.random.default_rng(0))
            self.eval_transform = partial(policies.apply_policy, self.offline_policy, context)
        self.annealing = None
        if isinstance(settings, EpsilonGreedy) and getattr(settings, "epsilon_greedy", True):
            self.annealing = settings
        self.head_count, self.mask_probability = 1, 1.0
        if isinstance(settings, Ensemble):
            self.head_count, self.mask_probability = settings.heads, settings.mask_probability

        self.replay = self.replay_class(self.example_observation, self.head_count, settings, device)
        self.frames, self.target_model = self.replay.frames, self.create_frozen_model()
        example = torch.from_numpy(self.example_observation)
        self.model = create_model(self.network, self.dtype, example, settings, trained=True)
        self.block_size = get_block_size(settings)
        self.q_update = self.update_class(run, self.model, self.target_model, self.frames)
        self._update_call = DeviceFunction(self._apply_updates, device)

        self.step = self.learnable_step = -settings.warmup_steps
        self.acted_step = self.stored_step = self.step
        self.heads = self.rng.integers(self.head_count, size=settings.num_envs)
        # Where a call of `train` ends decides whether updates come before an action or after it.
        self.sampling_rng = (
            np.random.default_rng([run.seed, 0, 1]) if self.is_pipelined else self.rng
        )
        if run.agent.name not in ALGORITHMS and device.type != "meta":
            outputs = self.outputs(np.stack([self.example_observation] * 7))
            check_output_shapes(run, outputs, (7, self.action_count))

    def _open_envs(self, run: Run, seeds: list[int], pool: WorkerPool) -> tuple[NDArray[Any], int]:
        parts = np.array_split(np.array(seeds), 1 + self.is_pipelined)
        self.groups = [VectorEnv(TrainingEnv, run, len(part), pool) for part in parts]
        self.next_group = 0
        for envs, part in zip(self.groups, parts, strict=True):
            envs.send_seeds(part.tolist())
        for envs in self.groups:
            envs.receive_observations()
        self.local_envs = [env for envs in self.groups for env in envs.local_envs]
        return envs.observations[0].copy(), envs.action_count

    def _wrap_frozen_network(self, network: nn.Module) -> Model:
        example = torch.from_numpy(self.example_observation)
        return create_model(network, self.dtype, example, self.settings, trained=False)

    def train(self, until: int, on_idle: IdleCallback | None = None) -> list[Episode]:
        first_step = self.step
        while self._learn(until):
            self._store_transitions(on_idle)
            if self.step >= until:
                break
            self._act(until, on_idle)
        period = LOSS_CHECK_STEPS * self.settings.num_envs
        if not self.is_pipelined or self.step // period > first_step // period:
            self.check_loss()
        return self.pop_episodes()

    def _get_next_group(self) -> tuple[VectorEnv, int]:
        """Return the group that acts next, and the index of its first environment."""
        return self.groups[self.next_group], self.next_group * self.groups[0].size

    def _act(self, until: int, on_idle: IdleCallback | None) -> None:
        """Send the next group its actions."""
        envs, offset = self._get_next_group()
        ready = envs.is_ready.nonzero()[0]
        actions = np.array([NO_ACTION] * envs.size)
        greedy = self._explore(actions, ready)
        outputs = self._forward_call.submit(envs.observations, greedy) if len(greedy) else None
        if self.is_pipelined:
            self.learnable_step = self.acted_step
            self._learn(until)
        if outputs:
            actions[greedy] = self._select_actions(outputs, self.heads[offset + greedy], on_idle)
        envs.send_actions(actions)
        self.next_group = (self.next_group + 1) % len(self.groups)
        self.acted_step += len(ready)
        if not self.is_pipelined:
            self.learnable_step = self.acted_step

    def _explore(self, actions: NDArray[np.int64], ready: NDArray[np.int64]) -> NDArray[np.int64]:
        """Give some of the `ready` environments uniformly random `actions`. Return the others."""
        step, is_uniform = self.acted_step, self.settings.warmup_policy == "random"
        epsilon = policies.annealed_epsilon(step, self.annealing) if self.annealing else 0
        warmup_count = min(max(-step, 0), len(ready)) * is_uniform
        draws = [-1.0] * warmup_count + self.rng.random(len(ready) - warmup_count).tolist()
        if not (rows := [row for row, draw in enumerate(draws) if draw < epsilon]):
            return ready
        for row in rows:
            actions[ready[row]] = self.rng.integers(self.action_count)
        return ready[actions[ready] == NO_ACTION]

    def _select_actions(
        self, outputs: DeviceFuture, heads: NDArray[np.int64], on_idle: IdleCallback | None
    ) -> NDArray[np.int64]:
        while on_idle and not outputs.is_ready() and on_idle():
            pass
        scores = policies.score_actions(
            self.policy, outputs.get_result(), self.settings, self.rng, heads
        )
        return policies.choose(scores, self.rng)

    def _store_transitions(self, on_idle: IdleCallback | None) -> None:
        """Wait for the results of the next group's last actions, and add them to the replay."""
        envs, offset = self._get_next_group()
        if not envs.is_pending:
            return
        while on_idle and not envs.has_results() and on_idle():
            envs.pool.poll()
        indices, frames, actions, rewards, is_terminal, next_frames, episodes = (
            envs.receive_transitions()
        )
        env_indices = indices.tolist()
        for row, reward in enumerate(rewards.tolist()):
            rewards[row] = self.reward_transform(reward, next_frames[env_indices[row]])
        masks = self.rng.random((len(indices), self.head_count)) < self.mask_probability
        self.replay.add(offset + indices, frames, actions, rewards, is_terminal, masks)
        for row, index in enumerate(env_indices):
            if episode := episodes.get(index):
                self.replay.finish_episode(offset + index, next_frames[index])
                self._episodes.append(episode._replace(step=self.stored_step + row + 1))
            if episode or is_terminal[row]:
                self.heads[offset + index] = self.rng.integers(self.head_count)
        self.stored_step += len(indices)

    def _learn(self, until: int) -> bool:
        """Advance `step` towards `learnable_step`. Return whether it got there within `until`."""
        block_steps = self.block_size * self.settings.update_every
        target_steps, limit = self.settings.target_every, min(self.learnable_step, until)
        while (step := self.step) < limit:
            step += min(block_steps - step % block_steps, target_steps - step % target_steps)
            self.step = step = min(step, limit)
            if step > 0 and step % block_steps == 0 and self.replay.is_ready:
                self.update()
            if step > 0 and step % target_steps == 0:
                self.target_model.network.load_state_dict(self.network.state_dict())
        return self.step == self.learnable_step

    def update(self) -> None:
        """Take `block_size` gradient steps, each on a minibatch from the replay."""
        optimizer = self.model.optimizer
        coefficients = np.array([optimizer.next_coefficients() for _ in range(self.block_size)])
        self._update_call(coefficients, *self.replay.sample(self.sampling_rng, self.block_size))

    def _apply_updates(self, *tensors: Tensor) -> Tensor:
        loss_sum, self._latest = self.q_update(*tensors)
        return self._loss_sum.add_(loss_sum)

    def act_offline(self, scores: Tensor, rng: np.random.Generator) -> NDArray[np.int64]:
        if not self.eval_transform:
            scores = self.offline_policy(scores, policies.Context(self.settings, rng))
        return policies.choose(scores, rng)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "groups": [envs.state_dict() for envs in self.groups],
            "next_group": self.next_group,
            "learnable_step": self.learnable_step,
            "acted_step": self.acted_step,
            "stored_step": self.stored_step,
            "sampling_rng": self.sampling_rng.bit_generator.state,
            "heads": self.heads,
            "replay": self.replay.state_dict(),
            "target_network": self.target_model.network.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for envs, group_state in zip(self.groups, state["groups"], strict=True):
            envs.load_state_dict(group_state)
        self.next_group = state["next_group"]
        self.learnable_step, self.acted_step = state["learnable_step"], state["acted_step"]
        self.stored_step, self.heads = state["stored_step"], np.array(state["heads"])
        self.sampling_rng.bit_generator.state = state["sampling_rng"]
        self.replay.load_state_dict(state["replay"])
        self.target_model.network.load_state_dict(state["target_network"])
