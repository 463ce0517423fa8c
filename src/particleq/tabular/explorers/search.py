"""The search of `pql_plus`: when it plays by the given prior, and how. See docs/plus.md."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.schema import Probability
from particleq.tabular.agent import Settings, Task
from particleq.tabular.belief import Table
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.schedules import Schedule, rate, schedule

TINY = 1e-150  # keeps what only decays out of the subnormal range, where CPUs crawl

_COUNTS = ("steps_left", "steps", "unseen_states", "reward", "trial_steps", "surplus")
PROGRESS = np.dtype([(name, float) for name in _COUNTS])


class SearchSettings(Settings):
    search_steps: int = Field(ge=0, le=10**12)
    """A search goes on for this long after each new state, unless that was the last."""
    trial_steps: int = Field(ge=1, le=10**12)
    """The length of a trial of the learnt prior, and at most that of any other search."""
    resumes_search: bool
    """Search again after a trial that earned no more than the search did."""
    search_rate_decay: float = Field(ge=0, le=1)
    second_chance: Probability
    """The n-th visit moves its target this / n² of the way to `q_max`, in case it was unlucky."""


class Search(NamedTuple):
    top: Table
    """The highest particle of the given prior."""
    seen: NDArray[np.bool_]
    progress: NDArray[Any]
    """One `PROGRESS`: `reward` is the search's recent mean, and `surplus` a trial's over that."""
    rates: Schedule
    gamma: float
    q_max: float
    search_steps: int
    trial_steps: int
    resumes_search: bool
    second_chance: float


def new_search(task: Task, settings: SearchSettings) -> Search:
    top, progress = np.full((task.n_states, task.n_actions), settings.q_max), np.zeros(1, PROGRESS)
    progress["steps_left"], progress["unseen_states"] = settings.search_steps, task.n_states
    rates = schedule(1, settings.search_rate_decay)
    given = {name: getattr(settings, name) for name in Search._fields[4:]}
    return Search(top, np.zeros(task.n_states, bool), progress, rates, **given)


@inlined
def is_on(search: Search) -> bool:
    return search.progress[0].steps_left > 0


@inlined
def update_top(
    search: Search, state: int, action: int, reward: float, next_state: int, n: int
) -> None:
    """Eq. 4.32 for the highest particle, at the pair's n-th visit."""
    target = reward
    if next_state != TERMINAL:
        best = search.top[next_state, 0]
        for value in search.top[next_state]:
            best = max(best, value)
        target += search.gamma * best
    target += (search.q_max - target) * search.second_chance / n / n + TINY
    search.top[state, action] += rate(search.rates, n) * (target - search.top[state, action])


@inlined
def count_step(search: Search, state: int, reward: float) -> None:
    """Decide whether the next step searches."""
    now, short = search.progress[0], min(search.search_steps, search.trial_steps)
    if is_on(search):
        now.steps_left -= 1
        now.steps += 1
        now.reward += (reward - now.reward) / min(now.steps, search.trial_steps) + TINY
        now.trial_steps = now.surplus = 0
    else:
        now.trial_steps += 1
        now.surplus += reward - now.reward
        if now.trial_steps == search.trial_steps:
            now.steps_left = short * (search.resumes_search and now.surplus <= 0)
            now.trial_steps = now.surplus = 0
    if not search.seen[state]:
        search.seen[state] = True
        now.unseen_states -= 1
        now.steps_left = search.search_steps if now.unseen_states else short
