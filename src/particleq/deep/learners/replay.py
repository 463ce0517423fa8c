"""The replay buffer: each frame once, on the device, and its bookkeeping on the host.

A slot holds the newest frame of an observation, the action taken there and its outcome. The steps
of all environments share one ring, in the order of their arrival. Each slot is linked to its
neighbors in the same environment, along which observations are stacked and returns are summed.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from particleq.compile_cache import kept
from particleq.deep.hyperparameters import QSettings
from particleq.deep.learners.frame_buffer import FrameBuffer

Slots = NDArray[np.int64]
Floats = NDArray[np.float32]

NON_TERMINAL, TERMINAL, LAST_FRAME = range(3)
"""A slot's kind. `LAST_FRAME` closes a truncated episode, and has no action."""


class Columns(NamedTuple):
    """A row for each slot. A gap counts slots to a neighbor, and is 0 where there is none."""

    actions: NDArray[np.int32]
    rewards: Floats
    kinds: NDArray[np.uint8]
    masks: NDArray[np.bool_]
    episode_returns: Floats
    """The discounted return up to the next slot that is not `NON_TERMINAL`; NaN until then."""
    previous_gaps: NDArray[np.int32]
    """Within an episode."""
    next_gaps: NDArray[np.int32]
    """Across episodes too."""


class Batch(NamedTuple):
    """Sampled transitions. `slots` is (2, batch, history): states, then next states."""

    slots: Slots
    actions: Slots
    returns: Floats
    discounts: Floats
    masks: NDArray[np.bool_]


@kept(nogil=True)
def _append_rows(
    columns: Any,
    last_indices: Slots,
    is_starting: NDArray[np.bool_],
    count: int,
    env_indices: Slots,
    steps: Any,
    monte_carlo_gamma: float,
) -> None:
    """Write `steps` after the first `count` rows. A negative discount skips episode returns."""
    actions, rewards, kinds, masks, episode_returns, previous_gaps, next_gaps = columns
    capacity = len(kinds)
    for row, env in enumerate(env_indices):
        index, slot = count + row, (count + row) % capacity
        actions[slot], rewards[slot], kinds[slot] = steps[0][row], steps[1][row], steps[2][row]
        masks[slot], episode_returns[slot] = steps[3][row], np.nan
        gap = index - last_indices[env]
        if last_indices[env] >= 0 and gap < capacity:
            next_gaps[last_indices[env] % capacity] = gap
        previous_gaps[slot], next_gaps[slot] = 0 if is_starting[env] else gap, 0
        last_indices[env], is_starting[env] = index, False

        total, oldest = np.float32(0), max(index + 1 - capacity, 0)
        while monte_carlo_gamma >= 0 and kinds[(count + row) % capacity] != NON_TERMINAL:
            total = episode_returns[slot] = rewards[slot] + np.float32(monte_carlo_gamma) * total
            gap = previous_gaps[slot]
            index, slot = index - gap, (index - gap) % capacity
            if gap == 0 or index < oldest or kinds[slot] != NON_TERMINAL:
                break


@kept(nogil=True)
def _trace_transitions(
    starts: Slots,
    columns: Any,
    count: int,
    bounds: Any,
    history: int,
    step_count: int,
    gamma: float,
) -> tuple[Slots, Slots, Floats, Floats]:
    """Follow each start for `step_count` steps or to its episode's end, and stack both ends.

    Returns:
        The rows whose start is outside `bounds` or lacks a frame, then `Batch.slots`, the returns
        and the discounts.
    """
    _, rewards, kinds, _, _, previous_gaps, next_gaps = columns
    capacity, (oldest, newest) = len(kinds), bounds
    slots = np.empty((2, len(starts), history), np.int64)
    returns, discounts = np.zeros(len(starts), np.float32), np.ones(len(starts), np.float32)
    is_invalid = np.zeros(len(starts), np.bool_)
    for row, start in enumerate(starts):
        is_invalid[row] = (
            kinds[start] == LAST_FRAME or (start - oldest) % capacity >= newest - oldest
        )
        end = start
        for _ in range(step_count):
            if kinds[end] == LAST_FRAME:
                break
            returns[row] += discounts[row] * rewards[end]
            discounts[row] *= gamma
            if kinds[end] == TERMINAL:
                discounts[row] = 0
                break
            is_invalid[row] |= next_gaps[end] == 0
            end = (end + next_gaps[end]) % capacity
        for side, slot in enumerate((start, end)):
            age = (count - 1 - slot) % capacity
            for depth in range(history):  # an episode's first frame repeats
                is_invalid[row] |= age >= capacity
                slots[side, row, -1 - depth] = slot
                age, slot = age + previous_gaps[slot], (slot - previous_gaps[slot]) % capacity
    return np.flatnonzero(is_invalid), slots, returns, discounts


