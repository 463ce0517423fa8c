"""Environments that step together, in this process or spread over a pool of workers."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from particleq.compile_cache import kept
from particleq.deep.envs.shard import IS_FIRST, IS_READY, IS_TERMINAL, REWARD, EnvShard, State
from particleq.deep.envs.training_env import NO_ACTION, Episode, TrainingEnv
from particleq.deep.envs.worker_pool import LocalObject, WorkerPool
from particleq.deep.games.tasks import get_portable_spec
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.settings import Run

STATE_PERIOD = 100
"""Rounds between copies of the training environments' states."""

Indices = NDArray[np.int64]


class Transitions(NamedTuple):
    """One row for each environment that took an action in a round."""

    env_indices: Indices
    frames: NDArray[Any]
    """The newest frame of the observation in which the action was taken."""
    actions: Indices
    rewards: NDArray[np.float64]
    is_terminal: NDArray[np.bool_]
    next_frames: NDArray[Any]
    """The newest frame of all environments, by their index."""
    episodes: dict[int, Episode]
    """Those that ended, by the index of their environment."""


@kept(nogil=True)
def _push_frames(
    stacks: NDArray[Any], frames: NDArray[Any], actions: Indices, signals: NDArray[np.float64]
) -> tuple[Any, ...]:
    """Update `stacks`, of shape (envs, history, size). Return `is_ready`, then the transitions."""
    stepped = np.flatnonzero(actions != NO_ACTION)
    _, history, size = stacks.shape
    previous = np.empty((len(stepped), size), stacks.dtype)
    for row, index in enumerate(stepped):
        for i in range(size):
            previous[row, i] = stacks[index, history - 1, i]
    for env in range(len(stacks)):
        is_first = signals[env, IS_FIRST] != 0
        for depth in range(history if is_first or actions[env] != NO_ACTION else 0):
            source = frames[env] if is_first or depth == history - 1 else stacks[env, depth + 1]
            destination = stacks[env, depth]
            for i in range(size):
                destination[i] = source[i]
    rewards, is_terminal = signals[:, REWARD][stepped], signals[:, IS_TERMINAL][stepped] != 0
    return signals[:, IS_READY] != 0, stepped, previous, actions[stepped], rewards, is_terminal


class VectorEnv:
    """Each `send_*` starts work in the workers, and the matching `receive_*` waits for it.

    No result depends on the number of workers. The state of training environments is an earlier
    copy and the actions since, so it can be saved without the workers, even after one has died.

    Args:
        env_class: `TrainingEnv` or `EvaluationEnv`.
        run: Names the environment and its settings.
        size: The number of environments.
        pool: Where they live.
        min_shard_size: Fewer environments than this are not worth a message to another worker.

    Attributes:
        observations: The current stack of each environment, which the next round overwrites.
        is_ready: Whether each takes an action in the next round, or else `NO_ACTION`.
        is_pending: Whether actions have been sent whose results have not been received.
    """

    observations: NDArray[Any]
    is_ready: NDArray[np.bool_]
    action_count: int

    def __init__(
        self, env_class: type, run: Run, size: int, pool: WorkerPool, min_shard_size: int = 1
    ) -> None:
        self.size, self.pool, self.is_pending = size, pool, False
        self._saves_state = env_class is TrainingEnv
        # A user's class of settings would make each worker import their agent, and torch.
        values = {name: getattr(run.settings, name) for name in DeepSettings.model_fields}
        spec = get_portable_spec(run.game) if pool.size else None
        create = partial(
            EnvShard, env_class, run.game, DeepSettings.model_construct(**values), spec
        )
        parts = np.array_split(np.arange(size), max(min(pool.size, size // min_shard_size), 1))
        self._ranges = [range(part[0], part[-1] + 1) for part in parts]
        self._shards = [pool.create_object(partial(create, r), len(r)) for r in self._ranges]
        self._states: list[State] = []
        self._action_log: list[Indices] = []

    @property
    def local_envs(self) -> list[Any]:
        """The environments that live in this process."""
        local = (shard for shard in self._shards if isinstance(shard, LocalObject))
        return [env for shard in local for env in shard.instance.envs]

    def has_results(self) -> bool:
        """Whether `WorkerPool.poll` has received all that the next `receive_*` needs."""
        return all(shard.has_result for shard in self._shards)

    def _submit(self, method: str, values: list[Any], with_states: bool) -> None:
        for shard, indices in zip(self._shards, self._ranges, strict=True):
            shard.submit(method, values[indices.start : indices.stop], with_states)

    def send_seeds(self, seeds: list[int]) -> None:
        """Start an episode in every environment."""
        self._submit("reset", seeds, self._saves_state)

    def receive_observations(self) -> None:
        statuses = [shard.get_result() for shard in self._shards]
        self.observations = np.concatenate([status.observations for status in statuses])
        self.is_ready = np.concatenate([status.is_ready for status in statuses])
        self.action_count = statuses[0].action_count
        self._stacks = self.observations.reshape(*self.observations.shape[:2], -1)
        self._states = [state for status in statuses for state in status.states]
        self._action_log, self.is_pending = [], False

    def send_actions(self, actions: Indices) -> None:
        """Start a round. `actions` has `NO_ACTION` for each environment that is not ready."""
        if not self._saves_state:
            self._action_log.clear()
        self._action_log.append(actions)
        self._submit("step", actions.tolist(), len(self._action_log) >= STATE_PERIOD)
        self.is_pending = True

    def receive_transitions(self) -> Transitions:
        """Finish the round, and update `observations` and `is_ready`."""
        frames, signals, episodes, states = self._shards[0].get_result()
        if len(self._shards) > 1:
            steps = [shard.get_result() for shard in self._shards[1:]]
            frames = np.concatenate([frames, *(step.frames for step in steps)])
            signals = np.concatenate([signals, *(step.signals for step in steps)])
            for step in steps:
                episodes, states = episodes | step.episodes, states + step.states
        self.is_ready, indices, previous, actions, rewards, is_terminal = _push_frames(
            self._stacks, frames.reshape(self.size, -1), self._action_log[-1], signals
        )
        if states:
            self._states, self._action_log = states, []
        self.is_pending = False
        previous = previous.reshape(len(indices), *frames.shape[1:])
        return Transitions(indices, previous, actions, rewards, is_terminal, frames, episodes)

    def state_dict(self) -> State:
        actions = np.array(self._action_log, np.int64).reshape(-1, self.size)
        return {"envs": self._states, "actions": actions, "is_pending": self.is_pending}

    def load_state_dict(self, state: State) -> None:
        self._submit("load_states", state["envs"], False)
        self.receive_observations()
        self._states = state["envs"]
        for index, actions in enumerate(state["actions"], 1):
            self.send_actions(actions)
            if index < len(state["actions"]) or not state["is_pending"]:
                self.receive_transitions()
