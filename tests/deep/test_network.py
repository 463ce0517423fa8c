"""The network, the optimizer and the sparse kernels, against plain PyTorch."""

import copy
import math

import pytest
import torch
from torch.testing import assert_close

from particleq.deep.hyperparameters import Ensemble
from particleq.deep.learners.cpu.model import SparseModel
from particleq.deep.learners.models import Model
from particleq.deep.learners.network import QNetwork, ensemble
from particleq.deep.learners.optimizer import Optimizer

SCREENS = (4, 84, 84)
SMALL = {"heads": 3, "head_units": 16, "filters": (8, 8, 8)}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def screens():
    return torch.randint(256, (6, *SCREENS), dtype=torch.uint8)


def gradients(network, outputs):
    network.zero_grad()
    outputs.square().sum().backward()
    return {name: weight.grad.float().clone() for name, weight in network.named_parameters()}


def test_default_network_has_the_thesis_sizes_and_glorot_weights():
    network = ensemble(SCREENS, 18, Ensemble())
    assert network.hidden_weight.shape == (20, 512, 3136)
    assert network(screens()).shape == (6, 18, 20)
    assert network.hidden_weight.max().item() == pytest.approx(math.sqrt(6 / (3136 + 512)))
    assert not any(weight.any() for name, weight in network.named_parameters() if "bias" in name)


def test_fused_heads_equal_a_list_of_heads_with_the_trunk_gradient_divided():
    fused, batch = ensemble(SCREENS, 4, Ensemble(**SMALL)), screens()
    torch.nn.init.normal_(fused.hidden_bias)
    torch.nn.init.normal_(fused.output_bias)
    plain = copy.deepcopy(fused)
    features = plain.trunk(batch)
    heads = [
        (features @ plain.hidden_weight[k].T + plain.hidden_bias[k].T).relu()
        @ plain.output_weight[k].T
        + plain.output_bias[k].T
        for k in range(3)
    ]
    expected = torch.stack(heads, dim=-1)
    assert_close(fused(batch), expected)
    ours = gradients(fused, fused(batch))
    for name, gradient in gradients(plain, expected).items():
        assert_close(ours[name], gradient / (3 if "trunk" in name else 1), atol=1e-4, rtol=1e-4)


def test_bfloat16_stays_close_to_float32():
    exact, batch = ensemble(SCREENS, 4, Ensemble(**SMALL)), screens()
    rough = copy.deepcopy(exact)
    Model(rough, torch.bfloat16)
    assert rough(batch).dtype == torch.float32
    assert (rough(batch) - exact(batch)).norm() < 0.02 * exact(batch).norm()
    ours = gradients(rough, rough(batch))
    for name, gradient in gradients(exact, exact(batch)).items():
        assert torch.cosine_similarity(ours[name].flatten(), gradient.flatten(), dim=0) > 0.98


@pytest.mark.parametrize("start", ["spaced_bias", "spaced_prior"])
def test_spaced_starts_are_even_at_every_state_and_action(start):
    network = ensemble((1, 7), 2, Ensemble(heads=5, start=start, q_min=0, q_max=8))
    network.output_weight.data.zero_()
    outputs = network(torch.eye(7)[:, None])
    assert_close(outputs.sort().values, torch.arange(0.0, 10, 2).expand(7, 2, 5))
    # A prior is more than a bias only if the heads take other offsets in other states.
    assert (len(outputs.flatten(0, 1).unique(dim=0)) > 1) == (start == "spaced_prior")


def take_steps(settings, start, steps, dtype=torch.float32):
    weight = torch.nn.Parameter(start.clone())
    optimizer = Optimizer(torch.nn.ParameterList([weight]), settings)
    weight.data = weight.data.to(dtype)
    for gradient in steps:
        weight.grad = gradient.to(dtype)
        optimizer.step(torch.from_numpy(optimizer.next_coefficients()))
    return weight.detach(), optimizer.masters["0"]


