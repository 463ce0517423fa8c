import itertools

import numpy as np
import ot
import pytest
from scipy import stats

import particleq
from particleq import wasserstein
from particleq.tabular import policies, schedules, targets
from particleq.tabular.belief import new_belief, summarise
from particleq.tabular.compile.lanes import new_sets, numbers, row
from particleq.tabular.ensemble import learner, new_ensemble, next_rates
from particleq.tabular.inspection import chance_of_being_best, value_of_information
from particleq.tabular.ranks.chances import probability_of_being_best
from particleq.tabular.rng import argmax, draw, new_rng, uniform

TWO_ACTIONS = [[0.0, 2, 7], [1, 3, 8]]
HALF = schedules.schedule(0.5, 0)


def ensemble(*states, double=False, rate=HALF, **more):
    return new_ensemble(np.array(states, float), double, 0.5, rate, **more)


def frequencies(choose, size, draws=4000):
    rng = new_rng(0)
    return np.bincount([choose(rng) for _ in range(draws)], minlength=size) / draws


def equation_4_31(particles, own_rank):
    counts = (particles[None, :, None, :] <= particles[:, None, :, None]).sum(axis=3, dtype=float)
    if not own_rank:
        counts[np.diag_indices(len(particles))] = 1
    weights = counts.prod(axis=1).sum(axis=1)
    return weights / weights.sum()


def test_chance_of_being_best_by_hand():
    # Ranks among the other action: 0, 1, 2 and 1, 2, 3. Own ranks: 1, 2, 3.
    assert chance_of_being_best(TWO_ACTIONS) == pytest.approx([3 / 9, 6 / 9])
    assert chance_of_being_best(TWO_ACTIONS, own_rank=True) == pytest.approx([8 / 22, 14 / 22])


def test_chance_of_being_best_is_that_of_the_weighted_policy():
    particles = np.random.default_rng(0).normal(size=(3, 4))
    wins = (
        np.bincount([np.argmax(each) for each in itertools.product(*particles)], minlength=3) / 64
    )
    assert chance_of_being_best(particles) == pytest.approx(wins)
    agent = ensemble(particles)
    assert frequencies(lambda rng: policies.weighted(agent, 0, rng), 3) == pytest.approx(
        wins, abs=0.03
    )


@pytest.mark.parametrize("own_rank", [False, True])
@pytest.mark.parametrize(
    ("actions", "size"), [(1, 3), (2, 1), (18, 20), (4, 24), (4, 25), (3, 100), (60, 20), (50, 30)]
)
def test_kept_ranks_stay_right_as_particles_move(actions, size, own_rank, monkeypatch):
    monkeypatch.setattr("particleq.tabular.ranks.kept._BUDGET", 2 * actions**2 * 24)
    generator, out = np.random.default_rng(size), np.zeros(actions)
    belief = new_belief(generator.integers(0, 30, (3, actions, size)))  # ties, and shared slots
    for _ in range(60 if actions < 50 else 8):
        state, action = generator.integers(3), generator.integers(actions)
        belief.members.values[state, action] = generator.integers(0, 9, size) + generator.integers(
            25
        )
        summarise(belief, state, action)
        asked = generator.integers(3)
        probability_of_being_best(belief, asked, own_rank, out)
        assert out == pytest.approx(equation_4_31(belief.members.values[asked], own_rank))


def test_few_and_many_actions_round_alike(monkeypatch):
    particles = np.random.default_rng(0).normal(size=(5, 30, 20)).round(1)
    few = chance_of_being_best(particles)
    monkeypatch.setattr("particleq.tabular.ranks.kept.FEW_ACTIONS", 0)
    assert (chance_of_being_best(particles) == few)[few > 1e-9].all()


