"""Calls a function of tensors from the host, at the least cost for each call on a GPU."""

import gc
import inspect
import logging
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

EAGER_CALLS = 3
_ALIGNMENT = 256
# Autotuning would let timings choose the order of a sum.
_COMPILE_OPTIONS: dict[str, Any] = {"deterministic": True, "compile_threads": 1}

logger = logging.getLogger(__name__)


class CompiledFunction:
    """A function of tensors as few kernels, or as it is written where torch cannot compile it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._current: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if not self._current:
            self._current = torch.compile(self._function, dynamic=False, options=_COMPILE_OPTIONS)
        try:
            return self._current(*arguments)
        except torch._dynamo.exc.TorchDynamoException as error:
            logger.warning(
                "Training will be slower: torch cannot compile for this GPU, which takes a C "
                "compiler and Python.h (%s).",
                str(error).strip().partition("\n")[0],
            )
            self._current = self._function
            return self._function(*arguments)


class DeviceFuture(NamedTuple):
    """A tensor that may still be on its way to the host."""

    tensor: Tensor
    event: Any = None
    rows: NDArray[np.int64] | None = None

    def is_ready(self) -> bool:
        return self.event is None or self.event.query()

    def get_result(self) -> Tensor:
        """Wait for the tensor, and return it."""
        if self.event is None:
            return self.tensor
        self.event.synchronize()
        return torch.from_numpy(self.tensor.numpy()[self.rows])


class _CudaGraph:
    """One shape of call. Its inputs are views of one buffer, which one transfer fills."""

    def __init__(self, arrays: tuple[NDArray[Any], ...], device: torch.device) -> None:
        sizes = [-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in arrays]
        self.offsets = np.cumsum([0, *sizes]).tolist()
        self.buffer = torch.empty(self.offsets.pop(), dtype=torch.uint8, device=device)
        self.inputs = [
            self.buffer[offset:][: array.nbytes]
            .view(torch.from_numpy(array).dtype)
            .view(array.shape)
            for offset, array in zip(self.offsets, arrays, strict=True)
        ]
        self.call_count = 0
        self.graph: Any = None

    def upload(self, arrays: tuple[NDArray[Any], ...]) -> None:
        # torch reuses a pinned block only once its transfer has finished.
        pinned = torch.empty(len(self.buffer), dtype=torch.uint8, pin_memory=True)
        memory = pinned.numpy()
        for offset, array in zip(self.offsets, arrays, strict=True):
            np.ndarray(array.shape, array.dtype, memory, offset)[...] = array
        self.buffer.copy_(pinned, non_blocking=True)

    def run(self, function: Callable[..., Tensor], capture_stream: Any) -> Tensor:
        self.call_count += 1
        if self.call_count <= EAGER_CALLS:  # libraries allocate on their first use of a stream
            with _use_stream(capture_stream), use_exact_convolutions():
                return function(*self.inputs)
        if self.graph is None:
            graph = torch.cuda.CUDAGraph()
            with (
                _pause_garbage_collection(),
                use_exact_convolutions(),
                torch.cuda.graph(graph, stream=capture_stream),
            ):
                self.output = function(*self.inputs)
            self.graph = graph
        self.graph.replay()
        return self.output


class DeviceFunction:
    """Calls a function of tensors with NumPy arrays, of which it sees only a few shapes.

    On a GPU each shape of call is captured as a CUDA graph and replayed, so its hundreds of small
    kernels cost one launch. The function must not read values back to the host, and its result is
    overwritten by the next call.

    Args:
        function: If it is a method, it does not keep its object alive. So a learner that wraps its
            own method is freed, with its replay and its graphs, when its run ends.
        device: Where the arrays are copied to.
        stream: A CUDA stream of its own for `submit`, so that it does not queue behind training.
    """

    def __init__(
        self, function: Callable[..., Tensor], device: torch.device, stream: Any = None
    ) -> None:
        self._get_function: Callable[[], Any] = (
            weakref.WeakMethod(function) if inspect.ismethod(function) else lambda: function
        )
        self.device, self.stream = device, stream
        self._is_cpu, self._is_cuda = device.type == "cpu", device.type == "cuda"
        self._graphs: dict[Any, _CudaGraph] = {}

    def __call__(self, *arrays: NDArray[Any]) -> Tensor:
        """Run the function once on `arrays`, and return its result on the device."""
        function = self._get_function()
        if self._is_cpu:
            return function(*map(torch.from_numpy, arrays))
        if not self._is_cuda:
            return function(*(torch.from_numpy(array).to(self.device) for array in arrays))
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self._graphs:
            self._graphs[shapes] = _CudaGraph(arrays, self.device)
        self._graphs[shapes].upload(arrays)
        # Graphs that were captured on one stream share cuBLAS's workspace, so they cannot overlap.
        return self._graphs[shapes].run(function, self.stream or _get_side_stream(self.device))

    def submit(self, batch: NDArray[Any], rows: NDArray[np.int64]) -> DeviceFuture:
        """Start computing the result for the given `rows` of `batch`, and its copy to the host."""
        if not self._is_cuda:
            return DeviceFuture(self(batch.take(rows, axis=0)))
        with torch.cuda.stream(self.stream):  # a graph has a fixed shape, so it takes every row
            result, event = self(batch).to("cpu", non_blocking=True), torch.cuda.Event()
            event.record()
        return DeviceFuture(result, event, rows)


@cache
def _get_side_stream(device: torch.device) -> Any:
    """CUDA cannot capture on the default stream."""
    return torch.cuda.Stream(device)


@contextmanager
def _use_stream(stream: Any) -> Iterator[None]:
    """Work on `stream`, in order with what comes before and after on the current one."""
    current = torch.cuda.current_stream()
    stream.wait_stream(current)
    with torch.cuda.stream(stream):
        yield
    current.wait_stream(stream)


def use_exact_convolutions() -> Any:
    """By default cuDNN rounds float32 to TF32, and may sum in any order."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """A graph that the cyclic collector frees during another's capture breaks that capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
