"""A run with several environments keeps its schedule, and depends on no worker and no timing."""

import multiprocessing
import sys
import time

import numpy as np
import pytest
import torch
from gymnasium.envs.classic_control import CartPoleEnv
from pandas.testing import assert_frame_equal

from particleq.deep import checkpoints, policies, results, stopping
from particleq.deep.agent import DeepAgent
from particleq.deep.cores import count_workers, open_worker_pools
from particleq.deep.envs.worker_pool import WorkerError
from particleq.deep.evaluation import Evaluator, Rollout
from particleq.deep.hyperparameters import Ensemble
from particleq.deep.learners.learner import build_learner
from particleq.deep.learners.qlearner import QLearner
from particleq.deep.registry import ALGORITHMS
from particleq.deep.run import Interrupted, train
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.sources import PROJECT

CPU = torch.device("cpu")
MANY = {"num_envs": 25, "replay_capacity": 300, "target_every": 40}
Q_LEARNERS = [name for name in ALGORITHMS if not name.startswith("a3c")]


def read_final_state(directory):
    learner = build_learner(results.read_run(directory), CPU)
    saved = checkpoints.Checkpoints(directory / "checkpoints", learner.frames).load()
    return checkpoints.encode([saved["learner"], learner.frames.data])


def assert_same_run(directory, expected):
    assert read_final_state(directory) == read_final_state(expected)
    for load in (results.load_scores, results.load_episodes):
        assert_frame_equal(load(directory), load(expected))


@pytest.mark.parametrize("algorithm", Q_LEARNERS)
def test_training_does_not_depend_on_where_its_calls_end(small_run, algorithm):
    run = small_run("CartPole-v1", algorithm, **MANY)
    whole, pieces = build_learner(run, CPU), build_learner(run, CPU)
    episodes = whole.train(240)
    assert [episode for end in range(-99, 241, 3) for episode in pieces.train(end)] == episodes
    assert checkpoints.encode(pieces.state_dict()) == checkpoints.encode(whole.state_dict())
    assert (whole.step, whole.block_size, whole.model.optimizer.updates) == (240, 2, 60)
    assert len({episode.step for episode in episodes}) == len(episodes) > 0


@pytest.mark.parametrize("num_envs", [1, 2, 7, 130])
def test_updates_target_copies_and_warm_up_keep_their_schedule(small_run, num_envs):
    settings = MANY | {"num_envs": num_envs, "replay_capacity": 2000, "warmup_steps": 333}
    learner = build_learner(small_run("CartPole-v1", "p_dqn_w_m", **settings), CPU)
    for network in (learner.network, learner.target_model.network):
        network.output_bias.data[:, 1] = 100
    update_counts = []
    learner.target_model.network.register_load_state_dict_post_hook(
        lambda *_: update_counts.append(learner.model.optimizer.updates)
    )
    learner.train(200)
    assert update_counts == [10, 20, 30, 40, 50]
    actions = learner.replay.columns.actions[: learner.frames.count]
    assert 320 < np.flatnonzero(actions == 0)[-1] < 333


def test_each_environment_follows_its_own_head_in_a_users_policy_too():
    outputs, heads = torch.randn(6, 2, 3), np.array([2, 0, 2, 1, 0, 2])
    expected = torch.stack([outputs[row, :, head] for row, head in enumerate(heads)])
    for policy in (policies.episode_head, lambda outputs, context: outputs[:, :, context.head]):
        assert policies.score_actions(policy, outputs, None, None, heads).equal(expected)


@pytest.mark.parametrize("algorithm", ["p_dqn_w_w", "c51", "p_dqn_plus", "boot_dqn"])
def test_a_gpus_batched_targets_equal_those_of_each_minibatch(small_run, algorithm):
    weights = []
    for batches_targets in (False, True):
        learner = build_learner(small_run("CartPole-v1", algorithm, **MANY), CPU)
        learner.q_update.batches_targets = batches_targets
        learner.train(80)
        weights.append(learner.network.state_dict())
    assert learner.q_update.batches_targets == (algorithm != "boot_dqn")
    torch.testing.assert_close(*weights, rtol=1e-6, atol=1e-8)


def test_workers_leave_a_core_to_the_learner_and_none_to_a_single_task():
    thesis = Run.of("breakout", "boot_dqn", num_envs=128)
    assert [count_workers(thesis, threads) for threads in (1, 2, 16)] == [(0, 0), (1, 1), (10, 8)]
    assert count_workers(Run.of("breakout", "a3c"), 4) == (0, 4)
    assert count_workers(Run.of("CartPole-v1", "dqn"), 4) == (0, 0)