def test_thousands_of_actions_neither_overflow_nor_vanish():
    particles = np.tile(np.arange(20.0), (3000, 1))
    particles[0, -1] = 20  # beats all with chance 1/20; the others share the rest by ties
    assert chance_of_being_best(particles) == pytest.approx(
        np.append(1, np.full(2999, 19 / 20)) / (1 + 2999 * 19 / 20)
    )


def test_value_of_information_by_hand():
    # The means are 3 and 4. Action 0 gains 3 above 4; action 1 gains 2 below 3, and ties once.
    assert value_of_information(TWO_ACTIONS) == pytest.approx([1, 2 / 3])
    assert value_of_information(TWO_ACTIONS, over_gainers=True) == pytest.approx([3, 2 / 1.5])
    assert value_of_information([[0, 1], [5, 6]], over_gainers=True) == pytest.approx([0, 0])


@pytest.mark.parametrize(
    ("rule", "target"),
    [
        (targets.maximum_mean, [1, 3, 8]),
        (targets.weighted, [2 / 3, 8 / 3, 23 / 3]),
    ],
)
def test_sorted_update_by_hand(rule, target):
    agent = ensemble([[10, 20, 30], [0, 0, 0]], TWO_ACTIONS)
    learner(rule)(agent, 0, 0, 2.0, 1, new_rng(0))
    expected = (np.array([10, 20, 30]) + 2 + 0.5 * np.array(target)) / 2
    assert agent.belief.members.values[0, 0] == pytest.approx(expected)
    assert agent.belief.mean[0, 0] == pytest.approx(expected.mean())


def test_a_terminal_step_does_not_bootstrap():
    agent = ensemble(TWO_ACTIONS)
    learn, rng = learner(targets.maximum_mean), new_rng(0)
    learn(agent, 0, 1, 0.0, 0, rng)
    learn(agent, 0, 0, 4.0, particleq.TERMINAL, rng)
    assert agent.belief.members.values[0, 0] == pytest.approx([2, 3, 5.5])


@particleq.compiled
def own_maximum(agent, rng):
    return numbers(targets.own_maximum(agent, 0, 1, rng)).copy()


def test_each_table_chooses_in_one_copy_and_is_valued_by_the_other():
    agent = ensemble([[5, 0], [1, 2]], [[10, 20], [30, 40]])
    assert list(own_maximum(agent, new_rng(0))) == [10, 40]


def test_a_double_agent_updates_one_copy_and_shows_the_mean():
    updated = []
    for seed in range(40):
        agent = ensemble([[0], [0]], [[1], [0]], double=True)
        agent.belief.members.values[5, :, 0] = 8, 16  # state 1 of the second copy
        summarise(agent.belief, 5, 0), summarise(agent.belief, 5, 1)
        learner(targets.maximum_mean)(agent, 0, 0, 4.0, 1, new_rng(seed))
        updated.append(tuple(agent.belief.members.values[[0, 2, 4], 0, 0]))
    assert set(updated) == {(2, 4, 0), (1, 0, 2)}


@particleq.compiled
def rates(agent, rng):
    return numbers(next_rates(agent, 0, 0, rng)).copy()


@particleq.compiled
def consecutive_rates(schedule, first, room):
    return numbers(schedules.consecutive_rates(schedule, first, row(room))).copy()


def test_visit_counts():
    rng, falling = new_rng(0), schedules.schedule(1, 1)
    for shared, second in ((False, [1 / 2] * 3), (True, [1 / 4, 1 / 5, 1 / 6])):
        agent = ensemble(TWO_ACTIONS, rate=falling, shared_visit_count=shared)
        rates(agent, rng)
        assert rates(agent, rng) == pytest.approx(second)

    agent = ensemble(
        np.zeros((1, 3000)), rate=falling, shared_visit_count=True, mask_probability=2 / 3
    )
    offered = rates(agent, rng)
    learning = offered[offered > 0]
    assert len(learning) == agent.updates[0, 0] == pytest.approx(2000, abs=100)
    assert learning == pytest.approx(1 / np.arange(1, len(learning) + 1))


