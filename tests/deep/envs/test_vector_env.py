"""Each environment of a `VectorEnv` plays the stream that it would play alone."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from particleq.deep.checkpoints import decode, encode
from particleq.deep.envs.training_env import NO_ACTION, TrainingEnv
from particleq.deep.envs.vector_env import STATE_PERIOD, VectorEnv
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.games import open_game
from particleq.deep.games.tasks import require_seeded
from particleq.errors import UserError

SEEDS = [11, 12, 13]


@pytest.fixture(scope="module")
def pool():
    with WorkerPool(2, "training") as pool:
        yield pool


def open_envs(run, pool):
    envs = VectorEnv(TrainingEnv, run, len(SEEDS), pool)
    envs.send_seeds(SEEDS)
    envs.receive_observations()
    return envs


def send_random_actions(envs, rng):
    envs.send_actions(np.where(envs.is_ready, rng.integers(envs.action_count, size=3), NO_ACTION))


@pytest.mark.parametrize(
    ("env_id", "protocol"),
    [("breakout", "published"), ("breakout", "text"), ("CartPole-v1", "text")],
)
def test_each_stream_equals_a_single_environment(small_run, pool, env_id, protocol):
    run = small_run(env_id, protocol=protocol, max_game_steps=90)
    envs, rng = open_envs(run, pool), np.random.default_rng(0)
    singles = [open_game(env_id, run.settings, training=True) for _ in SEEDS]
    observations = [env.reset(seed=seed)[0] for env, seed in zip(singles, SEEDS, strict=True)]
    episode_count = partial_round_count = 0
    for _ in range(250):
        for index in np.flatnonzero(envs.is_ready):
            np.testing.assert_array_equal(envs.observations[index], observations[index])
        send_random_actions(envs, rng)
        batch = envs.receive_transitions()
        partial_round_count += 0 < len(batch.env_indices) < len(SEEDS)
        for row, index in enumerate(batch.env_indices):
            np.testing.assert_array_equal(batch.frames[row], observations[index][-1])
            observation, reward, terminated, truncated, info = singles[index].step(
                batch.actions[row]
            )
            np.testing.assert_array_equal(batch.next_frames[index], observation[-1])
            assert batch.rewards[row] == reward
            assert batch.is_terminal[row] == (terminated or info.get("life_lost", False))
            assert (index in batch.episodes) == (terminated or truncated)
            episode_count += index in batch.episodes
            observations[index] = (
                singles[index].reset()[0] if index in batch.episodes else observation
            )
    assert episode_count >= len(SEEDS)
    assert partial_round_count > 0  # some went on while others were resetting


@pytest.mark.parametrize("round_count", [1, STATE_PERIOD, STATE_PERIOD + 30])
def test_state_is_saved_during_a_round_and_restored_elsewhere(small_run, pool, round_count):
    run = small_run("breakout", protocol="published", max_game_steps=50)
    original, restored = open_envs(run, pool), open_envs(run, WorkerPool())
    rng = np.random.default_rng(0)
    send_random_actions(original, rng)
    for _ in range(round_count - 1):
        original.receive_transitions()
        send_random_actions(original, rng)
    restored.load_state_dict(decode(encode(original.state_dict())))
    for seed in range(60):
        np.testing.assert_equal(restored.receive_transitions(), original.receive_transitions())
        for envs in (original, restored):
            send_random_actions(envs, np.random.default_rng(seed))


def test_an_error_in_a_worker_keeps_its_message(small_run, pool):
    with pytest.raises(UserError, match="size"):
        open_envs(small_run("CartPole-v1", environment_kwargs={"size": 3}), pool)


def test_copies_that_differ_are_rejected_only_with_several_environments(small_run):
    instance_numbers = itertools.count()

    def create_env():
        number = next(instance_numbers)
        return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: number)

    gym.register("Numbered-v0", create_env)
    require_seeded("Numbered-v0", small_run("Numbered-v0").settings)
    with pytest.raises(UserError, match="num_envs=2 needs independent, equal copies"):
        require_seeded("Numbered-v0", small_run("Numbered-v0", num_envs=2).settings)
