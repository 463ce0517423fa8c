"""`SparseModel` at the sizes at which it splits its work into tasks."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from particleq.deep.hyperparameters import Ensemble
from particleq.deep.learners.cpu import kernels
from particleq.deep.learners.cpu.convolutions import ThreadedTrunk
from particleq.deep.learners.cpu.model import SparseModel
from particleq.deep.learners.cpu.simd import STRIP
from particleq.deep.learners.cpu.threads import set_thread_count
from particleq.deep.learners.models import Model
from particleq.deep.learners.network import ImageTrunk, QNetwork

SCREENS = (4, 84, 84)


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


def draw_screens(count):
    return torch.randint(256, (count, *SCREENS), dtype=torch.uint8)


def make_network(optimizer):
    """Its 392 inputs and 3,500 units give several tasks, and a remainder, in every kernel."""
    rates = {"learning_rate": 1e-4, "rmsprop_decay": 0.5, "optimizer_epsilon": 1e-3}
    settings = Ensemble(head_units=700, filters=(4, 4, 8), optimizer=optimizer, **rates)
    return QNetwork(SCREENS, 3, settings, heads=5), settings


def train_model(model, batches):
    for batch in batches:
        coefficients = torch.from_numpy(model.optimizer.next_coefficients())
        model.descend(batch, lambda outputs: (outputs[:, 1] - 1).square().mean(), coefficients)


@pytest.mark.parametrize(("input_count", "unit_count"), [(90, 70), (333, 4200)])
@pytest.mark.parametrize("density", [0, 0.05, 1])
def test_hidden_forward_is_correct_and_independent_of_the_batch(input_count, unit_count, density):
    set_thread_count(3)
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((70, input_count), np.float32)
    inputs *= rng.random(inputs.shape) < density
    weights = rng.standard_normal((input_count, unit_count), np.float32)
    biases = rng.standard_normal(unit_count, np.float32)
    padded_weights = np.pad(weights, [(0, 0), (0, STRIP)])
    hidden = kernels.hidden_forward(inputs, padded_weights, biases)
    expected = np.maximum(inputs.astype(float) @ weights + biases, 0)
    np.testing.assert_allclose(hidden[:, :unit_count], expected, atol=2e-4)
    assert not hidden[:, unit_count:].any()
    for batch_size in (1, 9, 32):
        result = kernels.hidden_forward(inputs[:batch_size], padded_weights, biases)
        np.testing.assert_array_equal(result, hidden[:batch_size])


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam"])
def test_results_equal_autograd_and_do_not_depend_on_the_thread_count(optimizer):
    network, settings = make_network(optimizer)
    batches, observations = [draw_screens(size) for size in (32, 33, 5)], draw_screens(320)
    results = []
    for count in (1, 2, 5):
        set_thread_count(count)
        model = SparseModel(copy.deepcopy(network), torch.float32, settings)
        train_model(model, batches)
        outputs = [model(observations[:size]) for size in (1, 64, 320)]
        results.append((outputs, model.optimizer.state_dict(), model.gradient_norm()))
        assert_close(results[-1], results[0], rtol=0, atol=0)

    reference = Model(copy.deepcopy(network), torch.float32, settings)
    train_model(reference, batches)
    assert_close(outputs[-1], reference(observations), rtol=1e-3, atol=1e-4)
    for name, expected in reference.network.state_dict().items():
        error = expected.dist(model.network.state_dict()[name])
        assert error < 1e-2 * expected.dist(network.state_dict()[name]), name


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("modification", [None, "extra_layer", "frozen_layer"])
def test_threaded_trunk_equals_autograd(dtype, modification):
    set_thread_count(2)
    trunk = ImageTrunk(SCREENS, Ensemble(filters=(4, 8, 8))).to(dtype)
    if modification == "extra_layer":
        trunk.layers.append(nn.Tanh())
    trunk.layers[0].requires_grad_(modification != "frozen_layer")
    reference, threaded = copy.deepcopy(trunk), ThreadedTrunk(trunk)
    observations, gradient = draw_screens(40), torch.randn(40, trunk.features)
    features, expected = threaded.compute_features(observations), reference(observations).float()
    with torch.no_grad():  # double targets evaluate the online network at this point
        threaded.compute_features(draw_screens(20))
    threaded.backpropagate(features, gradient)
    expected.backward(gradient)
    tolerance = 1e-5 if dtype == torch.float32 else 2e-2
    assert features.dist(expected) <= tolerance * expected.norm()
    for parameter, other in zip(trunk.parameters(), reference.parameters(), strict=True):
        if other.grad is None:
            assert parameter.grad is None
        else:
            assert parameter.grad.stride() == other.grad.stride()
            assert parameter.grad.dist(other.grad) <= tolerance * other.grad.norm()
