"""The CTS density model on one core, beside a plain Python version and the emulator.

    python benchmarks/cts.py

Times are CPU seconds, and the sides of a ratio take turns, so other load matters little.
"""

import math
from collections import Counter, defaultdict

import numpy as np
from deep_cpu import CPU, describe, side_by_side

from particleq.deep.games.atari import Atari
from particleq.deep.hyperparameters import DeepSettings, PseudoCounts
from particleq.deep.learners.cts import LEVELS, NEIGHBOURS
from particleq.deep.learners.pseudo_counts import PseudoCountBonus, quantise


class PlainNode:
    """A node as it is usually written: dictionaries, recursion, and a pass per probability."""

    def __init__(self) -> None:
        self.counts, self.children = Counter(), defaultdict(PlainNode)
        self.total, self.stay, self.split = 0, 0.5, 0.5

    def predict(self, context: list[int], value: int, switch_rate: float | None = None) -> float:
        """The probability of `value`. With a `switch_rate`, it then learns from it."""
        own = (self.counts[value] + 1 / LEVELS) / (self.total + 1)
        if switch_rate:
            self.counts[value] += 1
            self.total += 1
        if not context:
            return own
        stay = self.stay * own
        split = self.split * self.children[context[0]].predict(context[1:], value, switch_rate)
        if switch_rate:
            self.stay = ((1 - switch_rate) * stay + switch_rate * split) / (stay + split)
            self.split = ((1 - switch_rate) * split + switch_rate * stay) / (stay + split)
        return stay + split


class PlainCTS:
    def __init__(self) -> None:
        self.roots, self.images = defaultdict(PlainNode), 0

    def learn(self, image: np.ndarray) -> tuple[float, float]:
        self.images += 1
        padded, before, after = np.pad(image, 1).tolist(), 0.0, 0.0
        for row, column in np.ndindex(image.shape):
            context = [padded[row + 1 + y][column + 1 + x] for y, x in NEIGHBOURS]
            root, value = self.roots[row, column], padded[row + 1][column + 1]
            before += math.log(root.predict(context, value, 1 / (self.images + 1)))
            after += math.log(root.predict(context, value))
        return before, after


def compare(name: str, steps: int = 1000, plain_steps: int = 20, rounds: int = 5) -> None:
    """Random play. The model meets each frame once, and its time includes shrinking the frame."""
    game, rng = Atari(name, DeepSettings()), np.random.default_rng(0)
    frames = [game.reset(seed=0)[0][-1]]
    bonus, plain = PseudoCountBonus(frames[0], PseudoCounts()), PlainCTS()

    def play() -> None:
        frames.clear()
        for action in rng.integers(len(game.actions), size=steps):
            observation, _, over, *_ = game.step(action)
            frames.append(observation[-1])
            if over:
                game.reset()

    emulator, ours, theirs = side_by_side(
        rounds,
        play,
        lambda: [bonus.observe(frame) for frame in frames],
        lambda: [plain.learn(quantise(frame)) for frame in frames[:plain_steps]],
    )
    rate, plain_rate = steps / ours, plain_steps / theirs
    print(
        f"{name}: {rate:,.0f} frames/s, {rate / plain_rate:.0f} times plain Python "
        f"({plain_rate:.0f} frames/s); {ours / emulator:.0%} of the emulator's time"
    )


if __name__ == "__main__":
    print(f"{describe(CPU)}, one thread")
    for name in ("freeway", "montezuma_revenge", "seaquest"):
        compare(name)
