"""The replay returns what was put in, across game ends and the ring's seam."""

import numpy as np
import pytest
import torch

from particleq.deep.hyperparameters import QSettings
from particleq.deep.learners.replay import ReplayBuffer
from particleq.errors import UserError

CPU = torch.device("cpu")


def frame(number):
    return np.array([number], np.uint8)


def add_step(replay, number, *, is_terminal=False):
    step = np.array([number]), np.ones(1), np.array([is_terminal]), np.ones((1, 20), bool)
    replay.add(np.zeros(1, np.int64), frame(number)[None], *step)


def filled(games, **settings):
    """Frames count up from 1 and a step's action is its frame; every reward is 1."""
    settings = QSettings(**{"replay_capacity": 50, "batch_size": 500, "gamma": 0.5} | settings)
    replay, number = ReplayBuffer(np.zeros((3, 1), np.uint8), 20, settings, CPU), 1
    for game in games:  # '.' goes on, 'x' ends the target; a '|' at the end finishes the game
        for mark in game.rstrip("|"):
            add_step(replay, number, is_terminal=mark == "x")
            number += 1
        if game.endswith("|"):
            replay.finish_episode(0, frame(100 + number))
    return replay


def transitions(replay):
    """Each sampled action's stack, return, discount and next stack."""
    batch = replay.sample(np.random.default_rng(0))
    states, nexts = replay.frames.data[batch.slots].squeeze(-1).tolist()
    rows = zip(states, batch.returns[:, 0], batch.discounts[:, 0], nexts, strict=True)
    return {
        action: (state, total, discount, after if discount else None)
        for action, (state, total, discount, after) in zip(batch.actions, rows, strict=True)
    }


def test_lives_keep_the_stack_games_restart_it_and_a_cut_bootstraps():
    assert transitions(filled([".xx|", "..|", ".."])) == {
        1: ([1, 1, 1], 1, 0.5, [1, 1, 2]),
        2: ([1, 1, 2], 1, 0, None),
        3: ([1, 2, 3], 1, 0, None),
        4: ([4, 4, 4], 1, 0.5, [4, 4, 5]),
        5: ([4, 4, 5], 1, 0.5, [4, 5, 106]),
        6: ([6, 6, 6], 1, 0.5, [6, 6, 7]),
    }


def test_n_step_returns_stop_at_an_end_and_at_a_cut():
    sampled = transitions(filled(["...x|", "..|", "..."], return_steps=3))
    assert sampled[1] == ([1, 1, 1], 1.75, 0.125, [2, 3, 4])
    assert sampled[3] == ([1, 2, 3], 1.5, 0, None)
    assert sampled[5] == ([5, 5, 5], 1.5, 0.25, [5, 6, 107])
    assert max(sampled) == 6


def test_monte_carlo_mix_applies_once_the_episode_is_over():
    sampled = transitions(filled(["..x|", "..."], monte_carlo_mix=0.25))
    assert sampled[1][1:3] == (0.75 * 1 + 0.25 * 1.75, 0.75 * 0.5)
    assert sampled[4][1:3] == (1, 0.5)


def test_a_full_ring_never_mixes_old_and_new_frames():
    sampled = transitions(filled(["." * 27], replay_capacity=10))
    assert sampled == {n: ([n - 2, n - 1, n], 1, 0.5, [n - 1, n, n + 1]) for n in range(20, 27)}


def test_a_permutation_visits_each_filled_slot_once_while_new_ones_wait():
    replay = filled(["." * 13], replay_sampling="permutation", batch_size=2)
    rng, seen = np.random.default_rng(0), []
    for number in range(14, 20):
        seen += replay.sample(rng).actions.tolist()
        add_step(replay, number)
    assert len(set(seen)) == 12
    assert set(seen) <= set(range(1, 14))
    assert seen != sorted(seen)
    assert max(action for _ in range(9) for action in replay.sample(rng).actions) > 13


def test_a_permutation_skips_cuts_and_the_rings_seam():
    games = ["." * 21, "..|", "...."]
    walked = transitions(filled(games, replay_capacity=10, replay_sampling="permutation"))
    assert walked == transitions(filled(games, replay_capacity=10))


def test_a_transition_of_the_protocol_takes_under_7100_bytes():
    replay = ReplayBuffer(np.zeros((4, 84, 84), np.uint8), 20, QSettings(replay_capacity=1000), CPU)
    arrays = [value for value in replay.state_dict().values() if isinstance(value, np.ndarray)]
    assert 84 * 84 < sum(array.nbytes for array in [replay.frames.data, *arrays]) / 1000 < 7100


def test_a_replay_too_large_for_the_memory_is_refused():
    with pytest.raises(UserError, match="GB of memory"):
        ReplayBuffer(np.zeros((4, 84, 84), np.uint8), 20, QSettings(replay_capacity=10**9), CPU)
