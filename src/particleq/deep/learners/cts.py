"""The density model of Bellemare et al. (2016): Context Tree Switching at every pixel.

An image's probability is the product of its pixels'. Each pixel has a tree of its own, in
which a node at depth d predicts it from d of its neighbours. A node mixes its own counts
with the prediction of the child that the next neighbour selects, and the weight of that
mixture follows the switching rule of Veness et al. (2012).
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

LEVELS = 8
"""A pixel's values. Each has a prior count of 1 / LEVELS at every node."""
NEIGHBOURS = ((0, -1), (-1, 0), (-1, -1), (-1, 1))
"""Left, up, up-left and up-right, from the root down. Beyond the border they read 0."""
DEPTH = len(NEIGHBOURS)

# Nodes are made on first use: whole trees would take 660 MB, and a game visits few contexts.
NODE = np.dtype(
    [
        ("stay", np.float64),  # the weight of the node's own counts
        ("total", np.float64),
        ("counts", np.uint32, LEVELS),
        ("children", np.int32, LEVELS),
    ]
)
_NO_NODE = 0
"""Stands for every child that does not exist yet, and predicts as a new one would."""


class Coding(NamedTuple):
    """The log probability of an image before and after the model learns from it."""

    before: float
    after: float


@numba.njit(nogil=True, error_model="numpy")
def _code(
    nodes: NDArray[Any], used: int, image: NDArray[np.uint8], switch_rate: float, learn: bool
) -> tuple[float, float, int]:
    """Return both log probabilities and the number of nodes in use.

    A pixel's path is the same before and after, so one walk from leaf to root gives both.
    """
    height, width = image.shape
    path = np.empty(DEPTH + 1, np.int64)
    log_before = log_after = 0.0
    for row in range(height):
        for column in range(width):
            path[0] = 1 + row * width + column
            for depth in range(DEPTH):
                y, x = row + NEIGHBOURS[depth][0], column + NEIGHBOURS[depth][1]
                neighbour = image[y, x] if y >= 0 and 0 <= x < width else 0
                parent = nodes[path[depth]]
                if learn and parent["children"][neighbour] == _NO_NODE:
                    parent["children"][neighbour] = used
                    used += 1
                path[depth + 1] = parent["children"][neighbour]

            value = image[row, column]
            before = after = 0.0
            for depth in range(DEPTH, -1, -1):
                node = nodes[path[depth]]
                count, total = node["counts"][value] + 1 / LEVELS, node["total"] + 1
                own_before, own_after = count / total, (count + 1) / (total + 1)
                if depth == DEPTH:
                    before, after = own_before, own_after
                else:
                    share = node["stay"] * own_before
                    before = share + (1 - node["stay"]) * before
                    stay = switch_rate + (1 - 2 * switch_rate) * share / before
                    after = stay * own_after + (1 - stay) * after
                    if learn:
                        node["stay"] = stay
                if learn:
                    node["counts"][value] += 1
                    node["total"] = total
            log_before += np.log(before)
            log_after += np.log(after)
    return log_before, log_after, used


def _new_nodes(count: int) -> NDArray[Any]:
    nodes = np.zeros(count, NODE)
    nodes["stay"] = 0.5
    return nodes


class CTS:
    """A density over images of one `shape`, whose pixels are bytes below `LEVELS`."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.images = 0
        self.used = 1 + shape[0] * shape[1]  # `_NO_NODE`, then the roots
        self.nodes = _new_nodes(self.used)

    def probe(self, image: NDArray[np.uint8]) -> Coding:
        """What `learn` would return, leaving the model as it is."""
        return self._code(image, learn=False)

    def learn(self, image: NDArray[np.uint8]) -> Coding:
        if (needed := self.used + DEPTH * image.size) > len(self.nodes):
            self.nodes = np.concatenate([self.nodes, _new_nodes(needed)])
        coding = self._code(image, learn=True)
        self.images += 1
        return coding

    def _code(self, image: NDArray[np.uint8], *, learn: bool) -> Coding:
        # The compiled loop checks no index.
        if image.shape != self.shape or image.dtype != np.uint8 or image.max() >= LEVELS:
            raise ValueError(f"The model takes {self.shape} bytes, each below {LEVELS}.")
        switch_rate = 1 / (self.images + 2)
        before, after, self.used = _code(self.nodes, self.used, image, switch_rate, learn)
        return Coding(before, after)

    def state_dict(self) -> dict[str, Any]:
        nodes = self.nodes[: self.used]
        return {"images": self.images, **{name: nodes[name].copy() for name in NODE.names or ()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.images, self.used = state["images"], len(state["stay"])
        self.nodes = _new_nodes(self.used)
        for name in NODE.names or ():
            self.nodes[name] = state[name]
