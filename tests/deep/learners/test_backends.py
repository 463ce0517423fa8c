"""The choice of a backend, and the settings for the authors' unknown flags."""

import pytest
import torch

from particleq.deep import targets
from particleq.deep.hyperparameters import Bootstrapped
from particleq.deep.learners import backends
from particleq.deep.learners.network import ensemble


@pytest.mark.parametrize(("capability", "warning_count"), [((7, 5), 0), ((9, 0), 1)])
def test_an_old_gpu_or_a_failing_compiler_gets_no_kernels(
    monkeypatch, caplog, capability, warning_count
):
    triton = pytest.importorskip("triton")

    def fail_to_compile(*_, **__):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(triton.JITFunction, "run", fail_to_compile)
    assert not backends._can_run_kernels.__wrapped__(torch.device("cpu"))
    assert caplog.text.count("Failed to find C compiler") == warning_count


@pytest.mark.parametrize(("init", "std"), [("zeros", 0), ("glorot", 18**-0.5)])
def test_glorot_output_biases_have_the_spread_of_tensorflows(init, std):
    torch.manual_seed(0)
    settings = Bootstrapped(heads=200, head_units=2, output_bias_init=init)
    assert ensemble((1, 3), 18, settings).output_bias.std().item() == pytest.approx(std, rel=0.03)


@pytest.mark.parametrize(("double_targets", "expected"), [(True, 1), (False, 5)])
def test_without_double_targets_a_head_takes_its_own_maximum(double_targets, expected):
    outputs, settings = torch.tensor([[[1.0], [5.0]]]), Bootstrapped(double_targets=double_targets)
    assert targets.double(outputs, lambda: -outputs, settings).item() == expected
