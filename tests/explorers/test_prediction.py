"""Monte Carlo and TD prediction, by hand and against the Bellman equation."""

import numpy as np
import pytest

import particleq
from particleq import TERMINAL, FiniteMDP, UserError
from particleq.domains import solvers
from particleq.tabular.prediction import Trajectory, follow, monte_carlo, temporal_difference

# One episode 0 → 1 → 0 → end, and the start of another in state 2.
STEPS = Trajectory(3, [0, 1, 0, 2], [1, 2, 4, 8], [1, 0, TERMINAL, 2])


def test_monte_carlo_by_hand():
    np.testing.assert_equal(monte_carlo(STEPS, 0.5), [3, 4, np.nan])
    np.testing.assert_equal(monte_carlo(STEPS, 0.5, first_visit=False), [3.5, 4, np.nan])


def test_td_by_hand():
    rates = {"learning_rate": 0.5, "learning_rate_decay": 0}
    assert temporal_difference(STEPS, 0.5, **rates).tolist() == [2.25, 1.125, 4]
    # With λ = 1 the errors are 1, 2.25 and 2.9375, and the last step reaches no earlier episode.
    expected = [1.0625 + 0.5 * 1.25 * 2.9375, 1.125 + 0.5 * 0.5 * 2.9375, 4]
    assert temporal_difference(STEPS, 0.5, trace_decay=1, **rates).tolist() == expected


def test_all_approach_the_value_of_the_policy():
    generator = np.random.default_rng(0)
    transitions, rewards = generator.dirichlet(np.ones(5), (5, 2)), generator.random((5, 2))
    rewards[4] = 0
    mdp = FiniteMDP.from_arrays(transitions, rewards, terminal=[4])
    policy = generator.dirichlet(np.ones(2), 5)
    exact, steps = solvers.policy_evaluation(mdp, policy, 0.9), follow(mdp, policy, 200_000)
    for estimate in (
        monte_carlo(steps, 0.9),
        monte_carlo(steps, 0.9, first_visit=False),
        temporal_difference(steps, 0.9),
        temporal_difference(steps, 0.9, trace_decay=0.6),
    ):
        assert estimate[:4] == pytest.approx(exact[:4], rel=0.04)


def test_bad_input():
    chain = particleq.experiment("chain", "sarsa").mdp
    with pytest.raises(UserError, match="episode that ends"):
        monte_carlo(follow(chain, solvers.uniform(chain), 100), 0.9)
    with pytest.raises(UserError, match="sum to 1"):
        follow(chain, np.ones((5, 2)), 100)
    with pytest.raises(UserError, match="outside"):
        temporal_difference(STEPS._replace(n_states=2), 0.9)
