"""The Atari protocol, other Gymnasium environments, and evaluation."""

import cv2
import gymnasium as gym
import numpy as np
import pytest
import torch

from particleq.deep.checkpoints import decode, encode
from particleq.deep.envs.training_env import NO_ACTION, TrainingEnv
from particleq.deep.envs.worker_pool import WorkerPool
from particleq.deep.evaluation import evaluate_policy
from particleq.deep.games import open_game
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.learner import build_learner
from particleq.deep.learners.rewards import RewardTransform
from particleq.errors import UserError


def test_atari_frames_equal_gymnasiums_preprocessing():
    ours = open_game("space_invaders", DeepSettings(max_noops=0))
    raw = gym.make("ALE/SpaceInvaders-v5", frameskip=1, repeat_action_probability=0)
    theirs = gym.wrappers.AtariPreprocessing(raw, noop_max=0)
    ours.reset(seed=0)
    theirs.reset(seed=0)
    theirs.unwrapped.ale.restoreState(ours.ale.cloneState(include_rng=True))
    frames, total = [], 0
    for action in np.random.default_rng(0).integers(6, size=200):
        stack, reward, _, _, info = ours.step(action)
        frame, their_reward, *_ = theirs.step(action)
        if info["life_lost"]:
            frame, more, *_ = theirs.step(1)  # FIRE
            their_reward += more
        frames.append(frame)
        total += reward
        assert reward == their_reward
        np.testing.assert_array_equal(stack[-min(len(frames), 4) :], frames[-4:])
    assert total > 0


@pytest.mark.parametrize("training", [True, False])
def test_the_authors_breakout_equals_a_plain_replay_of_its_frames(small_run, training):
    ours = open_game(
        "breakout", small_run("breakout", protocol="published").settings, training=training
    )
    first, _ = ours.reset(seed=0)
    plain = gym.make("ALE/Breakout-v5", frameskip=1, repeat_action_probability=0).unwrapped
    screen, _ = plain.reset(seed=0)
    plain.ale.restoreState(ours.ale.cloneState(include_rng=True))
    idle_frames = np.random.default_rng(0)

    def shrunk(screen):
        grey = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (84, 84), interpolation=cv2.INTER_LINEAR)

    np.testing.assert_array_equal(first, [shrunk(screen)] * 4)
    unseen, lost = [1] + [0] * idle_frames.integers(31), 0
    while lost < 3:
        screens = [plain.step(action)[0] for action in [*unseen, 2, 2, 2, 2]]
        stack, *_, info = ours.step(2)
        np.testing.assert_array_equal(stack[-1], shrunk(np.maximum(*screens[-2:])))
        unseen = []
        if info["life_lost"]:
            unseen, lost = [1] + [0] * (idle_frames.integers(31) * training), lost + 1


@pytest.mark.parametrize(("policy", "actions"), [("random", {0, 1, 2}), ("own", {1})])
def test_the_warm_up_is_played_at_random_or_by_the_agent(small_run, policy, actions):
    learner = build_learner(small_run(warmup_policy=policy), torch.device("cpu"))
    learner.network.output_bias.data[:, 1] = 100
    learner.train(0)
    assert set(learner.replay.columns.actions[:100]) == actions


def open_env(run, seed):
    env = TrainingEnv(run.game, run.settings)
    env.reset(seed)
    return env


def step_when_ready(env, action):
    while not env.is_ready:
        env.step(NO_ACTION)
    return env.step(action)


def test_a_lost_life_ends_the_target_and_fire_keeps_the_game_going(small_run):
    env = open_env(small_run("breakout", max_game_steps=2000), seed=0)
    results = [step_when_ready(env, 0)]
    while not results[-1].episode:
        results.append(step_when_ready(env, 0))  # never FIRE
    assert sum(result.is_terminal for result in results) == 5
    assert results[-1].episode.length == len(results) < 2000


