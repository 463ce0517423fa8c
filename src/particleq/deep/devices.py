"""Where the network runs, and in which precision."""

import logging
import re

import torch

from particleq.deep.machine import Memory, device_name, free_memory, gigabytes
from particleq.errors import UserError

logger = logging.getLogger(__name__)


def usable_devices(name: str) -> list[torch.device]:
    """The devices that `auto`, `cpu`, `cuda` or `cuda:N` stands for, less unusable GPUs."""
    name = device_name(name)
    if name == "cpu" or (name == "auto" and not torch.cuda.device_count()):
        return [torch.device("cpu")]
    _, _, index = name.partition(":")
    indices = [int(index)] if index else range(max(torch.cuda.device_count(), 1))
    faults = {index: _gpu_fault(index) for index in indices}
    usable = [torch.device("cuda", index) for index, fault in faults.items() if not fault]
    reasons = " ".join(dict.fromkeys(filter(None, faults.values())))
    if not usable and name != "auto":
        raise UserError(f"Device {name!r} cannot be used. {reasons} Or set the device to cpu.")
    if reasons:
        logger.warning("%s Going on with %s.", reasons, "the other GPUs" if usable else "the CPU")
    return usable or [torch.device("cpu")]


def _gpu_fault(index: int) -> str | None:
    """Why this torch cannot train on a GPU, and what to do. It counts such cards all the same."""
    build, count = f"torch {torch.__version__}", torch.cuda.device_count()
    if not torch.backends.cuda.is_built():
        return f"This {build} is built without CUDA, so it sees no GPUs: install a CUDA build."
    if index >= count:
        return f"This {build} sees {count} GPUs: check with `nvidia-smi` the job and the driver."
    if not torch.cuda.is_available():
        return (
            f"The NVIDIA driver does not start CUDA {torch.version.cuda}, which {build} is built "
            "for, so it is probably too old: update it, or install a torch built for the CUDA "
            "version that `nvidia-smi` shows."
        )
    # A binary serves the later cards of its major version, and PTX (`compute_`) all later cards.
    card = torch.cuda.get_device_capability(index)
    kernels = re.findall(r"(sm|compute)_([0-9]+)([0-9])", " ".join(torch.cuda.get_arch_list()))
    if kernels and not any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in kernels
    ):
        return (
            f"GPU {index} ({torch.cuda.get_device_name(index)}) has compute capability "
            f"{card[0]}.{card[1]}, and {build} has kernels only for "
            f"{', '.join(dict.fromkeys(f'{major}.{minor}' for _, major, minor in kernels))}: "
            "install a build of torch that supports this card."
        )
    return None


def pick_device(name: str) -> torch.device:
    """The first of `usable_devices`. A GPU is made the current one."""
    device = usable_devices(name)[0]
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Resolve `auto` to bfloat16 where the hardware computes in it, else float32."""
    if precision == "auto":
        native = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if device.type == "cuda"
            else torch.cpu.get_capabilities().get("avx512_bf16", False)
        )
        precision = "bfloat16" if native else "float32"
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def describe(device: torch.device) -> str:
    """The name of the processor."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.cpu.get_capabilities().get('cpu_name') or 'unnamed'})"


def free_on(device: torch.device) -> Memory:
    """The memory that new tensors can take on `device`."""
    if device.type != "cuda":
        return free_memory()
    # The driver counts torch's cache as used, though torch would reuse or release it.
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + cached
    return Memory(free, f"GPU {device.index} ({describe(device)})")


def require_memory(size: int, device: torch.device) -> None:
    """Fail now, and not hours later when the replay has filled up."""
    free, under = free_on(device)
    if size > free:
        raise UserError(
            f"The replay needs {gigabytes(size)} of memory, and {under} has "
            f"{gigabytes(free)} free. Lower replay_capacity, or get more memory."
        )
