"""The job that puts one tabular agent to bsuite's test."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from particleq.cell import Cell
from particleq.domains.mdp import TERMINAL
from particleq.experiments.deep_sea import bsuite
from particleq.storage import StrPath, write_table
from particleq.tabular.agent import Agent
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.rng import Rng, Vector
from particleq.variants import label


class _Watched(NamedTuple):
    """An agent's memory, beside a record that it cannot see."""

    memory: Any
    bad_moves: NDArray[np.bool_]
    bad_episodes: NDArray[np.bool_]
    episode: NDArray[np.int64]


@cache
def _watched(agent: Agent) -> Agent:
    its_act, its_learn = agent.act, agent.learn
    its_values, its_beginning = agent.values, agent.begin_episode

    @inlined
    def act(watched: _Watched, state: int, rng: Rng) -> int:
        return its_act(watched.memory, state, rng)

    @inlined
    def learn(watched: _Watched, state: int, action: int, reward: float, to: int, rng: Rng) -> None:
        its_learn(watched.memory, state, action, reward, to, rng)
        watched.bad_episodes[watched.episode[0]] |= watched.bad_moves[state, action]
        watched.episode[0] += to == TERMINAL

    @inlined
    def values(watched: _Watched, state: int, out: Vector) -> None:
        its_values(watched.memory, state, out)

    @inlined
    def begin_episode(watched: _Watched, rng: Rng) -> None:
        its_beginning(watched.memory, rng)

    return Agent(agent.name, agent.create, act, learn, values, agent.settings, begin_episode)


def episodes_to_solve(cell: Cell, seed: int, episodes: int) -> float:
    """The cell has one epoch, longer than `episodes`, so that no offline half is played."""
    size, bad = cell.options["size"], np.zeros(episodes, bool)
    record = bsuite.bad_moves(cell.mdp, size, cell.options["layout_seed"]), bad, np.zeros(1, int)
    agent = replace(
        _watched(cell.agent), create=lambda *given: _Watched(cell.agent.create(*given), *record)
    )
    with cell.playing(seed, agent) as session:

        def play(until: int) -> NDArray[np.bool_]:
            session.advance(until * size - session.steps)
            return bad[:until]

        return bsuite.episodes_to_solve(cell.domain, episodes, play)


def store_dives(cells: Sequence[Cell], seeds: Sequence[int], episodes: int, path: StrPath) -> None:
    rows = []
    for cell, seed in product(cells, seeds):
        budget = bsuite.budget(size := cell.options["size"], episodes)
        solved = episodes_to_solve(cell, seed, budget)
        rows.append((label(cell.algorithm, cell.variant), cell.domain, size, seed, solved, budget))
    write_table(path, pd.DataFrame(rows, columns=bsuite.COLUMNS), "dives", {})
