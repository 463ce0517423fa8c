"""Each model-free explorer on a case worked by hand."""

import numpy as np
import pytest
from scipy import special

import particleq
from particleq import TERMINAL, FiniteMDP
from particleq.tabular.belief import summarise
from particleq.tabular.explorers.distributional import project

HALF = {"learning_rate": 0.5, "learning_rate_decay": 0}
GREEDY = {"epsilon": 0, **HALF}


def set_members(ensemble, state, members):
    ensemble.belief.members.values[state] = members
    for action in range(len(members)):
        summarise(ensemble.belief, state, action)


def test_sarsa_bootstraps_on_the_action_that_it_then_takes(drive):
    sarsa, taken = drive("sarsa", epsilon=1, epsilon_decay=0, **HALF), set()
    set_members(sarsa.memory.table, 1, [[2], [6]])
    for _ in range(20):
        set_members(sarsa.memory.table, 0, [[4], [0]])
        sarsa.learn(0, 0, 1, 1)
        taken.add(action := sarsa.act(1))
        assert sarsa.values(0)[0] == [3, 4][action]
    assert taken == {0, 1}
    sarsa.agent.begin_episode(sarsa.memory, sarsa.rng)
    assert sarsa.shares(0).min() > 0.3


def test_optimistic_q_learning_turns_to_the_untried_action(drive):
    agent = drive("ql_optimistic", **GREEDY)
    agent.learn(0, 0, 1, 1)
    assert agent.values(0).tolist() == [8, 10]
    assert agent.shares(0).tolist() == [0, 1]


def test_the_temperature_falls_with_each_visit(drive):
    agent = drive("ql_cooling", temperature=0.4, cooling=0.5)  # 0.4 × 0.5 × 10 = 2
    set_members(agent.memory, 0, [[0], [1]])
    for visit in (1, 16):
        actions = []
        for _ in range(2000):
            agent.memory.visits[0] = visit - 1
            actions.append(agent.act(0))
        assert np.mean(actions) == pytest.approx(special.expit(visit**0.5 / 2), abs=0.04)


def test_delayed_q_learning_waits_for_its_batch(drive):
    agent = drive("delayed_ql", delay=3, margin=0.1)  # ε₁ = 0.5
    agent.learn(0, 0, 0, 1, times=2)
    assert agent.values(0)[0] == 10
    agent.learn(0, 0, 2, TERMINAL)
    assert agent.values(0)[0] == (5 + 5 + 2) / 3 + 0.5


def test_delayed_q_learning_rests_until_another_value_changes(drive):
    agent = drive("delayed_ql", delay=1, margin=0.1)
    agent.learn(0, 0, 9.1, TERMINAL)  # less than 2ε₁ below, so the attempt fails
    agent.learn(0, 0, 0, TERMINAL)
    assert agent.values(0)[0] == 10
    agent.learn(1, 0, 0, TERMINAL)
    agent.learn(0, 0, 0, TERMINAL)
    assert agent.values(0)[0] == 0.5


def test_projection_keeps_returns_that_fall_on_an_atom():
    out = np.zeros(3)
    project(np.array([0.0, 5, 10]), np.array([0.2, 0.4, 0.4]), 5.0, 0.5, out)  # to 5, 7.5 and 10
    assert out == pytest.approx([0, 0.4, 0.6])


@pytest.mark.parametrize("seed", range(10))
def test_projection_is_equation_3_18(seed):
    generator = np.random.default_rng(seed)
    support, chances, out = np.linspace(-3, 7, 11), generator.dirichlet(np.ones(11)), np.zeros(11)
    reward, gamma = generator.normal(0, 4), generator.random()
    project(support, chances, reward, gamma, out)
    moved = (reward + gamma * support).clip(-3, 7)
    assert out == pytest.approx((1 - abs(moved - support[:, None])).clip(0, 1) @ chances)


def test_categorical_update(drive):
    agent = drive("categorical_ql", atoms=3, optimism=1, **GREEDY)
    agent.learn(0, 0, 1, 1)  # 1 + 0.5 × 10 = 6 is shared 4 : 1 between 5 and 10
    assert agent.memory.probabilities[0, 0] == pytest.approx([0, 0.4, 0.6])
    assert agent.values(0) == pytest.approx([8, 10])


def test_quantile_update(drive):
    agent = drive("quantile_ql", atoms=2, learning_rate=0.1, learning_rate_decay=0)  # a step of 1
    set_members(agent.memory, 0, [[1, 3], [0, 0]])
    set_members(agent.memory, 1, [[0, 1], [2, 8]])
    agent.learn(0, 0, 1, 1)  # the returns are 2 and 5; the levels are 1/4 and 3/4
    assert agent.memory.belief.members.values[0, 0] == pytest.approx([1 + 0.25, 3 + 0.75 - 0.5])


def test_both_learn_the_distribution_of_the_return():
    lottery = FiniteMDP.from_rules({0: 1}, 1, lambda *_: [(0.75, None, 0), (0.25, None, 8)])
    settings = {"atoms": 4, "q_min": 0, "q_max": 12, "epochs": 20}
    rates = {"learning_rate": 1, "learning_rate_decay": 0.7}
    categorical = particleq.start(lottery, "categorical_ql", **settings, **rates)
    quantile = particleq.start(lottery, "quantile_ql", **settings, **rates)
    for session in (categorical, quantile):
        session.finish()
    assert categorical.memory.probabilities[0, 0] == pytest.approx([0.75, 0, 0.25, 0], abs=0.04)
    assert quantile.memory.belief.members.values[0, 0] == pytest.approx([0, 0, 0, 8], abs=0.2)


@pytest.mark.parametrize(("deviations", "action"), [(0.4, 0), (0.6, 1)])
def test_ensemble_ucb_adds_lambda_sigma(drive, deviations, action):
    agent = drive("ensemble_ucb", particles=2, deviations=deviations)
    set_members(agent.memory.table, 0, [[5, 5], [2, 6]])  # 5 against 4 + 2λ
    assert agent.shares(0)[action] == 1


def test_the_majority_outvotes_the_best_mean(drive):
    agent = drive("ensemble_vote", particles=3)
    set_members(agent.memory, 0, [[1, 1, 1], [0, 0, 9]])
    assert agent.shares(0).tolist() == [1, 0]


def test_pql_ucb_acts_and_bootstraps_on_the_upper_quantile(drive):
    agent = drive("pql_ucb", particles=3, quantile=1, **HALF)
    set_members(agent.memory.table, 1, [[4, 5, 6], [0, 2, 8]])
    assert agent.shares(1).tolist() == [0, 1]
    agent.learn(0, 0, 1, 1)  # from 0, 5 and 10, half way to 1, 2 and 5
    assert agent.memory.table.belief.members.values[0, 0].tolist() == [0.5, 3.5, 7.5]


def test_its_upper_particle_is_optimistic_q_learning(drive):
    particles = drive("pql_ucb", particles=5, quantile=0.75, **HALF)
    plain = drive("ql_optimistic", optimism=0.75, **GREEDY)
    for state, action, reward, next_state in np.random.default_rng(0).integers(2, size=(50, 4)):
        for agent in (particles, plain):
            agent.learn(state, action, reward, next_state)
    upper = particles.memory.table.belief.members.values[..., 3]
    assert upper == pytest.approx(plain.memory.belief.mean)
