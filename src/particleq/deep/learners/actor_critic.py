"""The advantage actor-critic of Mnih et al. (2016), with its actors in lockstep.

A3C's actors are threads that each apply their own gradient. Here they share one batched
forward pass and one summed gradient (the form known as A2C), so a seed decides a run and
a checkpoint resumes it exactly.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from particleq.deep.device_function import DeviceFunction
from particleq.deep.envs.training_env import NO_ACTION, Episode, TrainingEnv
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.hyperparameters import ActorCriticSettings
from particleq.deep.learners.learner import IdleCallback, Learner
from particleq.deep.learners.models import Model
from particleq.deep.settings import Run


def discounted_returns(
    rewards: NDArray[np.float32], discounts: NDArray[np.float32], last_values: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return the n-step returns of a rollout of shape (time, actors)."""
    returns, future = np.empty_like(rewards), last_values
    for time in reversed(range(len(rewards))):
        returns[time] = future = rewards[time] + discounts[time] * future
    return returns


def actor_critic_loss(
    logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor, settings: ActorCriticSettings
) -> Tensor:
    """Return the policy, value and entropy terms, summed over the steps."""
    log_policy = logits.log_softmax(dim=-1)
    advantages = returns - values
    actor = -log_policy.gather(1, actions[:, None]).squeeze(1) * advantages.detach()
    critic = advantages.square() / 2
    entropy = -(log_policy.exp() * log_policy).sum(dim=-1)
    return (actor + settings.value_weight * critic - settings.entropy_weight * entropy).sum()


class ActorCritic(Learner):
    """The learner of `a3c` and `a3c_plus`. A step is one actor's."""

    def __init__(self, run: Run, device: torch.device, pool: WorkerPool) -> None:
        assert isinstance(run.settings, ActorCriticSettings)
        self.settings = settings = run.settings
        super().__init__(run, device, pool, settings.actors)
        self.model = Model(self.network, self.dtype, settings)
        self.model.longest_gradient = settings.max_gradient_norm

        observation = self.example_observation
        shape = (settings.rollout_steps, settings.actors)
        self.rollout: dict[str, NDArray[Any]] = {
            "observations": np.zeros((*shape, *observation.shape), observation.dtype),
            "actions": np.zeros(shape, np.int64),
            "rewards": np.zeros(shape, np.float32),
            "discounts": np.zeros(shape, np.float32),
        }
        self.step = 0
        self._descend_call = DeviceFunction(self._descend, device)

    def _open_envs(self, run: Run, seeds: list[int], pool: WorkerPool) -> tuple[NDArray[Any], int]:
        self.local_envs = [TrainingEnv(run.game, run.settings) for _ in seeds]
        for env, seed in zip(self.local_envs, seeds, strict=True):
            env.reset(seed)
        return env.observation, env.action_count

    def _wrap_frozen_network(self, network: nn.Module) -> Model:
        return Model(network, self.dtype)

    def train(self, until: int, on_idle: IdleCallback | None = None) -> list[Episode]:
        rollout = self.rollout
        while self.step < until:
            time, actor = divmod(self.step % rollout["actions"].size, len(self.local_envs))
            if actor == 0:
                observations = rollout["observations"][time] = self._prepare_observations()
                rollout["actions"][time] = self.select_eval_actions(observations, self.rng)
            self.step += 1
            env = self.local_envs[actor]
            result = env.step(int(rollout["actions"][time, actor]))
            reward = self.reward_transform(result.reward, result.frame)
            discount = 0.0 if result.is_terminal else self.settings.gamma
            if result.episode:
                self._episodes.append(result.episode._replace(step=self.step))
                if not result.is_terminal:  # truncated: the next observation is another episode's
                    reward += discount * self._values(env.observation[None])[0]
                    discount = 0.0
            rollout["rewards"][time, actor], rollout["discounts"][time, actor] = reward, discount
            if self.step % rollout["actions"].size == 0:
                self.update()
        self.check_loss()
        return self.pop_episodes()

    def _prepare_observations(self) -> NDArray[Any]:
        for env in self.local_envs:
            while not env.is_ready:
                env.step(NO_ACTION)
        return np.stack([env.observation for env in self.local_envs])

    def act_offline(self, scores: Tensor, rng: np.random.Generator) -> NDArray[np.int64]:
        """Sample the policy, as in training: the best logit after Gumbel noise."""
        logits = scores[:, :-1, 0].numpy()
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)

    def _values(self, observations: NDArray[Any]) -> NDArray[np.float32]:
        return self.outputs(observations)[:, -1, 0].numpy()

    def update(self) -> None:
        """Take one gradient step on the finished rollout."""
        observations, actions = self.rollout["observations"], self.rollout["actions"]
        last_values = self._values(self._prepare_observations())
        returns = discounted_returns(
            self.rollout["rewards"], self.rollout["discounts"], last_values
        )
        self._descend_call(self.model.optimizer.next_coefficients(), observations, actions, returns)

    def _descend(
        self, coefficients: Tensor, observations: Tensor, actions: Tensor, returns: Tensor
    ) -> Tensor:
        def loss_of(outputs: Tensor) -> Tensor:
            logits, values = outputs[:, :-1, 0], outputs[:, -1]
            loss = actor_critic_loss(
                logits, values[:, 0], actions.flatten(), returns.flatten(), self.settings
            )
            self._latest = loss.detach(), values.detach()
            return loss

        loss = self.model.descend(observations.flatten(0, 1), loss_of, coefficients)
        return self._loss_sum.add_(loss)

    def state_dict(self) -> dict[str, Any]:
        envs = [env.state_dict() for env in self.local_envs]
        return super().state_dict() | {"envs": envs, "rollout": self.rollout}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for env, env_state in zip(self.local_envs, state["envs"], strict=True):
            env.load_state_dict(env_state)
        self.rollout = state["rollout"]
