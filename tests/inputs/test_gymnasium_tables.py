import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv

import particleq
from particleq import TERMINAL, UserError
from particleq.domains import solvers
from particleq.domains.trial import hold_against_play


def cell(env):
    return particleq.experiment(env, "ql_egreedy")


def best_score(env):
    made = cell(env)
    policy = solvers.greedy(solvers.value_iteration(made.mdp, 0.99))
    return solvers.expected_score(made.mdp, policy, made.settings.episode_length)


def changed(kind, change, **arguments):
    """An environment whose `step` passes its results through `change`."""

    class Changed(kind):
        def reset(self, **keywords):
            self.clock = 0
            return super().reset(**keywords)

        def step(self, action):
            self.clock += 1
            return *change(self, *super().step(action)[:4]), {}

    return Changed(**arguments)


def test_reward_and_action_wrappers_are_part_of_the_model():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    env = wrappers.ClipReward(wrappers.TransformReward(env, lambda r: 10 * r - 1), -1, 7)
    assert best_score(env) == pytest.approx(7 - 5)
    down_and_right = wrappers.TransformAction(
        env, lambda a: a - 4, gymnasium.spaces.Discrete(2, start=5)
    )
    mdp = cell(down_and_right).mdp
    assert [mdp.outcomes(0, 0), mdp.outcomes(14, 1)] == [[(1, 4, -1)], [(1, TERMINAL, 7)]]


def test_time_limits_are_found_wherever_they_are():
    environments = {
        20: wrappers.TimeLimit(FrozenLakeEnv(), 20),
        100: wrappers.TimeLimit(gymnasium.make("FrozenLake-v1"), 500),
        300: changed(FrozenLakeEnv, lambda env, s, r, end, _: (s, r, end, env.clock >= 300)),
        None: gymnasium.make("FrozenLake-v1").unwrapped,
    }
    assert [cell(env).settings.episode_length for env in environments.values()] == [*environments]


def test_our_own_environment_comes_back_as_it_was():
    env = gymnasium.make("particleq.environments:particleq/Chain-v0", protocol="published")
    assert best_score(env) == pytest.approx(354.573, abs=1e-3)


@pytest.mark.parametrize("env_id", ["FrozenLake8x8-v1", "CliffWalkingSlippery-v1"])
def test_the_environments_that_are_not_played_would_pass(env_id):
    env = gymnasium.make(env_id)
    made = cell(env)
    env.reset(seed=5)
    dice = env.np_random.bit_generator.state
    limits = hold_against_play(env, made.mdp, check_starts=True)
    assert min(limits, default=None) == made.settings.episode_length
    assert env.np_random.bit_generator.state == dice


class Elsewhere(FrozenLakeEnv):
    def reset(self, **keywords):
        super().reset(**keywords)
        self.s = int(self.np_random.integers(2))
        return self.s, {}


class Steadier(FrozenLakeEnv):
    def step(self, action):
        if self.np_random.random() < 0.2:
            _, self.s, reward, ended = self.P[self.s][action][0]
            return self.s, reward, ended, False, {}
        return super().step(action)


class Shaped(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + self.unwrapped.s if hasattr(self.unwrapped, "s") else reward


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: changed(
                FrozenLakeEnv, lambda _, s, r, *ends: (s, 2 * r, *ends), map_name="8x8"
            ),
            "gave termination with reward 2.* in Changed",
        ),
        (
            lambda: changed(TaxiEnv, lambda _, s, r, *ends: (s, r + (r > 0 and s == 475), *ends)),
            "action 5 gave termination with reward 21",
        ),
        (
            lambda: changed(
                FrozenLakeEnv, lambda e, s, r, end, cut: (s, r, end or e.clock > 200, cut)
            ),
            "gave termination",
        ),
        (
            lambda: changed(FrozenLakeEnv, lambda _, s, r, end, cut: (s, r, end, s == 10)),
            "no time limit",
        ),
        (Elsewhere, "episodes started in state"),
        (Steadier, "the table has the probability 0.333"),
        (lambda: Shaped(FrozenLakeEnv()), "in Shaped"),
        (lambda: wrappers.StickyAction(FrozenLakeEnv(is_slippery=False), 0.1), "StickyAction"),
        (lambda: wrappers.FlattenObservation(FrozenLakeEnv()), "not the number of a state"),
        (lambda: gymnasium.make("CartPole-v1"), "no transition table"),
    ],
)
def test_an_environment_that_departs_from_its_table_is_refused(make, message):
    with pytest.raises(UserError, match=message):
        cell(make())


def test_starts_that_ignore_the_seed_are_refused():
    env = FrozenLakeEnv()
    del env.initial_state_distrib
    env.reset = lambda seed=None: (np.random.default_rng().integers(3), {})
    with pytest.raises(UserError, match="ignores its seed"):
        cell(env)


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_an_id_that_is_registered_again_is_read_again(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", None)
    for size in (4, 8):
        spec = gymnasium.envs.registration.EnvSpec("Mine-v0", FrozenLakeEnv)
        spec.kwargs = {"map_name": f"{size}x{size}"}
        gymnasium.registry["Mine-v0"] = spec
        assert cell("Mine-v0").mdp.n_states == size**2


def test_our_environments_ignore_the_agents_settings():
    def make(**settings):
        return gymnasium.make("particleq.environments:particleq/DeepSea-v0", **settings).unwrapped

    assert make(config={"settings": {"epsilon": [0.1, 0.2]}}).mdp.n_states == 55
    sizes = {"domain_settings": {"deep_sea": {"size": [3, 4]}}}
    assert make(config=sizes, size=2).mdp.n_states == 3
    with pytest.raises(UserError, match="size is swept"):
        make(config=sizes)
