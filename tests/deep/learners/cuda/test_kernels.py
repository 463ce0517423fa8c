"""The Triton kernels against autograd: on a GPU, in Triton's interpreter, and compiled for sm_90.

Triton chooses between interpreting and compiling when it is imported, so the checks without a GPU
run this file as a script.
"""

import copy
import os
import subprocess
import sys
from functools import partial
from unittest.mock import Mock, patch

import pytest
import torch
from torch.testing import assert_close

from particleq.deep.device_function import use_exact_convolutions
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.models import Model
from particleq.deep.learners.network import QNetwork, SpacedPrior

triton = pytest.importorskip("triton")

from particleq.deep.learners.cuda.model import CudaModel  # noqa: E402
from particleq.deep.learners.cuda.trunks import AutogradTrunk, DqnTrunk  # noqa: E402

ATARI_SHAPE = (4, 84, 84)
CASES = {
    # shape, batch, actions, heads, atoms, head_units, optimizer
    "atari": (ATARI_SHAPE, 2, 4, 2, 1, 24, "rmsprop"),
    "uneven": ((1, 5), 20, 18, 3, 1, 200, "rmsprop"),
    "atoms": ((1, 5), 7, 3, 2, 7, 16, "adam"),
}
GPU_CASES = CASES | {
    "thesis": (ATARI_SHAPE, 32, 4, 20, 1, 512, "rmsprop"),
    "atari_adam": (ATARI_SHAPE, 64, 18, 1, 51, 512, "adam"),
}


def create_models(case, device, dtype):
    """Return a model by autograd in float32, an equal one on the kernels, and a batch factory."""
    shape, batch, actions, heads, atoms, head_units, optimizer = GPU_CASES[case]
    torch.manual_seed(0)
    settings = DeepSettings(
        head_units=head_units, dense_units=70, optimizer=optimizer, optimizer_epsilon=1e-3
    )
    network = QNetwork(shape, actions, settings, heads, atoms)
    network.hidden_bias.data.normal_(std=0.1)
    network.output_bias.data.normal_(std=0.1)
    # Many features are then zero in one batch and not in the next.
    network.trunk.layers[-2].bias.data -= 0.1 if shape == ATARI_SHAPE else 0.4
    if case == "uneven":
        network.prior = SpacedPrior(5, actions, torch.linspace(-1, 1, heads))

    def draw_observations(count=batch):
        if shape == ATARI_SHAPE:
            return torch.randint(256, (count, *shape), dtype=torch.uint8).to(device)
        return torch.randn(count, *shape).to(device)

    network.to(device)
    expected = Model(copy.deepcopy(network), torch.float32, settings)
    actual = CudaModel(network, dtype, draw_observations(1)[0], settings)
    assert type(actual.trunk) is (DqnTrunk if shape == ATARI_SHAPE else AutogradTrunk)
    for model in (expected, actual):  # a start at 1 would hide errors in the mean squares
        for squares in model.optimizer.squares.values():
            squares.fill_(1e-3)
    return expected, actual, draw_observations


def create_loss(online, target=None):
    target = 0.5 * online() + 1 if target is None else target
    return lambda outputs: (outputs - target).square().sum() / len(outputs)


def get_relative_error(actual, expected):
    return float((actual.float() - expected).norm() / expected.norm())


def check_updates(case, device="cpu", dtype=torch.float32, tolerance=1e-3):
    expected, actual, draw_observations = create_models(case, device, dtype)
    initial = {name: weight.clone() for name, weight in expected.optimizer.masters.items()}
    skipped_counts = []
    # The interpreter takes seconds for an update of the convolutions.
    for index in [1] if (case, device) == ("atari", "cpu") else range(3):
        states, next_states = draw_observations(), draw_observations()
        target, losses = torch.randn_like(expected(states)), []
        for model in (expected, actual):
            coefficients = torch.from_numpy(model.optimizer.next_coefficients()).to(device)
            if index % 2:
                loss = model.descend_with_next_states(
                    states, next_states, create_loss, coefficients
                )
            else:
                loss = model.descend(states, create_loss(None, target), coefficients)
            losses.append(loss)
        assert_close(*losses, rtol=tolerance, atol=0)
        assert actual.gradient_norm() == pytest.approx(expected.gradient_norm(), rel=tolerance)
        skipped_counts.append(actual.feature_count - int(actual.active_row_count))
    assert actual.optimizer.adam or 0 < max(skipped_counts) < actual.feature_count

    for name, start in initial.items():
        changes = (model.optimizer.masters[name] - start for model in (actual, expected))
        assert get_relative_error(*changes) < tolerance, name
        squares = actual.optimizer.squares[name]
        if name in actual.optimizer.idle:
            squares = squares * 0.95 ** actual.optimizer.idle[name]
        assert get_relative_error(squares, expected.optimizer.squares[name]) < tolerance, name
    frozen = CudaModel(copy.deepcopy(actual.network), dtype, states[0])
    observations = draw_observations(1 if device == "cpu" else 130)
    assert get_relative_error(frozen(observations), expected(observations)) < tolerance


def check_compilation():
    """Compile every launch of the thesis's update, and run none."""
    from triton.backends.compiler import GPUTarget

    driver = Mock(get_current_target=lambda: GPUTarget("cuda", 90, 32), get_current_device=int)
    triton.runtime.driver.set_active(driver)
    kernels = {}

    def compile_kernel(function, grid, *arguments, **options):
        kernel = function.run(*arguments, grid=grid, warmup=True, **options)
        kernels.setdefault(function.__name__, []).append(kernel)

    def get_launcher(function, grid):
        return partial(compile_kernel, function, grid)

    with patch.object(triton.JITFunction, "__getitem__", get_launcher):
        for dtype in (torch.bfloat16, torch.float32):
            kernels.clear()
            _, model, draw_observations = create_models("thesis", "cpu", dtype)
            model.descend(draw_observations(), torch.sum, torch.zeros(5))
            assert len(kernels) == 11
            for name, kernel in ((name, k) for name, own in kernels.items() for k in own):
                assert ".target sm_90" in kernel.asm["ptx"]
                assert "tf32" not in kernel.asm["ptx"], name
                assert kernel.metadata.shared <= 99 * 1024, name  # the limit of sm_86 and sm_89
            assert ("mma" in kernels["backward_hidden"][0].asm["ptx"]) == (dtype == torch.bfloat16)


def run_script(*arguments, **environment):
    command = [sys.executable, __file__, *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_interpreted_kernels_match_autograd():
    run_script(*CASES, TRITON_INTERPRET="1")


def test_kernels_compile_for_sm_90_without_tf32():
    run_script()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.15)])
@pytest.mark.parametrize("case", GPU_CASES)
def test_gpu_kernels_match_autograd(case, dtype, tolerance):
    with use_exact_convolutions():
        check_updates(case, "cuda", dtype, tolerance)


if __name__ == "__main__":
    for case in sys.argv[1:]:
        check_updates(case)
    if not sys.argv[1:]:
        check_compilation()
