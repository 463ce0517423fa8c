"""The seeded families of domains."""

import gymnasium
import pytest

import particleq
from particleq.analysis.references import reference
from particleq.domains import solvers
from particleq.domains.families import grids, locks, rivers, rooms, shops, sparse, trees
from particleq.domains.registry import FAMILY_MEMBERS


@pytest.mark.parametrize("name", FAMILY_MEMBERS)
def test_each_member_has_a_scale_of_regret_and_a_range_that_holds_its_values(name):
    cell = particleq.experiment(name, "pql_v_m")
    known, values = reference(cell), reference(cell).q.max(axis=1)
    assert 20 <= cell.mdp.n_states <= 1000
    assert known.best_total > known.random_total
    assert cell.settings.q_min - 1e-6 <= values.min() <= values.max() <= cell.settings.q_max + 1e-6


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        (sparse.sparse, (9, 2)),
        (lambda side, seed: grids.grid(side, seed, pits=0.3), (5,)),
        (rivers.river, (9,)),
        (locks.lock, (9, 3)),
        (rooms.rooms, (2, 4)),
        (shops.shop, (9, 2)),
        (trees.tree, (3, 2)),
    ],
)
def test_the_seed_alone_decides_a_member(family, sizes):
    first, again, other = (family(*sizes, seed=seed).digest for seed in (1, 1, 2))
    assert first == again != other


def test_a_lock_is_worth_its_discounted_chance_of_opening():
    mdp = locks.lock(length=4, actions=3, seed=0, slip=0.1)
    assert solvers.value_iteration(mdp, 0.5)[0].max() == pytest.approx(0.9**4 * 0.5**3)


@pytest.mark.parametrize(
    ("name", "env_id"),
    [("lake", "FrozenLake8x8-v1"), ("cliff", "CliffWalkingSlippery-v1"), ("taxi", "Taxi-v4")],
)
def test_a_toy_task_has_gymnasiums_time_limit(name, env_id):
    assert FAMILY_MEMBERS[f"toys.{name}"].time_limit == gymnasium.spec(env_id).max_episode_steps
