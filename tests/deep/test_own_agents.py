"""A user's deep agent trains, resumes and is saved like a built-in one."""

import copy
import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch import nn

from particleq.deep import results
from particleq.deep.agent import DeepAgent
from particleq.deep.hyperparameters import EpsilonGreedy
from particleq.deep.registry import ALGORITHMS
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent
from particleq.deep.settings import Run
from particleq.errors import UserError

EXAMPLE = Path(__file__).parents[2] / "examples" / "random_distillation.py"
RND = runpy.run_path(str(EXAMPLE))["DQN_RND"]


class NoisySettings(EpsilonGreedy):
    noise: float = 0.1
    batch_size: int = 5


def linear(shape, actions, settings):
    layer = nn.Linear(int(np.prod(shape)), actions)
    return nn.Sequential(nn.Flatten(), layer, nn.Unflatten(1, (actions, 1)))


def noisy(outputs, context):
    noise = torch.randn(outputs.shape[:2]) * np.random.random()  # noqa: NPY002
    return outputs[:, :, 0] + context.settings.noise * noise


def softmax_target(outputs, online, settings):
    return (outputs.softmax(dim=1) * outputs).sum(dim=1)


def squared(predicted, future, outcome, settings):
    return (predicted - outcome.back_up(future)).square().mean()


NOISY = DeepAgent("noisy", NoisySettings, linear, noisy, noisy, softmax_target, squared)


@pytest.mark.parametrize("agent", [RND, NOISY], ids=lambda agent: agent.name)
def test_it_resumes_exactly_and_loads_only_with_its_code(small_run, tmp_path, agent):
    for name, steps in [("whole", 300), ("broken", 100), ("broken", 300)]:
        train(small_run("CartPole-v1", agent, steps=steps), tmp_path / name, device="cpu")
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert (whole / results.AGENT).read_bytes() == (broken / results.AGENT).read_bytes()
    assert_frame_equal(results.load_scores(whole), results.load_scores(broken))
    assert results.read_run(whole) == small_run("CartPole-v1", agent, steps=300)
    with pytest.raises(UserError, match="holds no code"):
        load_agent(whole, "cpu")
    assert load_agent(whole, "cpu", agent).evaluate()


def test_distillation_pays_less_for_what_it_has_seen(small_run, tmp_path):
    train(small_run(algorithm=RND, steps=600, predictor_batch=4), tmp_path, device="cpu")
    bonus = results.load_metrics(tmp_path)["bonus"]
    assert 0 < bonus.iloc[-1] < bonus.iloc[0] / 2


def test_its_own_defaults_beat_the_tasks_and_survive_a_copy():
    run = Run.of("CartPole-v1", NOISY)
    assert (run.settings.batch_size, run.settings.clip_rewards) == (5, False)
    assert copy.deepcopy(run).agent == pickle.loads(pickle.dumps(run)).agent == NOISY


def test_a_variant_cannot_take_a_built_in_name():
    with pytest.raises(UserError, match="'dqn' is taken"):
        Run.of("CartPole-v1", replace(ALGORITHMS["dqn"], loss=squared))


def test_an_edit_is_refused_or_recorded(small_run, tmp_path):
    train(small_run(algorithm=NOISY), tmp_path, device="cpu")
    edited = small_run(algorithm=replace(NOISY, target="targets:maximum"), steps=300)
    with pytest.raises(UserError, match="the code of noisy has changed"):
        train(edited, tmp_path, device="cpu")
    made_with = train(edited, tmp_path, device="cpu", despite_edits=True).attrs["made_with"]
    assert len({each["code"] for each in made_with}) == 2


@pytest.mark.parametrize(
    ("part", "wrong"),
    [
        ("network", lambda shape, actions, settings: linear(shape, actions, settings)[:2]),
        ("policy", lambda outputs, context: outputs),
        ("target", lambda outputs, online, settings: outputs.amax(dim=(1, 2))),
    ],
)
def test_a_part_of_the_wrong_shape_is_named(small_run, tmp_path, part, wrong):
    with pytest.raises(UserError, match=f"{part} gives the shape"):
        train(small_run(algorithm=replace(NOISY, **{part: wrong})), tmp_path, device="cpu")