@pytest.mark.parametrize("size", [20, 500])
@pytest.mark.parametrize("first", [1, schedules.TABLE_SIZE - 5, 500_000, 10**9])
def test_rates_follow_equation_5_1(first, size):
    out = consecutive_rates(schedules.schedule(0.7, 0.2), first, new_sets(size))
    assert out == pytest.approx(0.7 * np.arange(first, first + size) ** -0.2, rel=1e-12)


def test_undirected_policies():
    values = [[0.0], [1], [3]]
    agent = ensemble(values, exploration=schedules.schedule(0.6, 0))
    greedy = frequencies(lambda rng: policies.epsilon_greedy(agent, 0, rng), 3)
    assert greedy == pytest.approx([0.2, 0.2, 0.6], abs=0.03)
    soft = np.exp(0.6 * np.ravel(values))
    assert frequencies(lambda rng: policies.boltzmann(agent, 0, rng), 3) == pytest.approx(
        soft / soft.sum(), abs=0.03
    )


def test_bootstrapped_policy_and_vote():
    agent, rng, out = ensemble([[9, 0, 0], [1, 1, 1]]), new_rng(0), np.zeros(2)
    agent.head[0] = 0
    assert policies.bootstrapped(agent, 0, rng) == 0
    policies.votes(agent, 0, out)
    assert list(out) == [1, 2]


def test_random_numbers():
    rng = new_rng(0)
    assert stats.kstest([uniform(rng) for _ in range(5000)], "uniform").pvalue > 0.01
    tied = np.array([1.0, 3, 0, 3, 3])
    assert frequencies(lambda rng: argmax(tied, rng), 5) == pytest.approx((tied == 3) / 3, abs=0.03)
    chances = np.arange(30) / 435
    drawn = frequencies(lambda rng: draw(chances.cumsum(), 0, 29, rng), 30, 20_000)
    assert drawn == pytest.approx(chances, abs=0.007)


def test_optimal_particles_of_a_uniform_distribution():
    quantile = stats.uniform(2, 8).ppf
    particles = wasserstein.optimal_particles(quantile, 4)
    assert particles == pytest.approx([3, 5, 7, 9])
    assert wasserstein.squared_distance(quantile, particles) == pytest.approx(2**2 / 12)


@pytest.mark.parametrize("seed", range(3))
def test_optimal_particles_keep_the_mean_and_the_bound(seed):
    generator = np.random.default_rng(seed)
    law, weights = stats.beta(*generator.uniform(1, 4, 2)), generator.dirichlet(np.ones(4))
    particles = wasserstein.optimal_particles(law.ppf, weights)
    distance = wasserstein.squared_distance(law.ppf, particles, weights)
    samples = law.ppf((np.arange(5000) + 0.5) / 5000)
    assert particles @ weights == pytest.approx(law.mean())
    assert distance == pytest.approx(
        ot.wasserstein_1d(samples, particles, None, weights, p=2), rel=5e-3
    )
    assert distance <= wasserstein.squared_distance_bound(0, 1, weights)
    assert distance < ot.wasserstein_1d(
        samples, particles + generator.normal(0, 0.03, 4), None, weights, p=2
    )


def test_the_bound_is_reached_by_two_atoms():
    assert wasserstein.squared_distance(lambda t: 4.0 * (t > 0.5), [2]) == pytest.approx(4)
    assert wasserstein.squared_distance_bound(0, 4, 1) == 4


def test_barycenter_matches_optimal_transport():
    sets, weights = np.random.default_rng(0).normal(size=(3, 5)), np.array([0.5, 0.3, 0.2])
    masses, start = [np.full(5, 0.2)] * 3, np.arange(5.0)[:, None]
    solved = ot.lp.free_support_barycenter(list(sets[..., None]), masses, start, weights=weights)
    assert wasserstein.barycenter(sets, weights) == pytest.approx(np.sort(solved.ravel()))
