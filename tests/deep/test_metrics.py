"""What a run logs while it trains, and the agents that it keeps."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from particleq.deep import progress, results
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent
from particleq.errors import UserError

LEARNING = {"optimizer": "adam", "learning_rate": 3e-3, "update_every": 1, "gamma": 0.9}


def test_metrics_agree_with_the_games_the_values_and_tensorboard(small_run, tmp_path):
    run = small_run(steps=600, warmup_steps=1000, replay_capacity=2000, **LEARNING)
    assert train(run, tmp_path, device="cpu").attrs["diverged_at"] is None
    metrics, games = results.load_metrics(tmp_path), results.load_episodes(tmp_path)
    assert metrics["step"].tolist() == [100, 200, 300, 400, 500, 600]
    last = metrics.iloc[-1]
    assert last["score"] == pytest.approx(games.query("step > 500")["score"].mean())
    assert 0 < last["mean_q"] < last["largest_q"] == pytest.approx(1, abs=0.2)
    assert 0 < last["spread"] < metrics["spread"].iloc[0]
    assert (metrics[["loss", "gradient_norm", "steps_per_second"]] > 0).all(axis=None)
    assert not metrics["bonus"].any()
    board = EventAccumulator(str(tmp_path / results.TENSORBOARD)).Reload()
    assert [event.value for event in board.Scalars("training/loss")] == pytest.approx(
        metrics["loss"].tolist()
    )
    assert len(board.Scalars("evaluation/score")) == 7


def test_values_beyond_the_rewards_are_reported_at_once(small_run, tmp_path, caplog):
    run = small_run(
        "CartPole-v1", "dqn", optimizer="adam", learning_rate=0.3, target_every=1, gamma=0.9
    )
    step = train(run, tmp_path, device="cpu").attrs["diverged_at"]
    assert step == results.load_metrics(tmp_path).query("largest_q > 11")["step"].min()
    assert caplog.text.count("the rewards allow at most 10.") == 1


@pytest.fixture(scope="module")
def trained(small_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, train(small_run("CartPole-v1", steps=500, **LEARNING), folder, device="cpu")


def test_the_best_agent_is_kept_beside_the_last(trained):
    folder, scores = trained
    best = load_agent(folder / results.BEST_AGENT, "cpu")
    assert best.step == scores.loc[scores["score"] == scores["score"].max(), "step"].max()
    assert load_agent(folder, "cpu").step == 500


def test_a_saved_agent_acts_shows_its_particles_and_names_its_tensors(trained):
    agent, observation = load_agent(trained[0], "cpu"), np.zeros(4, np.float32)
    agent.learner.network.output_bias.data[:, 1] += 1000
    particles = agent.particles(observation)
    assert particles.shape == (2, 4)
    assert particles[1].min() > 900 > particles[0].max()
    assert agent.act(observation) == 1
    with pytest.raises(UserError, match="shape"):
        agent.act(np.zeros(5))
    with safe_open(trained[0] / results.AGENT, "numpy") as file:
        assert file.get_tensor("hidden_weight").shape == (4, 16, 32)


def test_an_evaluation_shows_its_progress(small_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    monkeypatch.setattr("particleq.deep.runner.WAIT_SECONDS", 0)
    train(small_run(), tmp_path, device="cpu", progress=True)
    assert "evaluating (4 of about 20 steps)" in capsys.readouterr().err
    assert json.loads((tmp_path / results.STATUS).read_text())["evaluated"] is None
