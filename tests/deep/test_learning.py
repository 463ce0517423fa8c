"""Every value-based agent learns a task that needs values passed back over three steps."""

import numpy as np
import pytest
import torch

from particleq.deep.learners.learner import build_learner
from particleq.deep.registry import ALGORITHMS

LEARNING = {
    "warmup_steps": 1000,
    "replay_capacity": 2000,
    "batch_size": 32,
    "update_every": 1,
    "gamma": 0.9,
    "optimizer": "adam",
    "learning_rate": 3e-3,
    "atoms": 21,
    "q_min": 0,
    "q_max": 2,
}
STATES = np.eye(4, dtype=np.float32)[:3, None]
Q_LEARNERS = [
    name for name, parts in ALGORITHMS.items() if parts.learner == ALGORITHMS["dqn"].learner
]
PLAIN = [name for name in Q_LEARNERS if not ALGORITHMS[name].bonus]
CASES = [
    *((name, {}) for name in PLAIN),
    ("boot_dqn", {"mask_probability": 0.5}),
    ("p_dqn_w_m", {"start": "spaced_bias"}),
    ("p_dqn_w_m", {"start": "spaced_prior"}),
    ("boot_dqn", {"num_envs": 25, "double_targets": False}),
    ("p_dqn_w_w", {"num_envs": 25, "output_bias_init": "glorot"}),
    ("double_dqn", {"num_envs": 3}),
    # Longer returns are those of the policy that played, so random play must leave the replay.
    (
        "dqn",
        {"return_steps": 2, "monte_carlo_mix": 0.1, "replay_capacity": 300, "final_epsilon": 0},
    ),
]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("algorithm", "settings"), CASES, ids=str)
def test_agent_learns_the_code_and_its_values(small_run, algorithm, settings, device):
    run = small_run(algorithm=algorithm, **LEARNING | settings)
    learner = build_learner(run, torch.device(device))
    learner.train(600)
    assert learner.select_eval_actions(STATES, np.random.default_rng(0)).tolist() == [2, 0, 1]
    outputs = learner.outputs(STATES)
    means = (
        outputs.softmax(-1) @ torch.linspace(0, 2, 21) if algorithm == "c51" else outputs.mean(-1)
    )
    assert means.amax(dim=1).tolist() == pytest.approx([0.81, 0.9, 1], abs=0.05)
