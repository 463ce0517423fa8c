"""Learning from stretches of steps, backwards, so that one update carries news a long way."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from particleq.compile_cache import kept
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.hyperparameters import Waves
from particleq.deep.learners.q_update import Minibatch, QUpdate
from particleq.deep.learners.qlearner import QLearner
from particleq.deep.learners.replay import ReplayBuffer, Slots
from particleq.deep.learners.waves import hope
from particleq.deep.losses import Outcome
from particleq.deep.settings import Run
from particleq.deep.targets import Online


@kept(nogil=True)
def _follow_segments(
    starts: Slots, next_gaps: NDArray[np.int32], bounds: Any, length: int, env_count: int
) -> Slots:
    """Return `length` consecutive slots of one environment for each start, held within `bounds`."""
    slots, (oldest, newest) = np.empty((len(starts), length), np.int64), bounds
    for row, index in enumerate(starts):
        for column in range(length):
            slots[row, column] = slot = max(index, oldest) % len(next_gaps)
            gap = env_count if index < oldest else next_gaps[slot]
            if index + gap < newest:
                index += gap
    return slots.ravel()


class SegmentReplay(ReplayBuffer):
    settings: Waves

    def _draw(self, rng: np.random.Generator, oldest: int, newest: int, size: int) -> Slots:
        """Segments may begin before the buffer does, so that its ends are drawn as often."""
        settings, length = self.settings, min(self.settings.segment_steps, size)
        if size > (batch_size := settings.batch_size):  # each minibatch has its recent share
            sizes = [min(batch_size, size - start) for start in range(0, size, batch_size)]
            return np.concatenate([self._draw(rng, oldest, newest, own) for own in sizes])
        count, env_count = -(-size // length), settings.num_envs
        is_recent = np.arange(count) < int(count * settings.recent_share)
        recent = max(newest - settings.recent_steps * env_count, oldest)
        starts = rng.integers(
            np.where(is_recent, recent, oldest) - (length - 1) * env_count, newest
        )
        gaps = self.columns.next_gaps
        return _follow_segments(starts, gaps, (oldest, newest), length, env_count)[:size]


def swept(
    values: Tensor, actions: Tensor, goes_on: Tensor, outcome: Outcome, settings: Waves
) -> Tensor:
    """The worth of each row's next state, from `values` (batch, actions) there.

    Where the next row `goes_on` from it, the value of the action that it took moves towards that
    row's own target by the share `sweep_weight`. The maximum over actions keeps this off-policy.
    """
    taken, shares = actions.roll(-1)[:, None], settings.sweep_weight * goes_on
    own, future = values.gather(1, taken), values.amax(dim=1, keepdim=True)
    others = values.scatter(1, taken, -torch.inf).amax(dim=1, keepdim=True)
    offset = own.lerp(outcome.returns.roll(-1, 0), shares)
    slope = shares * outcome.discounts.roll(-1, 0)
    for _ in range(settings.segment_steps - 1):
        future = others.maximum(offset.addcmul(slope, future.roll(-1, 0)))
    return future


class SweepingUpdate(QUpdate):
    settings: Waves

    def compute_next_values(self, next_outputs: Tensor, online: Online, batch: Minibatch) -> Tensor:
        starts, ends = batch.slots[..., -1:]
        values, goes_on = hope(next_outputs, self.settings), ends == starts.roll(-1, 0)
        future = swept(values, batch.actions, goes_on, batch.outcome, self.settings)
        return future.expand(-1, next_outputs.shape[-1])


class SweepingLearner(QLearner):
    replay_class, update_class = SegmentReplay, SweepingUpdate

    def __init__(self, run: Run, device: torch.device, pool: WorkerPool) -> None:
        super().__init__(run, device, pool)
        # A start at 1 would damp the first hundreds of updates, and all that is tried meanwhile.
        for squares in self.model.optimizer.squares.values():
            squares.zero_()
