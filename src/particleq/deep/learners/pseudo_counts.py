"""Pseudo-counts from a density model, and the bonuses made of them (Bellemare et al., 2016).

A frame's probability is around e^-100 and can underflow, so only logarithms are handled.
"""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from particleq.deep.hyperparameters import PseudoCounts
from particleq.deep.learners.cts import CTS, LEVELS, Coding

SCREEN = (42, 42)
COUNT_OFFSET = 0.01
"""Bounds the bonus of a frame that is wholly new."""


def prediction_gain(coding: Coding) -> float:
    """Return log ρ' − log ρ, or 0 where switching has made the model lose by learning."""
    return max(coding.after - coding.before, 0.0)


def pseudo_count(coding: Coding) -> float:
    """Return N = ρ(1 − ρ') / (ρ' − ρ), which is infinite where there is no gain."""
    gain = prediction_gain(coding)
    if gain == 0:
        return math.inf
    return math.exp(-gain) * math.expm1(coding.after) / math.expm1(-gain)


BONUSES: dict[str, Callable[[Coding], float]] = {
    "inverse_sqrt": lambda coding: (pseudo_count(coding) + COUNT_OFFSET) ** -0.5,
    "inverse": lambda coding: 1 / (pseudo_count(coding) + COUNT_OFFSET),
    "prediction_gain": prediction_gain,
}


def quantise(frame: NDArray[Any]) -> NDArray[np.uint8]:
    """Shrink a screen to 42 × 42 in 8 greys. A vector becomes one row, squashed by tanh."""
    if frame.ndim == 3:  # a task's image: its channels side by side, as they may not be colours
        strip = np.hstack(list(frame))
        size = np.minimum(strip.shape[::-1], (SCREEN[0] * len(frame), SCREEN[1])).tolist()
        levels = cv2.resize(strip, size, interpolation=cv2.INTER_AREA) // (256 // LEVELS)
    elif frame.ndim == 2:
        levels = cv2.resize(frame, SCREEN, interpolation=cv2.INTER_AREA) // (256 // LEVELS)
    else:
        levels = np.minimum((np.tanh(frame[None]) + 1) * (LEVELS / 2), LEVELS - 1)
    return levels.astype(np.uint8)


class PseudoCountBonus:
    """Pays for frames that the CTS model finds new; see `experience.Bonus`."""

    def __init__(self, example: NDArray[Any], settings: PseudoCounts) -> None:
        self.model = CTS(quantise(example).shape)
        self.rule, self.scale = BONUSES[settings.bonus], settings.bonus_scale

    def observe(self, frame: NDArray[Any]) -> float:
        return self.scale * self.rule(self.model.learn(quantise(frame)))

    def state_dict(self) -> dict[str, Any]:
        return self.model.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state)