def test_rmsprop_has_tensorflows_form():
    settings = Ensemble(learning_rate=0.1, rmsprop_decay=0.5, optimizer_epsilon=4)
    weight, _ = take_steps(settings, torch.zeros(1), torch.tensor([[3.0], [-1.0]]))
    # The mean square goes 1 -> 5 -> 3, and epsilon is under the root.
    assert weight.item() == pytest.approx(-0.1 * 3 / math.sqrt(9) + 0.1 / math.sqrt(7))


def test_the_rate_falls_in_a_straight_line_to_its_late_share():
    settings = Ensemble(learning_rate=1, late_rate_share=0.25, late_rate_updates=3)
    optimizer = Optimizer(torch.nn.Linear(1, 1), settings)
    assert [optimizer.next_coefficients()[0] for _ in range(4)] == [0.75, 0.5, 0.25, 0.25]


def test_adam_equals_torchs():
    start, steps = torch.randn(100), torch.randn(20, 100)
    theirs = torch.nn.Parameter(start.clone())
    reference = torch.optim.Adam([theirs], lr=0.01, eps=0.1)
    for theirs.grad in steps:
        reference.step()
    settings = Ensemble(optimizer="adam", learning_rate=0.01, optimizer_epsilon=0.1)
    assert_close(take_steps(settings, start, steps)[0], theirs.detach())


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam"])
def test_bfloat16_weights_are_the_rounded_float32_masters(optimizer):
    settings = Ensemble(optimizer=optimizer)
    start, steps = torch.randn(1000), torch.randn(5, 1000).bfloat16()
    working, master = take_steps(settings, start, steps, torch.bfloat16)
    assert_close(master, take_steps(settings, start, steps)[0])
    assert torch.equal(working, master.bfloat16())


def descend(models, observations):
    wanted = torch.randn_like(models[0](observations))
    return [
        model.descend(
            observations,
            lambda outputs: (outputs - wanted)[:, 1].square().sum(),
            torch.from_numpy(model.optimizer.next_coefficients()),
        )
        for model in models
    ]


def sparse_batch(shape):
    """Of two, so that many features sit out for several updates."""
    if len(shape) > 2:
        return torch.randint(256, (2, *shape), dtype=torch.uint8)
    return torch.randn(2, *shape) * (torch.rand(2, *shape) < 0.3)


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam"])
@pytest.mark.parametrize(
    ("shape", "heads", "units", "atoms"),
    [(SCREENS, 5, 500, 1), ((1, 90), 1, 7, 5), ((1, 90), 3, 128, 2), ((1, 2, 9, 9), 2, 30, 1)],
)
def test_the_sparse_update_equals_plain_autograd(optimizer, shape, heads, units, atoms):
    rates = {"learning_rate": 1e-3, "rmsprop_decay": 0.5, "optimizer_epsilon": 1e-3}
    settings = Ensemble(head_units=units, filters=(4, 4, 4), optimizer=optimizer, **rates)
    network = QNetwork(shape, 3, settings, heads, atoms)
    start = copy.deepcopy(network.state_dict())
    plain = Model(copy.deepcopy(network), torch.float32, settings)
    sparse = SparseModel(network, torch.float32, settings)
    for _ in range(8):
        assert_close(*descend([plain, sparse], sparse_batch(shape)), rtol=1e-3, atol=1e-5)
        assert sparse.gradient_norm() == pytest.approx(plain.gradient_norm(), rel=1e-3)
    for name, weight in plain.network.state_dict().items():
        assert weight.dist(network.state_dict()[name]) < 1e-3 * weight.dist(start[name])

    # A GPU that takes the run over lets the idle mean squares catch up.
    assert sparse.optimizer.idle["hidden_weight"].any() == (optimizer == "rmsprop")
    expected = copy.deepcopy(plain.optimizer.squares)
    plain.optimizer.load_state_dict(sparse.optimizer.state_dict())
    assert_close(plain.optimizer.squares, expected, rtol=1e-2, atol=1e-6)
