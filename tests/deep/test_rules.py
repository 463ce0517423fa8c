"""The batched policies, targets and losses, against the tabular rules and hand-worked values."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from particleq.deep import losses, particles, policies, targets
from particleq.deep.hyperparameters import (
    Categorical,
    InformationMixture,
    Quantiles,
    UpperConfidence,
)
from particleq.tabular.belief import new_belief
from particleq.tabular.policies import vpi_scores
from particleq.tabular.ranks.chances import probability_of_being_best


class Everything(InformationMixture, UpperConfidence, Categorical, Quantiles):
    pass


SETTINGS = Everything()
THREE_ACTIONS = torch.tensor([[[4.0, 0.0], [1.0, 2.0], [-1.0, 3.0]]])


def context(**settings):
    return policies.Context(Everything(**settings), np.random.default_rng(0), head=1)


def outcome(returns, discounts, masks=1.0):
    columns = (torch.tensor(column)[:, None] for column in (returns, discounts))
    return losses.Outcome(*columns, torch.tensor(masks))


def tabular(rule, members, flag):
    belief, out = new_belief(members), np.zeros(members.shape[:2])
    for state in range(len(members)):
        rule(belief, state, flag, out[state])
    return out


@pytest.fixture(params=[(2, False), (4, True), (18, False), (18, True)], ids=str)
def members(request):
    """Particles that float32 holds exactly; with `tied`, many are equal."""
    actions, tied = request.param
    draws = np.random.default_rng(actions).normal(size=(6, actions, 16))
    return np.round(draws * 4) if tied else draws.astype(np.float32).astype(float)


@pytest.mark.parametrize("published", [False, True])
def test_probability_best_and_weighted_target_match_tabular(members, published):
    weights = tabular(probability_of_being_best, members, published)
    batch = torch.tensor(members).float()
    ours = particles.probability_best(batch, rank_own_action=published)
    np.testing.assert_allclose(ours, weights, atol=1e-6)
    mixed = targets.weighted(batch, None, Everything(rank_own_action=published))
    np.testing.assert_allclose(mixed, np.einsum("sa,sam->sm", weights, np.sort(members)), atol=1e-5)


@pytest.mark.parametrize("published", [False, True])
def test_vpi_matches_tabular(members, published):
    ours = policies.mean_plus_information(
        torch.tensor(members).float(), context(vpi_per_gaining_particle=published)
    )
    np.testing.assert_allclose(ours, tabular(vpi_scores, members, published), atol=1e-5)


def test_rank_products_of_18_actions_do_not_overflow():
    equal = torch.zeros(1, 18, 20)  # every product of counts is 20 ** 18
    assert_close(
        particles.probability_best(equal, rank_own_action=True), torch.full((1, 18), 1 / 18)
    )


def test_probability_best_by_hand():
    # Rank products: 4 -> 2 * 2, 0 -> 0; 1 and 2 -> 1 * 1 each; -1 -> 0, 3 -> 1 * 2.
    weights = particles.probability_best(THREE_ACTIONS, rank_own_action=False)
    assert weights.tolist() == [[0.5, 0.25, 0.25]]


@pytest.mark.parametrize(
    ("policy", "scores"),
    [
        (policies.best_mean, [2, 1.5, 1]),
        (policies.episode_head, [0, 2, 3]),
        (policies.majority_vote, [1, 0, 1]),
        (policies.upper_confidence, [2 + 0.2, 1.5 + 0.05, 1 + 0.2]),
    ],
)
def test_policies_by_hand(policy, scores):
    assert policy(THREE_ACTIONS, context())[0].tolist() == pytest.approx(scores)


def test_sampled_policy_picks_each_action_as_often_as_it_is_best():
    own = context()
    actions = policies.choose(
        policies.sampled_particle(THREE_ACTIONS.expand(20_000, -1, -1), own), own.rng
    )
    assert np.bincount(actions) / 20_000 == pytest.approx([0.5, 0.25, 0.25], abs=0.015)


def test_ties_are_broken_at_random():
    actions = policies.choose(torch.tensor([[1, 0, 1]] * 4000), np.random.default_rng(0))
    assert np.bincount(actions) / 4000 == pytest.approx([0.5, 0, 0.5], abs=0.03)


def test_epsilon_falls_and_stays():
    values = [policies.annealed_epsilon(step, SETTINGS) for step in (0, 500_000, 5_000_000)]
    assert values == pytest.approx([1, 0.55, 0.1])
    late = Everything(late_epsilon=0.01)
    values = [policies.annealed_epsilon(round(n * 1e6), late) for n in (0.5, 1, 3, 5, 9)]
    assert values == pytest.approx([0.55, 0.1, 0.055, 0.01, 0.01])


def test_the_authors_mix_head_by_head_and_lose_the_spread():
    crossed = torch.tensor([[[0.0, 2.0], [2.0, 0.0]]])  # each action is best half the time
    assert targets.weighted(crossed, None, SETTINGS).tolist() == [[0, 2]]
    assert targets.weighted(crossed, None, Everything(sort_before_mixing=False)).tolist() == [
        [1, 1]
    ]
    alike = torch.tensor([[[2.0, 0.0], [2.0, 0.0]]])
    assert targets.weighted(alike, None, Everything(sort_before_mixing=False)).tolist() == [[0, 2]]


def test_only_the_squared_error_learns_the_mean_of_a_rare_large_reward():
    rare = outcome([10.0, 0.0, 0.0, 0.0], [0.0] * 4, [[True]] * 4)
    for threshold, best in [(None, 2.5), (1, 1 / 3)]:
        value = torch.tensor(best, requires_grad=True)
        settings = Everything(huber_threshold=threshold)
        losses.huber(value.expand(4, 1), torch.zeros(4, 1), rare, settings).backward()
        assert value.grad.item() == pytest.approx(0, abs=1e-6)


def test_moments_by_hand():
    assert_close(
        particles.moments(torch.tensor([1.0, 3.0]), None), (torch.tensor(2.0), torch.tensor(1.0))
    )
    logits = torch.tensor([0.1, 0.0, 0.9]).log()  # on -10, 0 and 10
    assert_close(
        losses.categorical_moments(logits, SETTINGS), (torch.tensor(8.0), torch.tensor(6.0))
    )


@pytest.mark.parametrize(
    ("target", "future"),
    [(targets.maximum, [4, 3]), (targets.double, [-1, 0]), (targets.maximum_mean, [0, 4])],
)
def test_targets_by_hand(target, future):
    assert target(THREE_ACTIONS, lambda: -THREE_ACTIONS, SETTINGS).tolist() == [future]


def test_categorical_target_takes_the_best_expectation():
    probabilities = torch.tensor([[[0.5, 0.1, 0.4], [0.1, 0.6, 0.3]]])
    assert_close(targets.categorical(probabilities.log(), None, SETTINGS), probabilities[:, 1])
    assert_close(
        policies.best_expectation(probabilities.log(), context()), torch.tensor([[-1.0, 2.0]])
    )


def test_huber_is_a_mean_over_the_batch_and_a_masked_sum_over_heads():
    predicted, future = torch.tensor([[5.0, 1.5], [0.0, 9.0]]), torch.tensor([[2.0, 2.0]] * 2)
    step = outcome([1.0, 1.0], [0.5, 0.0], [[True, True], [True, False]])
    # Errors 3, 0.5 and 1 cost 2.5, 0.125 and 0.5; the fourth is masked.
    assert losses.huber(predicted, future, step, SETTINGS).item() == 3.125 / 2


def test_particles_are_paired_in_order():
    predicted, future = torch.tensor([[4.0, 0.0]]), torch.tensor([[0.0, 4.0]])
    assert losses.sorted_huber(predicted, future, outcome([0.0], [1.0]), SETTINGS) == 0


def test_projection_by_hand():
    projected = losses.project(
        torch.tensor([[0.25, 1.0, 7.0]]), torch.tensor([[0.4, 0.5, 0.1]]), torch.arange(3.0)
    )
    assert_close(projected, torch.tensor([[0.3, 0.6, 0.1]]))


def test_projection_keeps_its_mass_and_inside_the_support_its_mean():
    rng, atoms = np.random.default_rng(0), torch.linspace(-10, 10, 51)
    probabilities = torch.tensor(rng.dirichlet(np.ones(51), 8)).float()
    anywhere = torch.tensor(rng.normal(0, 20, (8, 51))).float()
    assert_close(losses.project(anywhere, probabilities, atoms).sum(1), torch.ones(8))
    inside = (0.3 + 0.9 * atoms).expand(8, -1)
    means = losses.project(inside, probabilities, atoms) @ atoms
    assert_close(means, (probabilities * inside).sum(1))


def test_quantile_huber_by_hand():
    predicted, future = torch.tensor([[0.0, 1.0]]), torch.tensor([[0.5, 3.0]])
    # τ = 1/4 is below both samples; τ = 3/4 is above the first and below the second.
    expected = (0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 0.125 + 0.75 * 1.5) / 2
    assert losses.quantile_huber(predicted, future, outcome([0.0], [1.0]), SETTINGS) == expected


def test_quantile_regression_recovers_the_quantiles_of_an_exponential():
    samples = torch.tensor(np.random.default_rng(0).exponential(size=(2000, 5))).float()
    quantiles = torch.zeros(1, 5, requires_grad=True)
    plain, step = Everything(quantile_threshold=0), outcome([0.0], [1.0])
    for _ in range(150):
        loss = losses.quantile_huber(quantiles.expand(2000, -1), samples, step, plain)
        quantiles.data -= 0.5 * torch.autograd.grad(loss, quantiles)[0]
    exact = -np.log(1 - np.array([0.1, 0.3, 0.5, 0.7, 0.9]))
    np.testing.assert_allclose(quantiles.detach()[0], exact, atol=0.06)
