"""A run stored in an earlier format must stay readable, and resumable, in every later release."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from particleq.deep.registry import ALGORITHMS
from particleq.deep.results import load_episodes, load_scores, read_run
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent
from particleq.deep.settings import Run
from particleq.errors import UserError

STORED = Path(__file__).with_name("format_1")


def test_format_1_opens_and_resumes(tmp_path, capsys):
    folder = shutil.copytree(STORED, tmp_path / "run")
    stored = load_scores(folder)
    assert stored["step"].tolist() == [0, 40]
    assert len(load_episodes(folder)) > 0
    assert load_agent(folder, "cpu").step == 40

    scores = train(read_run(folder).changed(steps=80), folder, device="cpu", progress=True)
    assert "Resuming at step 40." in capsys.readouterr().err
    assert scores["step"].tolist() == [0, 40, 80]
    assert scores["score"].tolist()[:2] == stored["score"].tolist()
    assert scores.attrs["precision"] == stored.attrs["precision"] is not None


@pytest.mark.parametrize("name", ["pong", "cart_pole"])
def test_the_call_that_began_a_run_continues_it_as_its_release_would(tmp_path, name):
    """`call.json` began the run, and `later.safetensors` holds release 0.1.0's later weights."""
    folder = shutil.copytree(STORED.with_name(f"format_1_{name}"), tmp_path / "run")
    call = json.loads((folder / "call.json").read_text())
    before = load_agent(folder, "cpu").learner.network.state_dict()
    for steps in (80, 120):
        train(Run.of(**call, steps=steps), folder, device="cpu")
    after = load_agent(folder, "cpu").learner.network.state_dict()
    for key, expected in load_file(folder / "later.safetensors").items():
        moved = expected - before[key]
        assert_close(after[key] - before[key], moved, rtol=0, atol=0.02 * moved.abs().max())
    with pytest.raises(UserError, match="clip_rewards was True, now False"):
        train(Run.of(**call, steps=120, clip_rewards=False), folder, device="cpu")


@pytest.mark.parametrize("name", ["cart_pole", "pong", "actors"])
def test_format_2_continues_as_its_release_would(tmp_path, name):
    """`call.json` began the run, and `later.safetensors` holds release 0.2.0's later weights."""
    directory = shutil.copytree(STORED.with_name("format_2") / name, tmp_path / "run")
    call = json.loads((directory / "call.json").read_text())
    before = load_agent(directory, "cpu").learner.network.state_dict()
    scores = train(Run.of(**call, steps=120), directory, device="cpu")
    assert scores["step"].tolist() == [0, 40, 80, 120]
    after = load_agent(directory, "cpu").learner.network.state_dict()
    for key, expected in load_file(directory / "later.safetensors").items():
        moved = expected - before[key]
        assert_close(after[key] - before[key], moved, rtol=0, atol=0.01 * moved.abs().max())


def test_a_users_run_from_before_num_envs_had_one_environment():
    saved = json.loads((STORED.with_name("format_2") / "cart_pole/run.json").read_text())["run"]
    saved["algorithm"], agent = "mine", replace(ALGORITHMS["boot_dqn"], name="mine")
    without_code, run = Run.stored(saved), Run.stored(saved, agent)
    assert without_code.differences(run) == []
    assert without_code.differences(run.changed(num_envs=2)) == ["num_envs was 1, now 2"]
