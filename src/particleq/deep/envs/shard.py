"""The environments of a `VectorEnv` that share a process."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from particleq.deep.envs.training_env import Episode
from particleq.deep.hyperparameters import DeepSettings

REWARD, IS_TERMINAL, IS_FIRST, IS_READY = range(4)
"""The columns of `signals`, in the order of `StepResult`."""

State = dict[str, Any]


class ShardStep(NamedTuple):
    """A row for each environment. `episodes` are by its index in the `VectorEnv`."""

    frames: NDArray[Any]
    signals: NDArray[np.float64]
    episodes: dict[int, Episode]
    states: list[State]


class ShardStatus(NamedTuple):
    observations: NDArray[Any]
    is_ready: list[bool]
    action_count: int
    states: list[State]


class EnvShard:
    """Steps the environments with the given `indices`, one after the other.

    Args:
        env_class: `TrainingEnv` or `EvaluationEnv`.
        spec: How `env_id` is registered in the trainer's process, if this is another.
    """

    def __init__(
        self,
        env_class: type,
        env_id: str,
        settings: DeepSettings,
        spec: EnvSpec | None,
        indices: range,
    ) -> None:
        if spec:
            gym.registry[spec.id] = spec
        self.indices, self.envs = indices, [env_class(env_id, settings) for _ in indices]

    def reset(self, seeds: list[int], with_states: bool) -> ShardStatus:
        for env, seed in zip(self.envs, seeds, strict=True):
            env.reset(seed)
        return self._get_status(with_states)

    def load_states(self, states: list[State], with_states: bool) -> ShardStatus:
        for env, state in zip(self.envs, states, strict=True):
            env.load_state_dict(state)
        return self._get_status(with_states)

    def step(self, actions: list[int], with_states: bool) -> ShardStep:
        frames, signals, episodes = [], np.empty((len(actions), 4)), {}
        for row, action in enumerate(actions):
            frame, *signals[row], episode = self.envs[row].step(action)
            frames.append(frame)
            if episode:
                episodes[self.indices[row]] = episode
        return ShardStep(np.array(frames), signals, episodes, self._get_states(with_states))

    def _get_status(self, with_states: bool) -> ShardStatus:
        return ShardStatus(
            np.array([env.observation for env in self.envs]),
            [env.is_ready for env in self.envs],
            self.envs[0].action_count,
            self._get_states(with_states),
        )

    def _get_states(self, with_states: bool) -> list[State]:
        return [env.state_dict() for env in self.envs] if with_states else []