def test_a_replay_too_small_for_the_environments_is_rejected():
    with pytest.raises(UserError, match=r"must exceed 640 .* num_envs=128, got 600"):
        Run.of("breakout", "dqn", num_envs=128, replay_capacity=600)


@pytest.fixture(scope="module")
def run(small_run):
    settings = MANY | {"num_envs": 5, "steps": 600, "epoch_steps": 200, "eval_steps": 100}
    return small_run("breakout", "boot_dqn", protocol="published", **settings)


@pytest.fixture(scope="module")
def uninterrupted(run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uninterrupted")
    train(run, directory, device="cpu")
    return directory


def kill_worker_at(step, index, monkeypatch):
    """Kill one of a later run's workers, by the order of their start."""
    update, other_children = QLearner.update, multiprocessing.active_children()

    def update_and_kill_worker(learner):
        update(learner)
        if learner.step == step:
            workers = set(multiprocessing.active_children()) - set(other_children)
            worker = sorted(workers, key=lambda child: child._identity)[index]
            worker.kill()
            worker.join()

    monkeypatch.setattr(QLearner, "update", update_and_kill_worker)


@pytest.mark.parametrize(("index", "kind"), [(0, "training"), (-1, "evaluation")])
def test_a_killed_worker_ends_the_run_saved_and_it_resumes_exactly(
    run, uninterrupted, tmp_path, monkeypatch, index, kind
):
    other_children = multiprocessing.active_children()
    kill_worker_at(240, index, monkeypatch)
    with pytest.raises(WorkerError, match=rf"{kind} worker .* by SIGKILL.* Saved at step"):
        train(run, tmp_path, device="cpu", threads=3 if index else 2)
    assert set(multiprocessing.active_children()) <= set(other_children)
    assert 240 <= results.load_scores(tmp_path).attrs["step"] <= 300
    monkeypatch.undo()
    train(run, tmp_path, device="cpu")
    assert_same_run(tmp_path, uninterrupted)


def test_training_passes_a_long_evaluation_which_a_checkpoint_keeps(
    run, uninterrupted, tmp_path, monkeypatch
):
    def stop_at_second_evaluation(evaluator, step, weights, start=Evaluator.start):
        start(evaluator, step, weights)
        monkeypatch.setattr(stopping.Stop, "due", step > 0)

    monkeypatch.setattr(Rollout, "advance", lambda _: time.sleep(0.001))
    monkeypatch.setattr(Evaluator, "start", stop_at_second_evaluation)
    with pytest.raises(Interrupted, match="at step 200"):
        train(run, tmp_path, device="cpu", threads=2)
    assert results.load_scores(tmp_path).empty
    monkeypatch.undo()
    train(run, tmp_path, device="cpu", threads=2)
    assert_same_run(tmp_path, uninterrupted)


def score_with_global_noise(outputs, context):
    return outputs.mean(dim=-1) + torch.randn(outputs.shape[:2])


def test_a_users_random_parts_depend_on_neither_workers_nor_their_death(
    small_run, tmp_path, monkeypatch
):
    agent = DeepAgent(
        "noisy", Ensemble, policy=score_with_global_noise, offline_policy=score_with_global_noise
    )
    run = small_run("CartPole-v1", agent, **MANY, eval_steps=300)
    expected = train(run, tmp_path / "alone", device="cpu")
    kill_worker_at(120, 0, monkeypatch)
    with pytest.raises(WorkerError):
        train(run, tmp_path / "killed", device="cpu", threads=2)
    monkeypatch.undo()
    assert_frame_equal(train(run, tmp_path / "killed", device="cpu"), expected)
    assert_frame_equal(*(results.load_episodes(tmp_path / name) for name in ("alone", "killed")))
    assert expected.attrs["random_scores"] == []


@pytest.mark.parametrize("cause", ["No module named", "other episodes"])
def test_a_task_that_a_worker_cannot_reproduce_runs_in_the_trainer(
    small_run, monkeypatch, caplog, cause
):
    if cause == "other episodes":
        monkeypatch.setattr(CartPoleEnv, "step", lambda env, _, step=CartPoleEnv.step: step(env, 0))
    env_id = "CartPole-v1" if cause == "other episodes" else "Lock-v0"
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", str(PROJECT))])
    with open_worker_pools(small_run(env_id, **MANY, eval_steps=0), threads=2) as pools:
        assert [pool.size for pool in pools] == [0, 0]
    assert cause in caplog.text
