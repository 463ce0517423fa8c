"""`dqn_cts`, `a3c` and `a3c_plus`: their equations, their learning, and resuming them."""

import math

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal

from particleq.deep import checkpoints, results
from particleq.deep.hyperparameters import ActorCriticSettings
from particleq.deep.learners.actor_critic import actor_critic_loss, discounted_returns
from particleq.deep.learners.learner import build_learner
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent

CPU = torch.device("cpu")
STATES = np.eye(4, dtype=np.float32)[:3, None]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
FAST = {"gamma": 0.9, "optimizer": "adam", "learning_rate": 3e-3, "optimizer_epsilon": 1e-8}


def test_returns_by_hand():
    rewards = np.array([[1, 0], [2, 4], [0, 1]], np.float32)
    discounts = np.array([[0.5, 0.5], [0.5, 0], [0.5, 0.5]], np.float32)
    returns = discounted_returns(rewards, discounts, np.array([8, 2], np.float32))
    assert returns.tolist() == [[3, 2], [4, 4], [4, 2]]


def test_gradients_by_hand():
    logits = torch.tensor([[0, math.log(3)]], requires_grad=True)  # the policy (1/4, 3/4)
    value = torch.tensor([1.0], requires_grad=True)
    settings = ActorCriticSettings(entropy_weight=0.1, value_weight=0.5)
    actor_critic_loss(logits, value, torch.tensor([0]), torch.tensor([3.0]), settings).backward()
    # The advantage is 2, and the entropy's slope in the first logit is p(1 - p) log 3.
    first = -2 * (1 - 1 / 4) - 0.1 * 3 / 16 * math.log(3)
    assert logits.grad[0].tolist() == pytest.approx([first, -first])
    assert value.grad.item() == pytest.approx(-0.5 * 2)


def test_actions_follow_the_softmax(small_run):
    learner = build_learner(small_run(algorithm="a3c"), CPU)
    learner.network.output_weight.data.zero_()
    learner.network.output_bias.data[0, :, 0] = torch.tensor([0.1, 0.3, 0.6, 50]).log()
    actions = learner.select_eval_actions(STATES.repeat(4000, axis=0), np.random.default_rng(0))
    assert np.bincount(actions) / len(actions) == pytest.approx([0.1, 0.3, 0.6], abs=0.02)


def test_a_game_that_is_cut_off_bootstraps_and_one_that_ends_does_not(small_run):
    run = small_run(algorithm="a3c", max_game_steps=1, actors=12, precision="float32")
    learner = build_learner(run, CPU)
    learner.train(12)
    actions, rewards = learner.rollout["actions"][0], learner.rollout["rewards"][0]
    went_on = actions == 2
    assert 0 < went_on.sum() < 12
    assert rewards == pytest.approx(went_on * 0.99 * learner.outputs(STATES)[1, -1, 0].item())
    assert not learner.rollout["discounts"][0].any()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("algorithm", ["a3c", "a3c_plus"])
def test_the_actor_critic_learns_the_code_and_its_values(small_run, algorithm, device):
    learner = build_learner(small_run(algorithm=algorithm, actors=8, **FAST), torch.device(device))
    learner.train(12_000)
    outputs = learner.outputs(STATES)[:, :, 0]
    assert outputs[:, :-1].softmax(-1)[[0, 1, 2], [2, 0, 1]].min() > 0.95
    assert outputs[:, -1].tolist() == pytest.approx([0.81, 0.9, 1], abs=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_dqn_cts_learns_the_code_and_its_values(small_run, device):
    # Monte Carlo returns are those of the policy that played, so random play must leave the replay.
    more = {"warmup_steps": 1000, "replay_capacity": 300, "final_epsilon": 0, "update_every": 1}
    run = small_run(algorithm="dqn_cts", batch_size=32, **FAST | more)
    learner = build_learner(run, torch.device(device))
    learner.train(600)
    values, actions = learner.outputs(STATES)[:, :, 0].max(dim=1)
    assert actions.tolist() == [2, 0, 1]
    assert values.tolist() == pytest.approx([0.81, 0.9, 1], abs=0.05)


def test_the_bonus_reaches_the_learner_but_not_the_score(small_run):
    unpaid = {"environment_kwargs": {"prize": 0}, "warmup_steps": 0}
    dqn, plus, plain = (
        build_learner(small_run(algorithm=name, **unpaid), CPU)
        for name in ("dqn_cts", "a3c_plus", "a3c")
    )
    for learner in (dqn, plus, plain):
        assert {episode.score for episode in learner.train(80)} == {0}
    for rewards in (dqn.replay.columns.rewards[:80], plus.rollout["rewards"].ravel()):
        assert rewards[:10].mean() > rewards[-10:].mean() > 0
    assert not plain.rollout["rewards"].any()


@pytest.mark.parametrize("algorithm", ["dqn_cts", "a3c", "a3c_plus"])
def test_a_resumed_run_equals_an_uninterrupted_one(small_run, tmp_path, algorithm):
    def final_state(folder):
        learner = build_learner(results.read_run(folder), CPU)
        saved = checkpoints.Checkpoints(folder / "checkpoints", learner.frames).load()["learner"]
        assert (saved["rewards"]["bonus"] is None) == (algorithm == "a3c")
        return checkpoints.encode(saved)

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    # With 3 actors, step 100 falls inside a rollout and between two actors.
    for folder, steps in [(whole, 200), (broken, 100), (broken, 200)]:
        run = small_run("breakout", algorithm, steps=steps, actors=3, eval_steps=0)
        train(run, folder, device="cpu")
    assert final_state(broken) == final_state(whole)
    assert len(results.load_episodes(whole)) >= 3
    assert_frame_equal(results.load_episodes(broken), results.load_episodes(whole))


def test_a_saved_actor_critic_plays_as_it_did(small_run, tmp_path):
    run = small_run(algorithm="a3c_plus", steps=3000, epoch_steps=3000, actors=4, **FAST)
    assert train(run, tmp_path, device="cpu")["score"].iloc[-1] > 0.7
    assert np.mean(load_agent(tmp_path, "cpu").evaluate(200)) > 0.7
