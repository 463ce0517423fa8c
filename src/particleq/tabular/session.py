"""One run of one agent in one MDP, which can be advanced a step at a time or to its end."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import random
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from particleq.domains.mdp import TERMINAL, FiniteMDP
from particleq.errors import UserError
from particleq.fingerprint import fingerprint, inert
from particleq.storage import StrPath
from particleq.tabular.agent import Agent, Settings, Task, horizon
from particleq.tabular.belief import Table
from particleq.tabular.compile.kernels import Stuck, kernel
from particleq.tabular.compile.users_code import seeded, users_values
from particleq.tabular.loop import (
    FINISHED,
    POSITION,
    SCORE,
    TOTAL_REWARD,
    OfflinePolicy,
    Progress,
    World,
    reading_loop,
    training_loop,
)
from particleq.tabular.rng import Vector, new_rng

if TYPE_CHECKING:
    import pandas as pd

PHASES = ("online", "offline")
_STRIDE_SECONDS = 0.05  # between chances to show progress and to notice Ctrl-C
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random


@lru_cache(maxsize=8)
def _world(mdp: FiniteMDP, episode_length: int, steps_per_epoch: int) -> World:
    running = np.concatenate([[0], np.cumsum(mdp.probability)])
    starts = np.flatnonzero(mdp.start)
    return World(
        mdp.n_actions,
        mdp.offsets,
        running[1:] - running[mdp.offsets[mdp.pair]],
        mdp.next_state,
        mdp.reward,
        starts,
        np.cumsum(mdp.start[starts]),
        episode_length,
        steps_per_epoch,
    )


def _new_memory(mdp: FiniteMDP, agent: Agent, settings: Settings, seeds: list[Any]) -> Any:
    rewards = float(mdp.reward.min()), float(mdp.reward.max())
    task = Task(mdp.n_states, mdp.n_actions, *rewards, len(mdp.reward))
    if not (users := users_values(agent.create)):
        return agent.create(task, settings, np.random.default_rng(seeds[0]))
    if any(isinstance(value, _GENERATORS) for value in users):
        raise UserError(
            "`create` uses a random generator from outside, so one run would depend on those "
            "before it. Draw from its argument `generator`."
        )
    with seeded(seeds[1]):
        return agent.create(task, settings, np.random.default_rng(seeds[0]))


class Session:
    """Its numbers depend on its arguments alone, however the steps are divided among calls."""

    def __init__(
        self, mdp: FiniteMDP, agent: Agent, settings: Settings, seed: int, domain: str = "custom"
    ) -> None:
        self.mdp, self.agent, self.settings = mdp, agent, settings
        self.seed, self.domain = seed, domain
        self.total_steps = settings.epochs * settings.steps_per_epoch
        self._stride, self._broken, self._readers = 1000, False, dict[Any, Any]()

        prior_seed, online_seed, offline_seed, users_seed = np.random.SeedSequence(seed).spawn(4)
        own = settings.offline_policy == "own"
        offline = OfflinePolicy(
            explores=own and agent.own_policy_explores,
            own=own and agent.own_values is not None,
            best=np.zeros((mdp.n_states, mdp.n_actions), np.int64),
            n_best=np.zeros(mdp.n_states, np.int64),
            valid_in=np.zeros(mdp.n_states, np.int64),
            values=np.zeros(mdp.n_actions),
        )
        self.progress = Progress(
            position=np.array([(0, TERMINAL, 0, 0, False)], POSITION),
            log=np.zeros((2 * settings.epochs, 3)),
            offline=offline,
            online_rng=new_rng(online_seed),
            offline_rng=new_rng(offline_seed),
        )
        world = _world(mdp, horizon(settings), settings.steps_per_epoch)
        with self._naming_errors():
            self.memory = _new_memory(mdp, agent, settings, [prior_seed, users_seed])
            self._arguments = self.memory, world, self.progress
            self._advance = kernel(training_loop, agent.parts(), (*self._arguments, 0))

    @inert
    def __repr__(self) -> str:
        return f"<{self._name()}, after {self.steps:,} of {self.total_steps:,} steps>"

    @property
    def _clock(self) -> int:
        """Steps so far, online and offline."""
        return int(self.progress.position["clock"][0])

    @property
    def steps(self) -> int:
        """Training steps so far."""
        length = self.settings.steps_per_epoch
        epochs, rest = divmod(self._clock, 2 * length)
        return epochs * length + min(rest, length)

    def advance(
        self, steps: int, on_progress: Callable[[int], object] = lambda steps: None
    ) -> None:
        """Train for `steps` more steps, playing the offline half of each epoch that they end."""
        length = self.settings.steps_per_epoch
        epochs, rest = divmod(min(self.steps + max(int(steps), 0), self.total_steps), length)
        end = 2 * epochs * length + rest
        while self._clock < end:
            before, until = self.steps, min(self._clock + self._stride, end)
            started = time.perf_counter()
            self._play(until)
            if until < end and time.perf_counter() - started < _STRIDE_SECONDS / 4:
                self._stride *= 4
            on_progress(self.steps - before)

    def finish(self, on_progress: Callable[[int], object] = lambda steps: None) -> None:
        """Train to the end, telling `on_progress` the steps made since its last call."""
        self.advance(self.total_steps, on_progress)

    def _play(self, until: int) -> None:
        self.check_whole()
        with self._naming_errors():
            try:
                self._advance(*self._arguments, until)
            except Exception, Stuck:
                self._broken = True
                raise
            if self.progress.position["bad_action"][0]:
                self._broken = True
                raise UserError(
                    f"no valid action in state {self.progress.position['state'][0]}: `act` must "
                    f"return 0 to {self.mdp.n_actions - 1}, and `values` must not be NaN."
                )

    @inert
    def check_whole(self) -> None:
        if self._broken:
            raise UserError(f"{self._name()}: it broke off within a step. Start it again.")

    @inert
    def _name(self) -> str:
        return f"{self.agent.name} in {self.domain}, seed {self.seed}"

    @inert
    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(f"{self._name()}: {error}") from None
        except (Exception, SystemExit) as error:
            file = self.agent.file
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
            place = f"{file}, line {frames[-1].lineno}" if frames else file
            said = filter(None, [self._name(), place, type(error).__name__, str(error)])
            raise UserError(": ".join(said)) from error

    @inert
    def _read(self, values: Any, first: int, count: int) -> Table:
        arguments = self.memory, first, np.zeros((count, self.mdp.n_actions))
        with self._naming_errors():
            if values not in self._readers:
                self._readers[values] = kernel(reading_loop, {"values": values}, arguments)
            self._readers[values](*arguments)
        return arguments[-1]

    @inert
    def values(self, state: int) -> Vector:
        """The agent's present estimate of Q(state, ·)."""
        return self._read(self.agent.values, range(self.mdp.n_states)[state], 1)[0]

    @inert
    def q_table(self) -> Table:
        """The agent's present estimate of Q, indexed by state and action."""
        return self._read(self.agent.values, 0, self.mdp.n_states)

    @inert
    def policy(self) -> Table:
        """The chance of each action in each state in greedy offline play. Ties share it."""
        rule = self.agent.own_values if self.progress.offline.own else self.agent.values
        values = self._read(rule, 0, self.mdp.n_states)
        best = values == np.nanmax(values, axis=1, keepdims=True)
        return best / best.sum(axis=1, keepdims=True)

    @inert
    def particles(self, state: int | None = None) -> Table:
        """A copy of the particles or tables that the policy sees: [state,] action, member."""
        if self.agent.particles is None:
            raise UserError(f"{self.agent.name} has no particles.")
        members = self.agent.particles(self.memory)
        return np.array(members if state is None else members[state])

    @inert
    def save(self, path: StrPath) -> None:
        """Store the run as it stands, for `particleq.load_run`."""
        from particleq.tabular.saving import save_run

        save_run(self, path)

    def scores(self) -> pd.DataFrame:
        """A row for each phase of each finished epoch."""
        import pandas as pd

        epochs = self._clock // (2 * self.settings.steps_per_epoch)
        log = self.progress.log[: 2 * epochs]
        columns = {
            "epoch": np.arange(1, epochs + 1).repeat(2),
            "phase": pd.array(PHASES * epochs, dtype="str"),
            "score": log[:, SCORE].copy(),
            "total_reward": log[:, TOTAL_REWARD].copy(),
            "finished_episodes": log[:, FINISHED].astype(np.int64),
        }
        return pd.DataFrame(columns, copy=False)


def code_digest(agent: Agent) -> str:
    """A hash of the code and constants that a run of `agent` executes in this process."""
    code = (agent.create, agent.settings, *agent.parts().values())
    digest = fingerprint if users_values(*code) else _our_digest
    return digest(Session, *code, agent.own_values is None, agent.own_policy_explores)


_our_digest = cache(fingerprint)
