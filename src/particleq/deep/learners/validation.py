"""Checks the shapes that a user's parts return. Broadcasting would hide a wrong one."""

import numpy as np
from torch import Tensor

from particleq.deep import policies
from particleq.deep.agent import load_part
from particleq.deep.settings import Run
from particleq.errors import UserError


def _check_shape(part: str, result: Tensor, *expected: int) -> None:
    if result.shape != expected:
        raise UserError(f"The agent's {part} gives the shape {(*result.shape,)}, not {expected}.")


def check_output_shapes(run: Run, outputs: Tensor, score_shape: tuple[int, int]) -> None:
    """Apply the policies and the target of `run` to its network's `outputs`.

    Args:
        run: Of a Q-learner.
        outputs: For one batch of observations.
        score_shape: The size of that batch, and the number of actions.

    Raises:
        UserError: Names the first part whose result has the wrong shape.
    """
    _check_shape("network", outputs, *score_shape, outputs.shape[-1])
    context = policies.Context(run.settings, np.random.default_rng(0))
    for part in ("policy", "offline_policy"):
        _check_shape(part, load_part(getattr(run.agent, part))(outputs, context), *score_shape)
    values = load_part(run.agent.target)(outputs, lambda: outputs, run.settings)
    width = values.shape[-1] if values.ndim == 2 else outputs.shape[-1]
    _check_shape("target", values, score_shape[0], width)
