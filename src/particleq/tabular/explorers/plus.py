"""`pql_plus`: particles whose prior is learnt from the rewards. docs/plus.md gives the reasons.

Evenly spaced particles that all follow one next action (eq. 4.32) stay evenly spaced. So a set is
kept as its mean and its reach, the distance from there to the highest particle:

    mean  = earned + unknown × anchor
    reach = doubt × width

`anchor` and `width` are the prior. They enter linearly, so they can be revised at any time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from particleq.domains.mdp import TERMINAL
from particleq.schema import Probability
from particleq.tabular.agent import Agent, Task
from particleq.tabular.belief import Table
from particleq.tabular.compile.decorators import inlined
from particleq.tabular.explorers.search import (
    TINY,
    Search,
    SearchSettings,
    count_step,
    is_on,
    new_search,
    update_top,
)
from particleq.tabular.priors import LearningSettings, check_members
from particleq.tabular.rng import Rng, Vector, argmax
from particleq.tabular.schedules import Schedule, rate, schedule

PAIR = np.dtype([(name, float) for name in ("earned", "unknown", "doubt")])
_SO_FAR = ("steps", "least", "best_going_on", "best_ending", "reward", "earned", "known")
PRIOR = np.dtype([(name, float) for name in ("anchor", "width", *_SO_FAR)])

_RECENT_STEPS = 2000  # that the running means reach back
_HEAD_START = 3  # visits, so that the rate does not drop steeply after the first


class PlusSettings(LearningSettings, SearchSettings):
    particles: int = Field(ge=1, le=10_000)
    """How many `particles()` shows. It changes no choice."""
    doubt_discount: Probability
    prior_width: float = Field(ge=0, le=1e12)
    """The width is this × the range of the rewards seen."""
    prior_lift: float = Field(ge=0, le=1e12)
    """The anchor rises by this × (the best reward that did not end an episode − the mean)."""
    goal_lift: Probability
    """It then rises this share of the way to the best reward that did."""
    sharing: Probability
    """Outside a search, the share of an update that the state's other tried actions take too."""
    learns_prior: bool
    """Otherwise the prior stays [q_min, q_max]."""

    def rates(self) -> Schedule:
        """To be read at the visits + `_HEAD_START`."""
        decay = self.learning_rate_decay
        return schedule(self.learning_rate * (1 + _HEAD_START) ** decay, decay)

    def check_size(self, n_states: int, n_actions: int) -> None:
        check_members(n_states, n_actions, self.particles, "particles")


class Plus(NamedTuple):
    pairs: NDArray[Any]
    visits: NDArray[np.int64]
    prior: NDArray[Any]
    """One `PRIOR`. `reward`, `earned` and `known` are running means over the recent steps."""
    search: Search
    scores: Vector
    rates: Schedule
    gamma: float
    particles: int
    doubt_discount: float
    prior_width: float
    prior_lift: float
    goal_lift: float
    sharing: float
    learns_prior: bool


def create(task: Task, settings: PlusSettings, _: np.random.Generator) -> Plus:
    shape = task.n_states, task.n_actions
    pairs, prior = np.zeros(shape, PAIR), np.zeros(1, PRIOR)
    pairs["unknown"] = pairs["doubt"] = 1
    prior["least"], prior["best_going_on"], prior["best_ending"] = np.inf, -np.inf, -np.inf
    prior["anchor"] = (settings.q_max + settings.q_min) / 2
    prior["width"] = (settings.q_max - settings.q_min) / 2
    tables = pairs, np.zeros(shape, np.int64), prior, new_search(task, settings)
    given = {name: getattr(settings, name) for name in Plus._fields[6:]}
    return Plus(*tables, np.zeros(task.n_actions), settings.rates(), **given)


@inlined
def _most_hopeful(agent: Plus, state: int, rng: Rng) -> int:
    """The action with the highest particle."""
    prior = agent.prior[0]
    for action in range(len(agent.scores)):
        pair = agent.pairs[state, action]
        agent.scores[action] = pair.earned + pair.unknown * prior.anchor + pair.doubt * prior.width
    return argmax(agent.scores, rng)


@inlined
def act(agent: Plus, state: int, rng: Rng) -> int:
    if is_on(agent.search):
        return argmax(agent.search.top[state], rng)
    return _most_hopeful(agent, state, rng)


@inlined
def _revise_prior(agent: Plus, pair: Any, reward: float, goes_on: bool) -> None:
    prior = agent.prior[0]
    prior.steps += 1
    prior.least = min(prior.least, reward)
    if goes_on:  # such a reward may be had again and again
        prior.best_going_on = max(prior.best_going_on, reward)
    else:
        prior.best_ending = max(prior.best_ending, reward)
    gain = 1 / min(prior.steps, _RECENT_STEPS)
    prior.reward += gain * (reward - prior.reward) + TINY
    prior.earned += gain * (pair.earned - prior.earned) + TINY
    prior.known += gain * (1 - pair.unknown - prior.known)
    # The anchor that equals the mean value which it gives: c = earned + unknown × c.
    prior.anchor = prior.earned / max(prior.known, TINY)
    prior.anchor += agent.prior_lift * max(prior.best_going_on - prior.reward, 0.0)
    prior.anchor += agent.goal_lift * max(prior.best_ending - prior.anchor, 0.0)
    rewards = max(prior.best_going_on, prior.best_ending) - prior.least
    if rewards > 0:
        prior.width = agent.prior_width * rewards


@inlined
def learn(agent: Plus, state: int, action: int, reward: float, next_state: int, rng: Rng) -> None:
    pair = agent.pairs[state, action]
    n = agent.visits[state, action] = agent.visits[state, action] + 1
    earned, unknown, doubt = reward, TINY, TINY
    if next_state != TERMINAL:
        best = agent.pairs[next_state, _most_hopeful(agent, next_state, rng)]
        earned += agent.gamma * best.earned
        unknown += agent.gamma * best.unknown
        doubt += agent.doubt_discount * best.doubt

    alpha = rate(agent.rates, n + _HEAD_START)
    to_earned, to_unknown = earned - pair.earned, unknown - pair.unknown
    pair.earned += alpha * to_earned
    pair.unknown += alpha * to_unknown
    pair.doubt += alpha * (doubt - pair.doubt)
    if n > 1 and not is_on(agent.search):  # the first error is the pair's own
        for other in range(len(agent.scores)):
            if other != action and agent.visits[state, other]:
                agent.pairs[state, other].earned += agent.sharing * alpha * to_earned
                agent.pairs[state, other].unknown += agent.sharing * alpha * to_unknown
    update_top(agent.search, state, action, reward, next_state, n)
    count_step(agent.search, state, reward)
    if agent.learns_prior:
        _revise_prior(agent, pair, reward, next_state != TERMINAL)


@inlined
def means(agent: Plus, state: int, out: Vector) -> None:
    for action in range(len(out)):
        pair = agent.pairs[state, action]
        out[action] = pair.earned + pair.unknown * agent.prior[0].anchor


def _particles(agent: Plus) -> Table:
    pairs, (prior,) = agent.pairs[..., None], agent.prior
    places = np.linspace(-1, 1, agent.particles) if agent.particles > 1 else np.zeros(1)
    mean = pairs["earned"] + pairs["unknown"] * prior["anchor"]
    return mean + places * pairs["doubt"] * prior["width"]


AGENTS = [Agent("pql_plus", create, act, learn, means, PlusSettings, particles=_particles)]
