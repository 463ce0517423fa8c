"""Bayesian Q-learning against hand-worked values and SciPy's integrals."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from particleq import TERMINAL
from particleq.tabular.explorers import bayes


def q_value(mu, lam, alpha, beta):
    return stats.t(2 * alpha, mu, np.sqrt(beta / (lam * alpha)))


def test_the_prior_has_the_given_mean_and_spread(drive):
    agent = drive("bayes_ql_vpi_moment", optimism=0.7, prior_spread=0.2, prior_count=3)
    prior = q_value(*agent.memory.beliefs[0, 0])
    assert (prior.mean(), prior.std()) == pytest.approx((7, 2))


def test_moment_update(drive):
    agent = drive("bayes_ql_sampling_moment")
    agent.memory.beliefs[0, 0] = 1, 3, 2, 5
    agent.memory.beliefs[1] = [(0, 1, 2, 1), (4, 1, 3, 4)]
    agent.learn(0, 0, 3, 1)
    # E[R′] = 4 and Var R′ = (2/1)(4/2) = 4, so M₁ = 5 and M₂ − M₁² = 1.
    assert agent.memory.beliefs[0, 0].tolist() == (2, 4, 2.5, 5 + 1 / 2 + 3 * 16 / 8)


def test_a_terminal_reward_is_an_exact_observation(drive):
    agent = drive("bayes_ql_vpi_mixture")
    agent.memory.beliefs[0, 0] = 1, 3, 2, 5
    agent.learn(0, 0, 5, TERMINAL)
    assert agent.memory.beliefs[0, 0].tolist() == (2, 4, 2.5, 11)


@pytest.mark.parametrize("seed", range(5))
def test_mixture_update_keeps_the_moments_of_equation_3_12(drive, seed):
    generator = np.random.default_rng(seed)
    mine, following = generator.uniform([-2, 0.3, 1.5, 2], [2, 5, 6, 8], (2, 4))
    agent = drive("bayes_ql_vpi_mixture", n_actions=1)
    agent.memory.beliefs[:, 0] = [tuple(mine), tuple(following)]
    agent.learn(0, 0, 1, 1)

    mu, lam, alpha, beta = mine
    returns = q_value(following[0], following[1] / (following[1] + 1), *following[2:])

    def moments(x):
        seen = 1 + 0.5 * x
        new_mu = (lam * mu + seen) / (lam + 1)
        new_beta = beta + lam * (seen - mu) ** 2 / (2 * (lam + 1))
        tau, log_tau = (alpha + 0.5) / new_beta, special.digamma(alpha + 0.5) - np.log(new_beta)
        square = 1 / (lam + 1) + tau * new_mu**2
        return returns.pdf(x) * np.array([tau, tau * new_mu, square, log_tau])

    tau, first, second, log_tau = integrate.quad_vec(moments, -np.inf, np.inf, epsrel=1e-6)[0]
    shape = optimize.brentq(lambda a: np.log(a / tau) - special.digamma(a) + log_tau, 0.1, 100)
    expected = first / tau, 1 / (second - first**2 / tau), shape, shape / tau
    assert agent.memory.beliefs[0, 0].tolist() == pytest.approx(expected, rel=5e-3, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_vpi_is_the_expected_gain(drive, seed):
    beliefs = np.random.default_rng(seed).uniform([-1, 0.3, 1.1, 1], [1, 5, 9, 8], (3, 4))
    agent = drive("bayes_ql_vpi_moment", n_actions=3)
    agent.memory.beliefs[0] = list(map(tuple, beliefs))
    scores = beliefs[:, 0].copy()
    bayes.add_vpi(agent.memory, 0, scores)
    _, runner_up, top = sorted(beliefs[:, 0])
    gains = [
        q_value(*belief).expect(lambda q: runner_up - q, ub=runner_up)
        if belief[0] == top
        else q_value(*belief).expect(lambda q: q - top, lb=top)
        for belief in beliefs
    ]
    assert scores - beliefs[:, 0] == pytest.approx(gains, abs=3e-4)


def test_vpi_prefers_the_uncertain_action_that_sampling_picks_less_than_half_the_time(drive):
    beliefs = [(1, 1e9, 3, 1), (0, 1, 3, 48)]
    vpi, sampler = drive("bayes_ql_vpi_moment"), drive("bayes_ql_sampling_moment")
    vpi.memory.beliefs[0] = sampler.memory.beliefs[0] = beliefs
    assert sampler.shares(0, 4000)[1] == pytest.approx(q_value(*beliefs[1]).sf(1), abs=0.03)
    assert vpi.shares(0).tolist() == [0, 1]
