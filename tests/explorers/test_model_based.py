"""The planner against exact solutions, and each model-based agent on a case worked by hand."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import particleq
from particleq import TERMINAL, FiniteMDP, UserError
from particleq.domains import solvers
from particleq.tabular.explorers import psrl

EXACT = {"replan_growth": 1, "planning_precision": 1e-9}


def random_mdp(seed, n_states=6, n_actions=3):
    """Sparse and episodic, with rewards of both signs."""
    generator = np.random.default_rng(seed)
    transitions = generator.dirichlet(np.full(n_states, 0.4), (n_states, n_actions))
    rewards = generator.uniform(-1, 1, (n_states, n_actions, n_states))
    rewards[-1] = 0
    return FiniteMDP.from_arrays(transitions, rewards, terminal=[n_states - 1])


def observed(model):
    """The counted outcomes of each pair as (probability, next state, reward)."""
    end = len(model.latest_link) - 1

    def outcomes(state, action):
        visits, first, size = model.pairs[state * model.n_actions + action]
        rows = model.outcomes[first : first + size].tolist()
        return [(times / visits, None if to == end else to, reward) for to, reward, times in rows]

    return outcomes


@pytest.mark.parametrize("seed", range(5))
def test_warm_started_plans_solve_the_bonus_equation(seed):
    mdp = random_mdp(seed)
    session = particleq.start(mdp, "mbie_eb", seed, gamma=0.9, bonus=0.7, **EXACT)
    session.advance(60 + 100 * seed)
    core, beta = session.memory
    untried = session.settings.q_max + beta / 0.1

    def with_bonus(state, action):
        visits = core.model.pairs["visits"][3 * state + action]
        seen = observed(core.model)(state, action)
        return [(p, to, r + beta / math.sqrt(visits)) for p, to, r in seen] or [(1, None, untried)]

    optimistic = FiniteMDP.from_rules({0: 1}, 3, with_bonus, range(6))
    assert core.plan.q == pytest.approx(solvers.policy_iteration(optimistic, 0.9), abs=1e-6)


def test_the_estimate_has_no_optimism_and_looking_at_it_changes_nothing():
    mdp = random_mdp(0)
    watched, alone = (particleq.start(mdp, "mbie_eb", gamma=0.5, bonus=30, epochs=30) for _ in "ab")
    while watched.steps < watched.total_steps:
        watched.advance(700)
        estimate = [watched.values(state) for state in range(5)]
    alone.finish()
    assert watched.scores().equals(alone.scores())
    assert np.array(estimate) == pytest.approx(solvers.value_iteration(mdp, 0.5)[:5], abs=0.1)


def test_rmax_is_worth_q_max_until_known(drive):
    rmax = drive("rmax", known_after=3, **EXACT)
    rmax.learn(0, 0, 1, 1, times=2)
    assert rmax.memory.core.plan.q[0].tolist() == [10, 10]
    rmax.learn(0, 0, 4, TERMINAL)
    # The mean reward is 2, and two times in three the unknown state 1 follows.
    assert rmax.memory.core.plan.q[0] == pytest.approx([2 + 0.5 * 2 / 3 * 10, 10])
    assert rmax.shares(0).tolist() == [0, 1]


def test_mbie_eb_adds_beta_over_root_n(drive):
    mbie = drive("mbie_eb", n_actions=1, bonus=0.4, **EXACT)  # β = 0.4 × 0.5 × 10
    mbie.learn(0, 0, 1, 0, times=16)
    assert mbie.memory.core.plan.q[0] == pytest.approx([(1 + 2 / 4) / (1 - 0.5)])
    assert mbie.values(0) == pytest.approx([2])


def test_e3_wanders_then_explores_then_exploits(drive):
    e3 = drive("e3", known_after=2, escape_threshold=0.1, **EXACT)
    e3.learn(0, 0, 1, 0, times=2)
    assert e3.shares(0).tolist() == [0, 1]  # the action tried least
    e3.learn(0, 1, 0, 1, times=3)
    assert e3.memory.escape.q[0] == pytest.approx([0.25, 0.5])
    assert e3.shares(0).tolist() == [0, 1]  # towards the unknown state, though it pays less
    e3.learn(1, 0, 0, 0, times=2)
    e3.learn(1, 1, 0, 0, times=2)
    assert e3.shares(0).tolist() == [1, 0]


def test_e3_exploits_when_the_unknown_is_out_of_reach(drive):
    e3 = drive("e3", known_after=1, escape_threshold=0.6, **EXACT)
    e3.learn(0, 0, 1, 0)
    e3.learn(0, 1, 0, 1)
    assert e3.shares(0).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("algorithm", "reward_radius", "move"),
    [
        # Two states, one action, 16 visits at t = 16.
        ("ucrl", math.sqrt(math.log(1024) / 32), math.sqrt(math.log(4096) / 32)),
        ("ucrl2", math.sqrt(7 * math.log(1280) / 32), math.sqrt(28 * math.log(640) / 16) / 2),
    ],
)
def test_confidence_radii(drive, algorithm, reward_radius, move):
    scales = {"reward_confidence": 0.1, "transition_confidence": 0.2}
    agent = drive(algorithm, n_actions=1, rewards=(0, 5), **scales, **EXACT)
    agent.learn(0, 0, 1, TERMINAL, times=16)
    # The moved probability goes to the untried state 1, which is worth q_max.
    expected = 1 + 0.1 * 5 * reward_radius + 0.5 * 0.2 * move * 10
    assert agent.memory.core.plan.q[0] == pytest.approx([expected])


def best_plausible(chances, values, budget, limit):
    """The inner maximum as a linear programme over what each state gains and loses."""
    ones = np.ones(len(values))
    result = optimize.linprog(
        np.concatenate([-values, values]),
        A_ub=[np.concatenate([ones, 0 * ones])],
        b_ub=[budget],
        A_eq=[np.concatenate([ones, -ones])],
        b_eq=[0],
        bounds=[(0, limit)] * len(values) + [(0, min(chance, limit)) for chance in chances],
    )
    return chances @ values - result.fun


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("algorithm", "scale"), [("ucrl", 0.3), ("ucrl2", 0.05)])
def test_extended_value_iteration_agrees_with_linear_programming(algorithm, scale, seed):
    settings = {"gamma": 0.8, "transition_confidence": scale, "reward_confidence": 0.1, **EXACT}
    session = particleq.start(random_mdp(seed), algorithm, seed, **settings)
    session.advance(300)
    plan = session.memory.core.plan
    assert (plan.pairs["size"] > 2).any()
    for q, (reward, first, size, budget, limit) in zip(plan.q.flat, plan.pairs, strict=True):
        if size:
            rows = plan.outcomes[first : first + size]
            chances = np.bincount(rows["successor"], rows["probability"], len(plan.values))
            future = best_plausible(chances, plan.values, budget, limit)
            assert q == pytest.approx(reward + 0.8 * future, abs=1e-6)


def test_ucrl2_keeps_its_policy_until_a_count_doubles(drive):
    ucrl2, plans = drive("ucrl2", reward_confidence=0.01), []
    for _ in range(17):
        ucrl2.learn(0, 0, 0, TERMINAL)
        plans.append(ucrl2.memory.core.plan.q[0, 0])
    assert (np.flatnonzero(np.diff(plans)) + 2).tolist() == [2, 4, 8, 16]


def test_psrl_draws_from_the_dirichlet_posterior(drive):
    agent = drive("psrl", prior_count=0.5)
    agent.learn(0, 0, 0, 1, times=3)
    agent.learn(0, 0, 0, 0)
    plan, draws = agent.memory.core.plan, []
    for _ in range(2000):
        psrl.redraw(agent.memory, 0, agent.rng)
        rows = plan.outcomes[plan.pairs["first"][0] :][:2]
        draws.append([*rows["probability"], plan.pairs["reward"][0]])
    thrice, once, reward = np.array(draws).T
    assert stats.kstest(thrice, stats.beta(3, 1.5).cdf).pvalue > 0.001
    assert stats.kstest(once, stats.beta(1, 3.5).cdf).pvalue > 0.001
    assert stats.kstest(reward / (1 - thrice - once), stats.uniform(0, 10).cdf).pvalue > 0.001


def test_psrl_follows_its_kth_draw_for_k_steps(drive):
    agent, untried = drive("psrl"), []
    for _ in range(12):
        agent.learn(0, 0, 0, 0)
        untried.append(agent.memory.core.plan.q[1, 1])
    assert (np.flatnonzero(np.diff(untried)) + 2).tolist() == [2, 4, 7, 11]


@pytest.mark.parametrize("algorithm", ["e3", "rmax", "mbie_eb", "ucrl", "ucrl2", "psrl"])
def test_too_large_a_domain_is_refused_before_training(algorithm):
    settings = particleq.experiment("chain", algorithm).settings
    with pytest.raises(UserError, match="model-free"):
        settings.check_size(400_000, 4)
