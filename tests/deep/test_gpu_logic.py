"""What can be checked of the GPU path without a GPU. It is no substitute for `test_gpu.py`."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from particleq.deep.agent import DeepAgent
from particleq.deep.device_function import CompiledFunction
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.learner import build_learner
from particleq.deep.learners.optimizer import Optimizer, _Row, _step_rows
from particleq.deep.registry import ALGORITHMS

META = torch.device("meta")
"""Tensors here have no values, so reading one fails, as it would in a graph's capture."""


def update_without_values(run):
    learner = build_learner(run, META)
    learner.outputs = lambda observations: torch.zeros(len(observations), 4, 1)  # is on the host
    if learner.frames:
        learner.q_update.batches_targets = True  # as on a GPU
        frames, zeros = learner.example_observation[-1:], np.zeros(1, np.int64)
        for _ in range(9):
            learner.replay.add(zeros, frames, zeros, np.zeros(1), zeros > 0, np.ones((1, 1), bool))
    learner.update()
    learner._forward_call(learner.example_observation[None])
    return learner


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_real_update_reads_no_value_on_the_host(small_run, algorithm):
    precision = "float32" if algorithm == "boot_dqn_priors" else "bfloat16"
    run = small_run(algorithm=algorithm, start="spaced_prior", precision=precision, actors=2)
    weights = update_without_values(run).model.optimizer.parameters.values()
    assert all(weight.grad.dtype == weight.dtype for weight in weights)


def test_nor_does_that_of_the_authors_on_atari(small_run):
    learner = update_without_values(small_run("pong", protocol="published", precision="bfloat16"))
    assert learner.network.trunk.layers[0].weight.grad.dtype == torch.bfloat16


def test_an_update_that_reads_a_value_is_caught(small_run):
    peeking = DeepAgent("peeking", target=lambda outputs, *_: outputs[:, 0] * outputs.max().item())
    with pytest.raises(RuntimeError, match="meta"):
        update_without_values(small_run(algorithm=peeking))


@pytest.mark.parametrize("name", ["rmsprop", "adam"])
def test_the_rule_on_tensors_equals_the_compiled_loop(name):
    torch.manual_seed(0)
    settings = DeepSettings(optimizer=name, learning_rate=0.1)
    loop, tensors = (
        Optimizer(torch.nn.ParameterList([torch.linspace(-1, 1, 50)]), settings) for _ in range(2)
    )
    for gradient in torch.randn(3, 50):
        coefficients = torch.from_numpy(loop.next_coefficients())
        loop.step_array("0", gradient.numpy(), coefficients.numpy())
        tensors.step_tensors({"0": gradient}, coefficients)
    assert_close(tensors.masters, loop.masters)


def uncompilable(graph, inputs):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize("backend", ["aot_eager", uncompilable])
def test_the_fused_step_is_the_plain_one_with_or_without_a_compiler(backend, monkeypatch, caplog):
    def compile_with_backend(function, *, options, compile=torch.compile, **arguments):
        return compile(function, backend=backend, fullgraph=True, **arguments)

    monkeypatch.setattr(torch, "compile", compile_with_backend)
    values = torch.linspace(0.5, 2, 6)
    fused, plain = (
        [_Row(values.bfloat16(), values + 1, values + 2, values + 3, values.bfloat16())]
        for _ in range(2)
    )
    step, coefficients = CompiledFunction(_step_rows), torch.tensor([0.1, 0.01, 0.1, 0.05, 0])
    for _ in range(2):
        step(fused, coefficients)
        _step_rows(plain, coefficients)
    assert_close(fused, plain)
    assert not fused[0].master.equal(values + 1)
    assert caplog.text.count("Training will be slower") == (backend is uncompilable)
