"""Nothing is lost: runs are killed, starved of disk and damaged, and still end up the same."""

import errno
import gc
import json
import resource
import shutil
import signal
import subprocess
import sys
import time

import filelock
import pytest
import torch
from pandas.testing import assert_frame_equal

from particleq.deep import checkpoints, results, stopping
from particleq.deep.learners.frame_buffer import FrameBuffer
from particleq.deep.learners.learner import build_learner
from particleq.deep.run import Interrupted, train
from particleq.deep.saved_agent import load_agent
from particleq.deep.settings import usable
from particleq.errors import UserError


def states(folder):
    return sorted(folder.glob("checkpoints/state-*"))


def final_state(folder):
    """All that the learner holds, and the replay's frames, as bytes."""
    learner = build_learner(results.read_run(folder), torch.device("cpu"))
    saved = checkpoints.Checkpoints(folder / "checkpoints", learner.frames).load()
    return checkpoints.encode([saved["learner"], learner.frames.data, learner.frames.count])


def assert_same_run(folder, other):
    assert final_state(folder) == final_state(other)
    for load in (results.load_scores, results.load_episodes):
        assert_frame_equal(load(folder), load(other))
    assert_frame_equal(
        *(results.load_metrics(f).drop(columns="steps_per_second") for f in (folder, other))
    )


def train_on_cpu(run, folder, **options):
    return train(run, folder, device="cpu", **options)


def stop_midway(run, folder, number):
    """Send a signal to a real training process, once it has saved four more checkpoints."""
    settings = usable(run.game, run.algorithm, run.settings.model_dump(mode="json"))
    command = [sys.executable, "-m", "particleq.deep", "train", run.game, run.algorithm]
    command += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    command += ["--folder", folder, "--device=cpu", "--checkpoint-minutes=0"]
    seen, deadline = set(states(folder)), time.monotonic() + 200
    wanted = len(seen) + 4
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while len(seen) < wanted and process.poll() is None and time.monotonic() < deadline:
            seen |= set(states(folder))
            time.sleep(0.005)
        process.send_signal(number)
        return process.communicate()[1], process.returncode


def test_a_run_killed_and_terminated_equals_an_uninterrupted_one(small_run, tmp_path):
    run = small_run(
        "breakout", protocol="published", steps=1500, epoch_steps=500, max_game_steps=170
    )
    whole, broken = tmp_path / "whole", tmp_path / "it's a $run"
    train_on_cpu(run, whole)

    assert stop_midway(run, broken, signal.SIGKILL)[1] == -signal.SIGKILL
    message, code = stop_midway(run, broken, signal.SIGTERM)
    assert code == 1
    assert "The same command resumes" in message
    partial = results.load_scores(broken)
    assert 0 < partial.attrs["step"] < 1500
    assert not (broken / results.final_scores_name(1500)).exists()

    train_on_cpu(run, broken)
    assert_same_run(broken, whole)


@pytest.fixture(scope="module")
def run(small_run):
    return small_run("CartPole-v1", "boot_dqn", mask_probability=0.5, optimizer="adam", steps=300)


@pytest.fixture(scope="module")
def shorter(run):
    return run.changed(steps=200)


@pytest.fixture(scope="module")
def whole(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    train_on_cpu(run, folder)
    return folder


@pytest.fixture
def begun(shorter, tmp_path):
    train_on_cpu(shorter, tmp_path, checkpoint_minutes=0)
    return tmp_path


def test_raising_the_budget_continues_and_lowering_it_loses_nothing(run, shorter, begun, whole):
    train_on_cpu(run, begun)
    assert train_on_cpu(shorter, begun)["step"].tolist() == [0, 100, 200]
    assert_same_run(begun, whole)


def test_a_run_saves_and_stops_ahead_of_its_jobs_end(run, tmp_path, whole, monkeypatch):
    monkeypatch.setattr(stopping, "job_end_time", time.time)
    with pytest.raises(Interrupted):
        train_on_cpu(run, tmp_path)
    assert states(tmp_path)
    monkeypatch.undo()
    train_on_cpu(run, tmp_path)
    assert_same_run(tmp_path, whole)


def test_a_run_keeps_the_precision_that_it_began_with(small_run, tmp_path, monkeypatch):
    for native, steps in [(False, 100), (True, 200)]:
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda has=native: {"avx512_bf16": has})
        run = small_run("breakout", steps=steps, eval_steps=0)
        assert train_on_cpu(run, tmp_path).attrs["precision"] == "float32"
    assert build_learner(run, torch.device("cpu")).precision == "bfloat16"
    assert load_agent(tmp_path, "cpu").learner.precision == "float32"


