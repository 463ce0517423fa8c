"""The captured and compiled GPU path, against the CPU. Skipped where there is no GPU."""

import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors.torch import load_file
from torch.testing import assert_close

from particleq.deep.learners.learner import build_learner
from particleq.deep.registry import ALGORITHMS
from particleq.deep.results import AGENT
from particleq.deep.run import train
from particleq.deep.saved_agent import load_agent

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def weights(learner):
    return torch.cat(
        [weight.flatten() for weight in learner.model.optimizer.masters.values()]
    ).cpu()


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.03), ("bfloat16", 0.2)])
def test_gpu_updates_move_the_weights_as_the_cpu_does(small_run, optimizer, precision, tolerance):
    moves = []
    for device, own in [("cpu", "float32"), ("cuda", precision)]:
        run = small_run("breakout", optimizer=optimizer, optimizer_epsilon=1e-3, precision=own)
        learner = build_learner(run, torch.device(device))
        learner.train(0)
        before = weights(learner)
        for _ in range(12):  # most of them replayed from the graph
            learner.update()
        moves.append(weights(learner) - before)
    assert (moves[1] - moves[0]).norm() < tolerance * moves[0].norm()


@pytest.mark.parametrize("algorithm", ["p_dqn_w_w", "p_dqn_w_m", "boot_dqn", "p_dqn_plus"])
def test_blocks_of_updates_match_the_cpu_in_float32(small_run, algorithm):
    settings = {"num_envs": 60, "replay_capacity": 500, "target_every": 40, "warmup_steps": 300}
    run = small_run("breakout", algorithm, filters=(32, 64, 64), precision="float32", **settings)
    changes = []
    for device in ("cpu", "cuda"):
        learner = build_learner(run.changed(optimizer_epsilon=1e-3), torch.device(device))
        learner.train(-60)  # up to here, all actions are random
        before = weights(learner)
        for _ in range(6):
            learner.update()
        changes.append(weights(learner) - before)
    assert (type(learner.model).__name__, learner.block_size) == ("CudaModel", 5)
    assert learner.q_update.batches_targets == (ALGORITHMS[algorithm].target != "targets:double")
    assert (changes[1] - changes[0]).norm() < 0.01 * changes[0].norm()


def test_a_gpu_run_depends_on_neither_workers_nor_interruptions(small_run, tmp_path):
    settings = {"num_envs": 24, "replay_capacity": 300, "target_every": 40, "eval_steps": 200}
    run = small_run("breakout", protocol="published", filters=(32, 64, 64), steps=600, **settings)
    expected = train(run, tmp_path / "whole", device="cuda")
    train(run.changed(steps=300), tmp_path / "resumed", device="cuda", threads=4)
    assert_frame_equal(train(run, tmp_path / "resumed", device="cuda", threads=3), expected)
    assert_close(
        *(load_file(tmp_path / name / AGENT) for name in ("resumed", "whole")), rtol=0, atol=0
    )


def test_a_run_moves_between_gpu_and_cpu(small_run, tmp_path):
    for steps, device in [(100, "cuda"), (200, "cpu"), (300, "cuda")]:
        scores = train(small_run("breakout", steps=steps), tmp_path, device=device)
    assert scores["step"].tolist() == [0, 100, 200, 300]
    assert len(scores.attrs["made_with"]) == 2
    assert load_agent(tmp_path, "cpu").step == 300
