"""`pql_plus`, against values worked out by hand and its own invariances."""

import dataclasses

import pytest

import particleq
from particleq import TERMINAL
from particleq.domains import solvers
from particleq.domains.families.sparse import sparse

PLAIN = {"learning_rate": 0.5, "learning_rate_decay": 0, "search_steps": 0}
FIXED = PLAIN | {"learns_prior": False, "sharing": 0, "particles": 3}


def particles(driver):
    return driver.agent.particles(driver.memory)


def test_without_its_parts_it_is_the_thesis_update(drive):
    agent = drive("pql_plus", **FIXED, doubt_discount=0.5)  # which is γ
    assert particles(agent)[0, 0] == pytest.approx([0, 5, 10])
    agent.learn(0, 0, 1, 1)  # halfway to 1 + [0, 5, 10] / 2
    assert particles(agent)[0, 0] == pytest.approx([0.5, 4.25, 8])
    agent.learn(0, 0, 2, TERMINAL)
    assert particles(agent)[0, 0] == pytest.approx([1.25, 3.125, 5])
    assert agent.shares(0).tolist() == [0, 1]


def test_tried_actions_share_an_update(drive):
    agent = drive("pql_plus", n_actions=3, **FIXED | {"sharing": 0.5})
    agent.learn(0, 1, 5, TERMINAL)
    agent.learn(0, 0, 5, TERMINAL)
    agent.learn(0, 0, 9, TERMINAL)  # an error of 4, of which α takes half
    assert agent.values(0) == pytest.approx([7, 6, 5])


def test_the_anchor_is_the_value_of_the_mean_reward_after_one_step(drive):
    agent = drive("pql_plus", **PLAIN, gamma=0.99)
    agent.learn(0, 0, 3, 1)
    assert agent.values(1) == pytest.approx([300, 300])


def test_the_rate_has_a_head_start_of_three_visits(drive):
    agent = drive("pql_plus", **FIXED | {"learning_rate": 1, "learning_rate_decay": 1})
    agent.learn(0, 0, 2, TERMINAL)
    agent.learn(0, 0, 12, TERMINAL)  # α = 4 / 5
    assert agent.values(0)[0] == pytest.approx(10)


def test_the_best_rewards_lift_the_anchor_and_their_range_sets_the_width(drive):
    lifts = {"prior_lift": 2, "goal_lift": 0.25, "prior_width": 0.5}
    priors = []
    for settings in (lifts, dict.fromkeys(lifts, 0)):
        agent = drive("pql_plus", **PLAIN | settings)
        agent.learn(0, 0, 100, TERMINAL)
        agent.learn(0, 1, -200, TERMINAL)
        agent.learn(1, 0, 10, TERMINAL)
        agent.memory.pairs[0] = agent.memory.pairs[0, 0]  # so that no choice depends on the prior
        agent.learn(1, 1, 10, 0)
        priors.append(agent.memory.prior[0])
    lifted = priors[1]["anchor"] + 2 * (10 - -20)
    assert priors[0]["anchor"] == pytest.approx(lifted + (100 - lifted) / 4)
    assert priors[0]["width"] == 150


def test_a_search_follows_the_highest_particle_of_the_given_prior(drive):
    search = {"search_steps": 9, "search_rate_decay": 1, "second_chance": 0.5}
    agent = drive("pql_plus", **PLAIN | search)
    agent.learn(0, 0, 1, 1)  # 1 + 10 / 2, and halfway from there to 10
    assert agent.memory.search.top[0].tolist() == [8, 10]
    agent.learn(0, 0, 2, TERMINAL)  # halfway to 2 + 8 / 8
    assert agent.memory.search.top[0].tolist() == [5.5, 10]
    assert agent.shares(0).tolist() == [0, 1]


def searches(agent, steps):
    """Whether it searches after each (state, reward)."""
    found = ""
    for state, reward in steps:
        agent.learn(state, 0, reward, TERMINAL)
        found += ".s"[int(agent.memory.search.progress["steps_left"][0] > 0)]
    return found


def test_a_new_state_prolongs_the_search_and_the_last_one_less(drive):
    agent = drive("pql_plus", n_states=3, search_steps=4, trial_steps=2, resumes_search=False)
    states = [0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2]
    assert searches(agent, [(state, 0) for state in states]) == "ssssss..ss.."


@pytest.mark.parametrize(("later", "expected"), [(2, "ss......"), (1, "ss..ss..")])
def test_the_search_resumes_unless_a_trial_earns_more(drive, later, expected):
    agent = drive("pql_plus", n_states=2, search_steps=2, trial_steps=2)
    assert searches(agent, [(0, 1)] * 3 + [(0, later)] * 5) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_run_does_not_depend_on_the_unit_of_reward(seed):
    mdp = sparse(states=12, actions=3, seed=seed, paying=0.3, noise=0.25)
    plain, larger = (
        particleq.train(
            dataclasses.replace(mdp, reward=unit * mdp.reward), "pql_plus", seed,
            epochs=8, q_min=0, q_max=64 * unit,
        )["total_reward"] / unit
        for unit in (1, 1024)
    )  # fmt: skip
    assert plain.tolist() == larger.tolist()


def test_after_the_search_its_values_owe_nothing_to_a_wild_prior():
    mdp = sparse(states=6, actions=2, seed=0)
    run = particleq.start(mdp, "pql_plus", q_min=0, q_max=1e6, epochs=30)
    run.finish()
    exact = solvers.value_iteration(mdp, 0.99)
    assert run.q_table().max(axis=1) == pytest.approx(exact.max(axis=1), rel=0.05)
