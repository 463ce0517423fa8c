"""Gaussian Wasserstein Q-learning and RandQL, against hand-worked values and SciPy."""

import numpy as np
import pytest
from scipy import stats

from particleq import TERMINAL
from particleq.tabular.explorers.gaussian import believe
from particleq.tabular.rng import beta, new_rng

HALF = {"learning_rate": 0.5, "learning_rate_decay": 0}


def gaussian(drive, policy, **settings):
    """In state 1, action 0 has the best mean and action 1 the best bound."""
    agent = drive(f"gaussian_wql_{policy}", **HALF | {"next_belief": "policy"} | settings)
    for state, action, mu, sigma in ((0, 0, 8.0, 2.0), (1, 0, 6.0, 1.0), (1, 1, 4.0, 3.0)):
        believe(agent.memory, state, action, mu, sigma)
    return agent


def belief(agent):
    return agent.memory.mu[0, 0], agent.memory.sigma[0, 0]


def test_the_gaussian_prior_matches_a_uniform_one(drive):
    uniform = stats.uniform(0, 10)
    assert belief(drive("gaussian_wql_bound")) == pytest.approx((uniform.mean(), uniform.std()))


@pytest.mark.parametrize(
    ("next_belief", "next_state", "expected"),
    [("mean", 1, (6, 1.25)), ("policy", 1, (5.5, 1.75)), ("policy", TERMINAL, (4.5, 1))],
)
def test_the_gaussian_update_by_hand(drive, next_belief, next_state, expected):
    agent = gaussian(drive, "bound", next_belief=next_belief)
    agent.learn(0, 0, 1, next_state)
    assert belief(agent) == pytest.approx(expected)


def test_sampling_acts_and_mixes_by_the_chance_of_being_best(drive):
    agent, chance = gaussian(drive, "sampling"), stats.norm(4 - 6, np.hypot(1, 3)).sf(0)
    assert agent.shares(1, 3000)[1] == pytest.approx(chance, abs=0.03)
    agent.learn(0, 0, 1, 1)
    mu, sigma = 6 - 2 * chance, 1 + 2 * chance
    assert belief(agent) == pytest.approx(((9 + mu / 2) / 2, (2 + sigma / 2) / 2), abs=0.005)


@pytest.mark.parametrize(("margin", "action"), [(-0.001, 1), (0.001, 0)])
def test_the_bound_is_the_quantile_at_one_less_delta(drive, margin, action):
    agent = gaussian(drive, "bound", failure_chance=stats.norm.sf(1) + margin)  # both are then 7
    assert agent.shares(1)[action] == 1


def test_randql_draws_its_rates_and_weights(drive):
    agent = drive("randql", n_actions=1, tables=2, prior_visits=3)
    tables, rng = agent.memory.belief.members.values, new_rng(0)
    tables[1, 0], expected = (4, 6), np.full(2, 10.0)
    for n in (1.0, 2.0):
        agent.learn(0, 0, 1, 1)
        for j, seen in enumerate((1 + 4 / 2, 1 + 6 / 2)):
            alpha, weight = beta(rng, 3.0, n), beta(rng, n, 3.0)  # H is 2
            expected[j] = (1 - alpha) * expected[j] + alpha * (weight * seen + (1 - weight) * 10)
    assert tables[0, 0] == pytest.approx(expected)


def test_randql_acts_on_its_highest_table_and_values_their_mean(drive):
    agent = drive("randql", prior_visits=1, tables=10)
    agent.learn(0, 0, 0, TERMINAL, times=3)
    agent.learn(0, 1, 0, TERMINAL, times=3)
    tables = agent.memory.belief.members.values[0]
    assert tables.shape == (2, 10)
    assert agent.shares(0)[tables.max(axis=1).argmax()] == 1
    assert agent.values(0) == pytest.approx(tables.mean(axis=1))
