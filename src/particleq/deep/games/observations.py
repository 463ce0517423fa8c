"""Turns a Gymnasium task's observations into frames: images for convolutions, or vectors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from particleq.errors import UserError


class Reader(NamedTuple):
    space: spaces.Box
    """Of a stack of one frame."""
    read: Callable[[Any], NDArray[Any]]


def reader_of(space: spaces.Space[Any], *, flatten_images: bool) -> Reader:
    if isinstance(space, spaces.Box) and _is_image(space) and not flatten_images:
        return _image_reader(space)
    sizes = np.concatenate(_sizes(space, "observation"))
    divisors = None if flatten_images or (sizes == 1).all() else sizes
    flatten = spaces.flatten.dispatch(type(space))

    def read(observation: Any) -> NDArray[np.float32]:
        frame = np.array(flatten(space, observation), np.float32, ndmin=2)
        return frame if divisors is None else frame / divisors

    return Reader(spaces.Box(-np.inf, np.inf, (1, len(sizes)), np.float32), read)


def _is_image(space: spaces.Box) -> bool:
    bytes_or_bits = space.dtype in (np.uint8, np.bool_)
    has_channels = len(space.shape) > 2 and space.is_bounded() and space.low.min() >= 0
    return bool(
        space.high.max() > 0 and (has_channels or (len(space.shape) == 2 and bytes_or_bits))
    )


def _image_reader(space: spaces.Box) -> Reader:
    """Frames of shape (channels, height, width) from 0 to 255, as bytes if that loses nothing."""
    top = float(space.high.max())
    whole = not np.issubdtype(space.dtype, np.floating) and top <= 255
    factor = np.uint8(255 // top) if whole else np.float32(255 / top)
    shape = space.shape[-3:]
    channels_first = len(shape) == 2 or (
        shape[0] != shape[1] and (shape[1] == shape[2] or shape[0] < shape[2])
    )

    def read(observation: Any) -> NDArray[Any]:
        image = np.asarray(observation, factor.dtype)
        image = image if channels_first else np.moveaxis(image, -1, -3)
        return np.multiply(image, factor, order="C").reshape(1, -1, *image.shape[-2:])

    return Reader(spaces.Box(0, 255, read(space.low).shape, factor.dtype.type), read)


def _sizes(space: spaces.Space[Any], where: str) -> list[NDArray[np.float32]]:
    """What divides each number of the flat vector: for bytes and pixels, their largest value."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [size for key, part in parts for size in _sizes(part, f"{where}[{key!r}]")]
    readable = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    if not isinstance(space, readable | spaces.OneOf) or not space.is_np_flattenable:
        raise UserError(
            f"The agents cannot read {where}, a {type(space).__name__}. Register the task with a "
            "wrapper that turns it into numbers, or that drops it (FilterObservation)."
        )
    size = 1.0
    if isinstance(space, spaces.Box) and (space.dtype == np.uint8 or _is_image(space)):
        size = max(float(space.high.max()), 1.0)
    return [np.full(spaces.flatdim(space), size, np.float32)]
