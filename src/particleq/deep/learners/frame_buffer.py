"""The replay's frames, in a ring on the device."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from particleq.deep.devices import require_memory


class FrameBuffer:
    """Holds the newest `capacity` frames like `example`; `count` is how many it has been given."""

    def __init__(self, capacity: int, example: NDArray[Any], device: torch.device) -> None:
        require_memory(capacity * example.nbytes, device)
        dtype = torch.from_numpy(example).dtype
        self.data = torch.empty(capacity, *example.shape, dtype=dtype, device=device)
        self.count = 0
        self._host_data = self.data.numpy() if self.data.is_cpu else None
        # torch gathers element by element, so wide elements are several times as fast on a GPU.
        self._words = self.data.view(capacity, -1)
        if example.nbytes % 8 == 0:
            self._words = self._words.view(torch.int64)

    def extend(self, frames: NDArray[Any]) -> None:
        """Store `frames` over the oldest."""
        while len(frames):
            slot = self.count % len(self.data)
            block, frames = frames[: len(self.data) - slot], frames[len(self.data) - slot :]
            if self._host_data is not None:
                self._host_data[slot : slot + len(block)] = block
            else:
                source = torch.from_numpy(block)
                source = source.pin_memory() if self.data.is_cuda else source
                self.data[slot : slot + len(block)].copy_(source, non_blocking=True)
            self.count += len(block)

    def gather(self, slots: Tensor) -> Tensor:
        """Return the frames in `slots`, with the shape (*slots.shape, *frame.shape)."""
        if self._host_data is not None:
            return torch.from_numpy(self._host_data.take(slots.numpy(), axis=0))
        frames = self._words.index_select(0, slots.flatten()).view(self.data.dtype)
        return frames.view(*slots.shape, *self.data.shape[1:])
