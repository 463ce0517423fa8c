"""The one training loop (section 5.1.2): each epoch is an online half and an offline half."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from particleq.domains.mdp import TERMINAL
from particleq.tabular.compile.decorators import inlined, natural
from particleq.tabular.rng import Rng, Vector, draw, integer

Integers = NDArray[np.int64]

SCORE, TOTAL_REWARD, FINISHED = range(3)

POSITION = np.dtype(
    [
        ("clock", np.int64),  # steps so far, online and offline
        ("state", np.int64),  # TERMINAL between episodes
        ("length", np.int64),  # of the episode so far
        ("gathered", np.float64),  # its return so far
        ("bad_action", np.bool_),
    ]
)


class World(NamedTuple):
    """A `FiniteMDP` ready for sampling, and the protocol's lengths."""

    n_actions: int
    offsets: Integers
    cumulative: Vector
    next_state: Integers
    reward: Vector
    starts: Integers
    start_cumulative: Vector
    episode_length: int
    steps_per_epoch: int


class OfflinePolicy(NamedTuple):
    """The best actions of each state. Nothing is learnt offline, so they hold for a whole half."""

    explores: bool
    own: bool
    best: Integers
    n_best: Integers
    valid_in: Integers
    values: Vector


class Progress(NamedTuple):
    """All that changes in a run, beside the agent's memory."""

    position: NDArray[Any]
    """One `POSITION`."""
    log: NDArray[np.float64]
    """A row for each half of an epoch."""
    offline: OfflinePolicy
    online_rng: Rng
    offline_rng: Rng


@inlined
def _remember_best(policy: OfflinePolicy, state: int, half: int) -> None:
    top, count = -np.inf, 0
    for action, value in enumerate(policy.values):
        if value > top:
            top, count = value, 0
        if value == top:
            policy.best[state, count] = action
            count += 1
    policy.n_best[state], policy.valid_in[state] = count, half


def training_loop(agent: Any) -> Callable[..., None]:
    """The loop around the compiled parts of `agent`, ready to be compiled itself."""

    def advance(memory: Any, world: World, progress: Progress, until: int) -> None:
        position, log, offline = progress.position[0], progress.log, progress.offline
        state, length, gathered = position.state, position.length, position.gathered
        while position.clock < until:
            half = position.clock // world.steps_per_epoch
            end_of_half = (half + 1) * world.steps_per_epoch
            online = half % 2 == 0
            explores = online or offline.explores
            rng = progress.online_rng if online else progress.offline_rng
            total_reward = log[half, TOTAL_REWARD]

            for _ in range(min(until, end_of_half) - position.clock):
                if state == TERMINAL:
                    start = draw(world.start_cumulative, 0, len(world.starts) - 1, rng)
                    state, length, gathered = world.starts[start], 0, 0.0
                    if explores:
                        agent.begin_episode(memory, rng)

                state = natural(state)
                if explores:
                    action = agent.act(memory, state, rng)
                else:
                    if offline.valid_in[state] != half:
                        if offline.own:
                            agent.own_values(memory, state, offline.values)
                        else:
                            agent.values(memory, state, offline.values)
                        _remember_best(offline, state, half)
                    ties = offline.n_best[state]
                    action = offline.best[state, integer(rng, ties) if ties > 1 else 0]
                    if ties == 0:  # every value is NaN
                        action = -1
                if not 0 <= action < world.n_actions:
                    position.state, position.bad_action = state, True
                    return

                pair = natural(state * world.n_actions + action)
                first, last = natural(world.offsets[pair]), world.offsets[pair + 1] - 1
                outcome = natural(draw(world.cumulative, first, last, rng))
                next_state, reward = world.next_state[outcome], world.reward[outcome]
                if online:
                    agent.learn(memory, state, action, reward, next_state, rng)

                state, length = next_state, length + 1
                gathered += reward
                total_reward += reward
                if state == TERMINAL or length == world.episode_length:
                    log[half, SCORE] += gathered
                    log[half, FINISHED] += 1
                    state = TERMINAL

            log[half, TOTAL_REWARD] = total_reward
            position.clock = min(until, end_of_half)
            if position.clock == end_of_half:
                finished = log[half, FINISHED]
                log[half, SCORE] = log[half, SCORE] / finished if finished else gathered
                state = TERMINAL
        position.state, position.length, position.gathered = state, length, gathered

    return advance


def reading_loop(agent: Any) -> Callable[..., None]:
    """The same for asking `values` about the states from `first` on."""

    def read(memory: Any, first: int, out: NDArray[np.float64]) -> None:
        for i in range(len(out)):
            agent.values(memory, first + i, out[i])

    return read
