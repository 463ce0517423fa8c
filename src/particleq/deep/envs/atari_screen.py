"""Atari observations from ALE's palette indices, which are 25 times faster to fetch than RGB."""

import ale_py
import cv2
import numpy as np
from numpy.typing import NDArray

FRAME_SIZE = (84, 84)
_UNKNOWN = 255
"""Marks a table entry that is not filled yet. A true value of 255 only costs time."""

Frames = NDArray[np.uint8]


class ScreenProcessor:
    """Computes the resized gray maximum of two screens with lookup tables.

    ALE does not expose its palettes, so an index's color is read from the first screen that has it.

    Args:
        ale: The emulator, with its ROM loaded.
        use_rgb: Take the maximum in RGB, then OpenCV's gray and linear interpolation. Otherwise
            take the maximum of ALE's gray, then area interpolation.
    """

    def __init__(self, ale: ale_py.ALEInterface, *, use_rgb: bool) -> None:
        self._ale, self._use_rgb = ale, use_rgb
        self._interpolation = cv2.INTER_LINEAR if use_rgb else cv2.INTER_AREA
        self._shape = ale.getScreenDims()
        self._first_bytes = bytearray(self._shape[0] * self._shape[1])
        self._first = np.frombuffer(self._first_bytes, np.uint8)
        self._second = np.zeros_like(self._first)
        self._first_screen = self._first.reshape(self._shape)
        self._second_screen = self._second.reshape(self._shape)
        self._gray = bytearray(len(self._first))
        self._colors = np.zeros((256, 3 if use_rgb else 1), np.uint8)
        self._is_known = np.zeros(256, bool)
        self._pair_table = np.full((256, 256), _UNKNOWN, np.uint8)
        self._table = self._pair_table.diagonal().tobytes()

    def capture_first_screen(self) -> None:
        """Store the emulator's current screen as the first of the two."""
        self._ale.getScreen(self._first_screen)
        self._gray = self._first_bytes.translate(self._table)
        if _UNKNOWN in self._gray:
            self._extend_tables(self._first)
            self._gray = self._first_bytes.translate(self._table)

    def compute_frame(self, output: Frames) -> None:
        """Combine the stored screen with the emulator's current screen.

        Args:
            output: A contiguous array of shape (84, 84) that receives the frame.
        """
        self._ale.getScreen(self._second_screen)
        gray = np.frombuffer(self._gray, np.uint8)
        # Consecutive screens differ in few pixels, so only those need the table of pairs.
        (changed,) = (self._first != self._second).nonzero()
        if len(changed):
            pairs = self._first[changed], self._second[changed]
            values = self._pair_table[pairs]
            if _UNKNOWN in values.tobytes():
                self._extend_tables(self._second)
                values = self._pair_table[pairs]
            gray[changed] = values
        cv2.resize(gray.reshape(self._shape), FRAME_SIZE, output, 0, 0, self._interpolation)

    def _extend_tables(self, indices: Frames) -> None:
        """Add the colors of the emulator's current screen, whose palette indices are `indices`."""
        screen = self._ale.getScreenRGB() if self._use_rgb else self._ale.getScreenGrayscale()
        self._colors[indices] = screen.reshape(len(indices), -1)
        self._is_known[indices] = True
        (known,) = self._is_known.nonzero()
        maxima = np.maximum(self._colors[known, None], self._colors[known])
        gray = cv2.cvtColor(maxima, cv2.COLOR_RGB2GRAY) if self._use_rgb else maxima[..., 0]
        self._pair_table[np.ix_(known, known)] = gray
        self._table = self._pair_table.diagonal().tobytes()
