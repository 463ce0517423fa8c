"""Chooses the fastest `Model` for a network and its device."""

import logging
from functools import cache

import torch
from torch import Tensor, nn

from particleq.deep.hyperparameters import QSettings
from particleq.deep.learners.cpu.model import SparseModel
from particleq.deep.learners.models import Model
from particleq.deep.learners.network import QNetwork

MIN_COMPUTE_CAPABILITY = (8, 0)

logger = logging.getLogger(__name__)


def create_model(
    network: nn.Module, dtype: torch.dtype, example: Tensor, settings: QSettings, *, trained: bool
) -> Model:
    """Wrap `network` in the kernels of its device, or else in autograd.

    Args:
        network: Only a plain `QNetwork` has kernels.
        dtype: The precision of the run.
        example: An observation.
        settings: Of the run.
        trained: Whether the model gets an optimizer.
    """
    training = settings if trained else None
    if type(network) is QNetwork:
        weight = network.hidden_weight
        if weight.is_cpu:
            return SparseModel(network, dtype, training)
        if weight.is_cuda and _can_run_kernels(weight.device):
            from particleq.deep.learners.cuda.model import CudaModel

            if CudaModel.supports(network, settings.batch_size):
                return CudaModel(network, dtype, example, training)
    return Model(network, dtype, training)


@cache
def _can_run_kernels(device: torch.device) -> bool:
    if torch.cuda.get_device_capability(device) < MIN_COMPUTE_CAPABILITY:
        return False
    try:
        from particleq.deep.learners.cuda.head_kernels import list_active_rows

        list_active_rows[(1,)](*torch.zeros(3, 16, dtype=torch.int32, device=device), 16, False, 16)
    except Exception as error:  # Triton has no one class for a missing or failing compiler
        logger.warning(
            "Training will be slower: Triton cannot compile for this GPU, which takes a C "
            "compiler and Python.h (%s).",
            str(error).strip().partition("\n")[0],
        )
        return False
    return True
