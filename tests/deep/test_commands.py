"""The settings and the command line, as a user meets them."""

import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import pytest
from typer.testing import CliRunner

from particleq.deep.agent import load_part
from particleq.deep.evaluation import evaluate_policy
from particleq.deep.registry import ALGORITHMS
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent
from particleq.deep.settings import Run
from particleq.deep_cli import app
from particleq.errors import UserError


def particleq_deep(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_settings_and_commands_load_without_the_heavy_libraries():
    code = "import sys, particleq.deep_cli; print({'torch', 'numba', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_registered_part_exists(algorithm):
    names = [name for name in vars(ALGORITHMS[algorithm]).values() if isinstance(name, str)][1:]
    assert all(callable(load_part(name)) for name in names)


def test_user_settings_beat_an_algorithms_defaults_and_unused_ones_are_named(caplog):
    assert Run.of("pong", "ucb_dqn").settings.heads == 10
    assert Run.of("pong", "ucb_dqn", heads=3).settings.heads == 3
    assert not caplog.text
    assert Run.of("pong", "dqn", heads=3, dense_units=9) == Run.of("pong", "dqn")
    assert "dqn on pong does not use dense_units, heads" in caplog.text
    assert Run.of("pong", "boot_dqn", ucb_weight=1, final_epsilon=0) == Run.of("pong", "boot_dqn")
    assert (
        Run.of("pong", "boot_dqn", epsilon_greedy="true", final_epsilon=0).settings.final_epsilon
        == 0
    )


def test_a_protocol_is_a_bundle_of_independent_settings():
    text, published = (Run.of("pong", "p_dqn_w_w", protocol=name) for name in ("text", "Published"))
    assert text == Run.of("pong", "p_dqn_w_w")
    assert len(text.differences(published)) == 6
    mixed = Run.of("pong", "p_dqn_w_w", protocol="published", screen="ale_grey")
    assert mixed.differences(published) == ["screen was 'ale_grey', now 'opencv_grey'"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pong", "boot_dq"], "Did you mean 'boot_dqn'"),
        (["pong", "dqn", "--set", "gama=1"], "Did you mean 'gamma'"),
        (["pong", "dqn", "--set", "gamma"], "NAME=VALUE"),
        (["pong", "dqn", "--set", "gamma=2"], "gamma: Input should be less"),
        (["pong", "dqn", "--set", "steps=1e3"], "multiple of epoch_steps"),
        (["pong", "c51", "--set", "atoms=1"], "atoms: Input should be greater"),
        (["pong", "boot_dqn", "--set", "heads=100000"], "heads: Input should be less"),
        (["pong", "boot_dqn", "--set", "heads=1000", "--set", "head_units=16000"], "Lower heads"),
        (["pong", "dqn", "--set", "environment_kwargs={size: 3}"], "not for Atari"),
        (["pong", "dqn", "--device", "tpu"], "Unknown device"),
        (["pongg", "dqn"], "Did you mean 'pong'"),
    ],
)
def test_bad_input_is_named_before_training(arguments, message, tmp_path):
    result = particleq_deep("train", *arguments, "--folder", tmp_path)
    assert result.exit_code == 1
    assert message in result.output


@pytest.fixture(scope="module")
def trained(small_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    run = small_run("space_invaders", max_game_steps=120, eval_epsilon=0.5)
    return folder, train(run, folder, device="cpu")


def test_a_saved_agent_repeats_its_last_evaluation(trained):
    folder, curve = trained
    saved = load_agent(folder / "agent.safetensors", "cpu")
    scores = evaluate_policy(
        saved.run, saved.learner.select_eval_actions, [saved.run.seed, len(curve)]
    )
    assert sum(scores) / len(scores) == curve["score"].iloc[-1] > 0
    assert "over 2 games" in particleq_deep("evaluate", folder).output


def test_video_has_every_frame_of_the_game(trained, tmp_path):
    video = tmp_path / "my game's.mp4"
    assert particleq_deep("video", trained[0], video).exit_code == 0
    with imageio.get_reader(video) as reader:
        assert reader.count_frames() >= 4 * 120
        assert reader.get_data(100).shape == (210, 160, 3)


def test_status_shows_the_step_and_score(trained):
    folder, curve = trained
    expected = f"step 200 of 200, score {curve['score'].iloc[-1]:.1f}"
    assert expected in particleq_deep("status", folder).output


def test_a_file_that_is_no_agent_is_refused(tmp_path):
    (tmp_path / "agent.safetensors").write_bytes(b"not an agent")
    with pytest.raises(UserError, match="not a saved agent"):
        load_agent(tmp_path)


def test_a_users_agent_and_task_train_resume_and_play_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("poles.py").write_text(
        "import gymnasium as gym\n"
        "gym.register('Pole-v0', gym.spec('CartPole-v1').entry_point, max_episode_steps=9)\n"
    )
    own = ["--agent-file", Path(__file__).parents[2] / "examples" / "random_distillation.py"]
    small = [f"--set={pair}" for pair in ("steps=50", "warmup_steps=10", "eval_steps=1")]
    assert (
        "Finished"
        in particleq_deep("train", "poles:Pole-v0", "dqn_rnd", *own, *small, "--folder=run").output
    )
    assert "add --import poles" in particleq_deep("evaluate", "run", *own).output
    own += ["--import", "poles"]
    assert "multiple of epoch_steps" in particleq_deep("resume", "run", "--steps=70", *own).output
    assert "Resuming at step 50" in particleq_deep("resume", "run", "--steps=100", *own).output
    assert "over 8 games" in particleq_deep("evaluate", "run", *own).output