def test_a_finished_run_leaves_no_replay_alive(run, tmp_path):
    gc.collect()
    gc.disable()
    try:
        train_on_cpu(run, tmp_path)
        assert not [each for each in gc.get_objects() if type(each) is FrameBuffer]
    finally:
        gc.enable()


def test_a_damaged_checkpoint_falls_back_on_the_one_before(run, begun, whole, caplog):
    newest = states(begun)[-1]
    newest.write_bytes(newest.read_bytes()[:1000])
    (begun / "checkpoints" / ".state-half-written.tmp").write_bytes(b"half")
    train_on_cpu(run, begun)
    assert "is damaged" in caplog.text
    assert not list(begun.glob("checkpoints/.*"))
    assert_same_run(begun, whole)


def test_a_run_with_no_readable_checkpoint_is_not_started_again(run, begun):
    for file in begun.glob("checkpoints/frames-*"):
        file.write_bytes(b"rotten")
    with pytest.raises(UserError, match="No checkpoint"):
        train_on_cpu(run, begun)
    assert len(states(begun)) == 2


def test_a_write_that_fails_halfway_leaves_the_run_resumable(run, begun, whole):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (states(begun)[-1].stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(UserError, match=f"Errno {errno.EFBIG}.*resumes"):
            train_on_cpu(run, begun)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    train_on_cpu(run, begun)
    assert_same_run(begun, whole)


def test_a_finished_run_needs_no_checkpoints_and_is_never_overwritten(run, shorter, begun):
    before = results.load_scores(begun)
    shutil.rmtree(begun / "checkpoints")
    (begun / results.final_scores_name(200)).unlink()
    assert_frame_equal(train_on_cpu(shorter, begun), before)
    assert not states(begun)
    with pytest.raises(UserError, match="checkpoints are gone"):
        train_on_cpu(run, begun)


def test_other_settings_and_a_second_process_are_refused(run, begun, monkeypatch):
    monkeypatch.setattr("particleq.deep.run.LOCK_SECONDS", 0)
    other = run.changed(gamma=0.5)
    with pytest.raises(UserError, match=r"gamma was 0\.99, now 0\.5"):
        train_on_cpu(other, begun)
    with filelock.FileLock(begun / ".lock"), pytest.raises(UserError, match="Another process"):
        train_on_cpu(run, begun)


def test_too_little_disk_and_a_missing_gpu_are_reported_first(run, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="GPUs"):
        train(run, tmp_path, device="cuda:99")
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(UserError, match="GB free"):
        train_on_cpu(run, tmp_path)
    assert not (tmp_path / results.RUN).exists()


def test_a_loss_that_is_not_finite_stops_the_run(small_run, tmp_path):
    run = small_run(learning_rate=1e30, warmup_steps=20)
    with pytest.raises(UserError, match="diverged"):
        train_on_cpu(run, tmp_path)
    assert not states(tmp_path)


def test_a_run_stops_at_the_game_that_reaches_its_score(small_run, tmp_path):
    run = small_run(steps=10**6, warmup_steps=1000, stop_score=0.5, stop_window=2, eval_steps=0)
    assert train_on_cpu(run, tmp_path).attrs["solved"]
    scores = results.load_episodes(tmp_path)["score"].tolist()
    assert scores == [0] * (len(scores) - 1) + [1]