def test_rewards_are_clipped_with_the_bonus_but_logged_raw(small_run):
    class Constant:
        def observe(self, frame):
            assert frame.shape == (4,)
            return 0.25

    env = open_env(small_run(environment_kwargs={"prize": 7}), seed=0)
    results, transform = (
        [env.step(action) for action in (2, 0, 1)],
        RewardTransform(Constant(), clip=True),
    )
    assert [transform(result.reward, result.frame) for result in results] == [0.25, 0.25, 1]
    assert results[-1].episode[1:] == (7, 3, [])
    assert results[-1].frame.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_truncated_episode_bootstraps_unless_set_to_be_terminal(small_run, is_terminal):
    env = open_env(small_run(max_game_steps=1, terminal_on_truncation=is_terminal), seed=0)
    result = env.step(2)
    assert result.episode
    assert result.is_terminal == is_terminal


def test_montezuma_starts_in_room_1(small_run):
    env = open_env(small_run("montezuma_revenge", max_game_steps=1), seed=0)
    assert env.action_count == 18
    assert env.step(0).episode.rooms == [1]


@pytest.mark.parametrize(
    ("game", "protocol"),
    [("breakout", "published"), ("montezuma_revenge", "text"), ("FrozenLake-v1", "text")],
)
def test_a_restored_game_goes_on_identically(game, protocol, small_run):
    run = small_run(game, protocol=protocol, max_game_steps=150)
    original, restored = open_env(run, seed=1), open_env(run, seed=2)
    actions = np.random.default_rng(0).integers(original.action_count, size=400)
    for action in actions[:200]:
        step_when_ready(original, action)
    restored.load_state_dict(decode(encode(original.state_dict())))
    for action in actions[200:]:
        np.testing.assert_equal(
            step_when_ready(restored, action), step_when_ready(original, action)
        )


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("breakot", {}, "Did you mean 'breakout'"),
        ("ALE/Breakout-v5", {}, "by its ROM: 'breakout'"),
        ("Pendulum-v1", {}, "discrete actions"),
        ("CartPole-v1", {"environment_kwargs": {"size": 3}}, "size"),
    ],
)
def test_bad_games_are_named(game, settings, message):
    with pytest.raises(UserError, match=message):
        open_game(game, DeepSettings(**settings))


class ShortOrLong(gym.Env):
    """A game lasts 1 or 50 steps with equal chance, and scores its length."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 50])
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, 1.0, self.left == 0, False, {}


def first_action(observations, rng):
    return np.zeros(len(observations), int)


def test_evaluation_does_not_favour_short_games(small_run):
    gym.register("ShortOrLong-v0", ShortOrLong, disable_env_checker=True)
    # A share of 10 steps is too short for any long game to end within it.
    run = small_run("ShortOrLong-v0", eval_steps=2000, eval_environments=200)
    scores = evaluate_policy(run, first_action, [0])
    assert np.mean(scores) == pytest.approx(25.5, abs=4 * 24.5 / np.sqrt(len(scores)))


def test_evaluation_depends_on_its_seed_alone_in_workers_too(small_run):
    run = small_run("space_invaders", eval_steps=2, max_game_steps=250, eval_epsilon=1)
    other, expected = (evaluate_policy(run, first_action, [seed]) for seed in (1, 2))
    with WorkerPool(2) as pool:
        assert evaluate_policy(run, first_action, [2], pool) == expected != other


@pytest.mark.parametrize(("eval_steps", "dropped_count"), [(25, 1), (20, 0), (5, 0)])
def test_the_authors_evaluation_drops_an_unfinished_episode_but_the_first(
    small_run, eval_steps, dropped_count
):
    run = small_run("MountainCar-v0", eval_steps=eval_steps, eval_environments=1, max_game_steps=10)
    played_out = evaluate_policy(run, first_action, [0])
    dropped = evaluate_policy(run.changed(eval_drop_unfinished=True), first_action, [0])
    assert played_out == [-10] * -(-eval_steps // 10)
    assert dropped == played_out[dropped_count:]
