"""Checkpoints that survive a crash, a full disk and a damaged file.

A checkpoint is one safetensors file, and the compressed pieces of the replay's frames
that it lists. Pieces are shared between checkpoints, so each frame is written once. A
file's name ends in its checksum. The last two checkpoints are kept.
"""

import json
import logging
import os
import shutil
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch

from particleq.deep.learners.frame_buffer import FrameBuffer
from particleq.errors import UserError
from particleq.storage import atomic

FORMAT_VERSION = 3
PIECE_BYTES = 64 * 2**20
MAX_THREADS = 8

logger = logging.getLogger(__name__)


def _keyed(state: Any) -> Any:
    """JSON would turn whole-number keys, such as those of `torch.optim`, into text."""
    if not isinstance(state, dict):
        return state
    items = [(key, _keyed(value)) for key, value in state.items()]
    return dict(items) if all(isinstance(key, str) for key in state) else {"__items__": items}


def require_readable(format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise UserError("This run was saved by a newer particleq. Upgrade to read it.")


def encode(state: Any) -> bytes:
    """Serialise nested tensors, arrays and plain values, without pickling."""
    tensors: dict[str, torch.Tensor] = {}

    def set_aside(value: torch.Tensor | np.ndarray) -> dict[str, str]:
        key = str(len(tensors))
        if isinstance(value, np.ndarray):
            tensors[key] = torch.tensor(value)
            return {"__array__": key}
        tensors[key] = value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        return {"__tensor__": key}

    tree = json.dumps({"format_version": FORMAT_VERSION, "state": _keyed(state)}, default=set_aside)
    tensors["tree"] = torch.frombuffer(bytearray(tree.encode()), dtype=torch.uint8)
    return safetensors.torch.save(tensors)


def decode(data: bytes) -> Any:
    tensors = safetensors.torch.load(data)

    def put_back(node: dict[str, Any]) -> Any:
        if "__items__" in node:
            return dict(node["__items__"])
        if "__array__" in node:
            return tensors[node["__array__"]].numpy()
        return tensors[node["__tensor__"]] if "__tensor__" in node else node

    tree = json.loads(tensors["tree"].numpy().tobytes(), object_hook=put_back)
    require_readable(tree["format_version"])
    return tree["state"]


class Piece(NamedTuple):
    """A file with the frames numbered from `start` up to `stop`."""

    name: str
    start: int
    stop: int


class Checkpoints:
    """The checkpoints of one run, in a folder of their own."""

    def __init__(self, folder: Path, frames: FrameBuffer | None, threads: int = 1) -> None:
        self.folder, self.frames, self.threads = folder, frames, threads
        self.folder.mkdir(parents=True, exist_ok=True)
        self._pieces: list[Piece] = []
        self._last_good: set[str] = set()

    def _states(self) -> list[Path]:
        return sorted(self.folder.glob("state-*.safetensors"))

    def require_space(self, state_bytes: int) -> None:
        """Check for room in the worst case: three states, and frames that do not compress."""
        needed = 3 * state_bytes + (self.frames.data.nbytes if self.frames else 0)
        needed -= sum(file.stat().st_size for file in self.folder.iterdir())
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise UserError(
                f"Checkpoints may need {needed / 1e9:.1f} GB more in {self.folder}, which has "
                f"{free / 1e9:.1f} GB free. Make room, or lower replay_capacity."
            )

    def save(self, state: Any) -> None:
        """Add a checkpoint. Older files go only once it is safely on the disk."""
        serial = max((int(file.name.split("-")[1]) for file in self._states()), default=0) + 1
        pieces = self._save_frames(self.frames) if self.frames else []
        data = encode({"pieces": pieces, "state": state})
        files = {self._write(f"state-{serial:08}", ".safetensors", data)}
        files |= {piece.name for piece in pieces}
        for file in list(self.folder.iterdir()):
            if file.name not in files | self._last_good:
                file.unlink()
        self._pieces, self._last_good = pieces, files

    def _save_frames(self, frames: FrameBuffer) -> list[Piece]:
        capacity, most = len(frames.data), max(PIECE_BYTES // frames.data[0].nbytes, 1)
        oldest = max(frames.count - capacity, 0)
        pieces = [piece for piece in self._pieces if piece.stop > oldest]
        bounds = [pieces[-1].stop if pieces else oldest]
        while (start := bounds[-1]) < frames.count:
            bounds.append(start + min(frames.count - start, most, capacity - start % capacity))
        with ThreadPoolExecutor(min(self.threads, MAX_THREADS)) as executor:
            return [*pieces, *executor.map(partial(self._save_piece, frames), bounds, bounds[1:])]

    def _save_piece(self, frames: FrameBuffer, start: int, stop: int) -> Piece:
        block = frames.data[start % len(frames.data) :][: stop - start].cpu().numpy()
        data = pa.compress(block.data, "zstd", asbytes=True)
        return Piece(self._write(f"frames-{start:010}", ".zst", data), start, stop)

    def load(self) -> Any | None:
        """Refill the frames from the last good checkpoint, and return its state."""
        faults = []
        for file in reversed(self._states()):
            try:
                saved = decode(self._read(file.name))
                pieces = [Piece(*piece) for piece in saved["pieces"]]
                if self.frames:
                    self._load_frames(self.frames, pieces)
            except OSError as error:
                logger.warning("Skipping the checkpoint %s: %s", file, error)
                faults.append(str(error))
                continue
            self._pieces = pieces
            self._last_good = {file.name, *(piece.name for piece in pieces)}
            return saved["state"]
        if faults:
            raise UserError(
                f"No checkpoint in {self.folder} can be read ({'; '.join(faults)}). "
                "Restore the files, or move the run's folder away to start again."
            )
        return None

    def _load_frames(self, frames: FrameBuffer, pieces: list[Piece]) -> None:
        frames.count = 0
        for name, start, stop in pieces:  # oldest first, so that newer frames overwrite
            block = frames.data[start % len(frames.data) :][: stop - start]
            data = pa.decompress(self._read(name), block.nbytes, "zstd")
            block.copy_(torch.frombuffer(bytearray(data), dtype=block.dtype).view_as(block))
            frames.count = stop

    def _write(self, stem: str, suffix: str, data: bytes) -> str:
        name = f"{stem}-{zlib.crc32(data):08x}{suffix}"
        with atomic(self.folder / name) as scratch, scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return name

    def _read(self, name: str) -> bytes:
        file = self.folder / name
        data = file.read_bytes()
        if not file.stem.endswith(f"-{zlib.crc32(data):08x}"):
            raise OSError(f"{name} is damaged")
        return data
