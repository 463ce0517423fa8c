"""Properties of the replay when several environments fill it at uneven rates."""

from typing import NamedTuple

import numpy as np
import pytest
import torch

from particleq.deep.hyperparameters import QSettings, Waves
from particleq.deep.learners.replay import ReplayBuffer
from particleq.deep.learners.sweeps import SegmentReplay


class Step(NamedTuple):
    """Its `frame` is a unique number, and is stored as its action too."""

    frame: int
    reward: float = 0.0
    is_terminal: bool = False
    is_last_frame: bool = False


def fill_replay(replay, rng, round_count):
    """Return each episode as a list of steps, and the frames in the order of their arrival."""
    env_count, arrivals = replay.settings.num_envs, []
    current = [[] for _ in range(env_count)]
    episodes, rates = list(current), rng.uniform(0.2, 1, env_count)
    for _ in range(round_count):
        indices = np.flatnonzero(rng.random(env_count) < rates)
        frames = len(arrivals) + np.arange(len(indices))
        rewards, is_terminal = rng.normal(size=len(indices)), rng.random(len(indices)) < 0.1
        masks = np.ones((len(indices), 1), bool)
        replay.add(indices, frames[:, None].astype(np.float32), frames, rewards, is_terminal, masks)
        arrivals += frames.tolist()
        for index, *values in zip(indices, frames, rewards, is_terminal, strict=True):
            current[index].append(Step(*values))
            if rng.random() < 0.1:
                replay.finish_episode(index, np.full(1, len(arrivals), np.float32))
                if not current[index][-1].is_terminal:
                    current[index].append(Step(len(arrivals), is_last_frame=True))
                    arrivals.append(len(arrivals))
                current[index] = []
                episodes.append(current[index])
    return episodes, arrivals


def list_transitions(episodes, settings, history):
    """Return (stack, return, discount, next stack) by the action, straight from the definitions."""
    transitions, gamma, mix = {}, settings.gamma, settings.monte_carlo_mix
    for steps in episodes:
        stacks = [
            [steps[max(t - k, 0)].frame for k in range(history)][::-1] for t in range(len(steps))
        ]
        for start, first in enumerate(steps):
            ends = (
                t for t, s in enumerate(steps) if t >= start and (s.is_terminal or s.is_last_frame)
            )
            final = next(ends, None)
            end = start + settings.return_steps
            is_terminal = final is not None and final < end and steps[final].is_terminal
            end = min(end, final + is_terminal) if final is not None else end
            if first.is_last_frame or (end >= len(steps) and not is_terminal):
                continue
            discounted = [gamma**k * step.reward for k, step in enumerate(steps[start:])]
            total, discount = (
                sum(discounted[: end - start]),
                gamma ** (end - start) * (not is_terminal),
            )
            if final is not None:
                total += mix * (sum(discounted[: final + 1 - start]) - total)
                discount *= 1 - mix
            transitions[first.frame] = stacks[start], total, discount, stacks[end - is_terminal]
    return transitions


@pytest.mark.parametrize("seed", range(24))
def test_stacks_and_returns_follow_one_environment(seed):
    rng = np.random.default_rng(seed)
    history, env_count, return_steps = rng.choice([1, 4]), rng.integers(1, 9), rng.integers(1, 5)
    settings = QSettings(
        num_envs=int(env_count),
        return_steps=int(return_steps),
        replay_capacity=int(rng.integers(70, 200)),
        monte_carlo_mix=float(rng.choice([0, 0.3])),
        replay_sampling=["with_replacement", "permutation"][seed % 2],
        gamma=0.9,
        batch_size=2000,
    )
    replay = ReplayBuffer(np.zeros((history, 1), np.float32), 1, settings, torch.device("cpu"))
    episodes, arrivals = fill_replay(replay, rng, round_count=rng.integers(30, 150))
    expected = list_transitions(episodes, settings, history)

    batch = replay.sample(rng, batch_count=2)
    states, next_states = replay.frames.gather(torch.from_numpy(batch.slots)).squeeze(-1).tolist()
    for row in np.unique(batch.actions, return_index=True)[1]:
        state, total, discount, next_state = expected[batch.actions[row]]
        assert (states[row], next_states[row]) == (state, next_state)
        assert (batch.returns[row, 0], batch.discounts[row, 0]) == pytest.approx(
            (total, discount), abs=1e-5
        )
    oldest = len(arrivals) - settings.replay_capacity
    assert set(batch.actions) >= {
        frame
        for frame, (state, *_) in expected.items()
        if state[0] >= oldest and oldest + history <= frame < len(arrivals) - return_steps
    }


def test_a_segment_is_consecutive_steps_of_one_environment():
    settings = Waves(
        num_envs=3, replay_capacity=300, batch_size=16, segment_steps=4, recent_steps=9
    )
    replay = SegmentReplay(np.zeros((1, 1), np.float32), 1, settings, torch.device("cpu"))
    indices, masks = np.arange(3), np.ones((3, 1), bool)
    for step in range(150):  # the reward names the environment and its step
        frames = np.zeros((3, 1), np.float32)
        replay.add(indices, frames, indices, 1000.0 * indices + step, indices < 0, masks)
    rewards = replay.sample(np.random.default_rng(0), batch_count=500).returns.reshape(500, 4, 4)
    assert (np.diff(rewards) == 1).mean() > 0.8  # the others meet an end of the buffer
    assert np.median(rewards[:, :2] % 1000) > 140 > 110 > np.median(rewards[:, 2:] % 1000)
