"""The parts of `p_dqn_plus` and of Bootstrapped DQN with prior networks."""

import numpy as np
import pytest
import torch

from particleq.deep.hyperparameters import PriorNetworks, Waves
from particleq.deep.learners.cpu.model import SparseModel
from particleq.deep.learners.models import Model
from particleq.deep.learners.prior_networks import PriorEnsemble
from particleq.deep.learners.sweeps import SegmentReplay, swept
from particleq.deep.learners.waves import WavePrior, hope, particle_network
from particleq.deep.losses import Outcome


def test_the_prior_is_continuous_and_as_wide_everywhere():
    torch.manual_seed(0)
    prior, x = WavePrior(3, 2, Waves(wave_frequency=3)), 2 * torch.randn(200, 1, 3)
    assert prior(x).mean(dim=-1).numpy() == pytest.approx(0, abs=1e-5)
    assert prior(x).square().mean(dim=-1).numpy() == pytest.approx(0.5, abs=1e-5)
    assert (prior(x + 1e-4) - prior(x)).abs().max() < 1e-2 < (prior(x + 1) - prior(x)).abs().mean()


def test_hope_goes_from_q_max_to_the_mean_as_the_particles_close_up():
    spreads = torch.tensor([1, 0.3, 0.15, 0]).sqrt()[:, None] * torch.tensor([-1.0, 1.0])
    assert hope(2 + spreads, Waves(q_max=10)).tolist() == pytest.approx([10, 10, 2 + 8 / 16, 2])
    assert hope(20 + spreads, Waves(q_max=10)).tolist() == pytest.approx([20] * 4)
    assert hope(20 + spreads, Waves(q_max=10, q_max_is_bound=True)).tolist() == [10] * 4


@pytest.mark.parametrize(
    ("steps", "weight", "expected"),
    [
        (1, 1, [9, 9, 9, 7]),
        (2, 1, [5.5, 4, 9, 7]),
        (3, 1, [3, 4, 9, 7]),
        (3, 0.5, [6.375, 5.5, 9, 7]),
        (3, 0, [9, 9, 9, 7]),
    ],
)
def test_a_sweep_carries_an_ending_back_but_keeps_better_actions(steps, weight, expected):
    """Rows 0 to 2 are an episode that takes action 0. It ends with 2, and row 1 had 4 on offer."""
    values = torch.tensor([[9.0, 0], [9, 4], [9, 0], [7, 0]])
    rewards, discounts = torch.tensor([[[1.0], [1], [2], [0]], [[0.5], [0.5], [0], [0.5]]])
    goes_on = torch.tensor([[True], [True], [False], [False]])
    outcome, actions = Outcome(rewards, discounts, torch.ones(4, 1)), torch.zeros(4, dtype=int)
    settings = Waves(segment_steps=steps, sweep_weight=weight)
    assert swept(values, actions, goes_on, outcome, settings).flatten().tolist() == expected


@pytest.mark.parametrize("kind", [Model, SparseModel])
def test_the_input_gain_keeps_the_first_function_and_multiplies_its_steps(kind):
    x, outputs, moved = torch.eye(3)[:, None], [], []
    for gain in (1, 10):
        torch.manual_seed(0)
        settings = Waves(input_gain=gain, optimizer="adam", head_units=8)
        model = kind(particle_network((1, 3), 2, settings), torch.float32, settings)
        weight = model.network.get_parameter("trunk.layers.1.weight")
        before = weight.detach().clone()
        outputs.append(model(x))
        model.descend(x, torch.sum, torch.from_numpy(model.optimizer.next_coefficients()))
        moved.append(model.network.trunk.gain * float((weight.detach() - before).abs().max()))
    torch.testing.assert_close(*outputs)
    assert moved == pytest.approx([2.5e-4, 2.5e-3], rel=1e-3)


def test_minibatches_are_stretches_and_half_of_them_are_recent():
    settings = Waves(replay_capacity=500, batch_size=16, segment_steps=4, recent_steps=10)
    replay = SegmentReplay(np.zeros((1, 1), np.float32), 1, settings, torch.device("cpu"))
    for step in range(730):
        zeros, frames = np.zeros(1, np.int64), np.full((1, 1), step, np.float32)
        replay.add(zeros, frames, zeros, np.full(1, float(step)), zeros > 0, np.ones((1, 1), bool))
    rng = np.random.default_rng(0)
    steps = np.array([replay.sample(rng).returns.reshape(4, 4) for _ in range(3000)])
    assert set(np.diff(steps).flat) == {0, 1} and np.diff(steps).mean() > 0.85
    assert steps[:, :2].min() == 716 and set(steps[:, 2:].flat) == set(range(230, 729))


def test_members_with_prior_networks_share_nothing_and_keep_their_priors():
    network = PriorEnsemble((1, 3), 2, PriorNetworks(heads=4, dense_units=5, head_units=5))
    network(torch.randn(6, 1, 3))[..., 1].sum().backward()
    assert all(weight.grad is None for weight in network.prior.parameters())
    moved = [weight.grad.flatten(1).any(dim=1).tolist() for weight in network.trained.parameters()]
    assert moved == [[False, True, False, False]] * 6