class ReplayBuffer:
    """Uniform replay with n-step returns, optionally mixed with Monte Carlo returns.

    Args:
        observation: An example of the stacks of frames to store.
        heads: The length of a transition's mask.
        settings: Of the run.
        device: Where the frames are stored.
    """

    def __init__(
        self, observation: NDArray[Any], heads: int, settings: QSettings, device: torch.device
    ) -> None:
        self.settings, self.capacity = settings, settings.replay_capacity
        self.history = len(observation)
        self.frames = FrameBuffer(self.capacity, observation[-1], device)
        self.columns = Columns(
            actions=np.zeros(self.capacity, np.int32),
            rewards=np.zeros(self.capacity, np.float32),
            kinds=np.zeros(self.capacity, np.uint8),
            masks=np.zeros((self.capacity, heads), np.bool_),
            episode_returns=np.zeros(self.capacity, np.float32),
            previous_gaps=np.zeros(self.capacity, np.int32),
            next_gaps=np.zeros(self.capacity, np.int32),
        )
        self._arrays = tuple(self.columns)  # numba dispatches faster on a plain tuple
        # Of each environment: the index of its last row, and whether its next starts an episode.
        self.last_indices = np.full(settings.num_envs, -1, np.int64)
        self.is_starting = np.ones(settings.num_envs, np.bool_)
        # What is left of the permutation of slots, where sampling walks through one.
        self.queue = np.zeros(0, np.int32)

    def add(
        self,
        env_indices: Slots,
        frames: NDArray[Any],
        actions: Slots,
        rewards: NDArray[np.float64],
        kinds: NDArray[Any],
        masks: NDArray[np.bool_],
    ) -> None:
        """Store one step of each of several environments.

        Args:
            env_indices: Shape (steps,), as are `actions` and `rewards`.
            frames: The newest frame of the observation in which each action was taken.
            actions: Those taken.
            rewards: Those to learn from.
            kinds: Whether each step is terminal.
            masks: Shape (steps, heads): which heads learn from each step.
        """
        gamma = self.settings.gamma if self.settings.monte_carlo_mix else -1.0
        state = self._arrays, self.last_indices, self.is_starting, self.frames.count
        _append_rows(*state, env_indices, (actions, rewards, kinds.view(np.uint8), masks), gamma)
        self.frames.extend(frames)

    def finish_episode(self, env_index: int, last_frame: NDArray[Any]) -> None:
        """Start a new stack. An episode without a terminal step bootstraps from `last_frame`."""
        columns = self.columns
        if columns.kinds[self.last_indices[env_index] % self.capacity] == NON_TERMINAL:
            no_step = np.zeros(1, np.int64), np.zeros(1), np.array([LAST_FRAME], np.uint8)
            self.add(np.array([env_index]), last_frame[None], *no_step, columns.masks[:1] & False)
        self.is_starting[env_index] = True

    @property
    def is_ready(self) -> bool:
        """Whether some environment has stored a whole transition."""
        return self.frames.count > self.settings.return_steps * self.settings.num_envs

    def sample(self, rng: np.random.Generator, batch_count: int = 1) -> Batch:
        """Draw `batch_count` minibatches, end to end, from the steps that are stored whole."""
        settings, count = self.settings, self.frames.count
        oldest = count - self.capacity + self.history - 1 if count > self.capacity else 0
        bounds = oldest, count - settings.return_steps
        draw = self._draw_permuted if settings.replay_sampling == "permutation" else self._draw
        starts = draw(rng, *bounds, batch_count * settings.batch_size)
        shape = self.history, settings.return_steps, settings.gamma
        while True:
            invalid, slots, returns, discounts = _trace_transitions(
                starts, self._arrays, count, bounds, *shape
            )
            if not len(invalid):
                break
            starts[invalid] = draw(rng, *bounds, len(invalid))
        if mix := settings.monte_carlo_mix:
            episode_returns = self.columns.episode_returns[starts]
            is_complete = ~np.isnan(episode_returns)
            returns[is_complete] += mix * (episode_returns - returns)[is_complete]
            discounts[is_complete] *= 1 - mix
        return Batch(
            slots,
            self.columns.actions[starts].astype(np.int64),
            returns[:, None],
            discounts[:, None],
            self.columns.masks.take(starts, axis=0),
        )

    def _draw(self, rng: np.random.Generator, oldest: int, newest: int, size: int) -> Slots:
        return rng.integers(oldest, newest, size) % self.capacity

    def _draw_permuted(
        self, rng: np.random.Generator, _oldest: int, _newest: int, size: int
    ) -> Slots:
        """Return the next slots of a permutation of those that were filled when it was drawn."""
        while len(self.queue) < size:
            filled = min(self.frames.count, self.capacity)
            self.queue = np.concatenate([self.queue, rng.permutation(filled)], dtype=np.int32)
        slots, self.queue = self.queue[:size], self.queue[size:]
        return slots.astype(np.int64)

    def _get_stored_arrays(self) -> dict[str, NDArray[Any]]:
        """The keys are part of the checkpoint format."""
        return {
            "actions": self.columns.actions,
            "rewards": self.columns.rewards,
            "kinds": self.columns.kinds,
            "masks": self.columns.masks,
            "episode_returns": self.columns.episode_returns,
            "previous_gaps": self.columns.previous_gaps,
            "next_gaps": self.columns.next_gaps,
            "last_indices": self.last_indices,
            "is_starting": self.is_starting,
        }

    def state_dict(self) -> dict[str, Any]:
        """Return all but the frames, which checkpoints store in chunks."""
        return self._get_stored_arrays() | {"queue": self.queue}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for key, array in self._get_stored_arrays().items():
            array[...] = state[key]
        self.queue = state["queue"]
