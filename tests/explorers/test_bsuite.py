"""bsuite's deep sea and its test of having solved it."""

import numpy as np
import pandas as pd
import pytest

import particleq
from particleq.domains import solvers
from particleq.experiments.deep_sea import bsuite, deep_runs, report, tabular_runs
from particleq.experiments.deep_sea.plan import Dives
from particleq.pipeline.build import Build
from particleq.storage import read_table


@pytest.mark.parametrize(
    ("task", "bad", "episodes", "solved"),
    [
        ("deep_sea", 0, 500, 1),
        ("deep_sea", 90, 500, 101),  # 90 of 100 is not under 90%
        ("deep_sea", 90, 100, np.nan),
        ("deep_sea_stochastic", 0, 500, 100),
        ("deep_sea_stochastic", 200, 500, 251),
    ],
)
def test_the_first_episode_with_few_enough_bad_ones(task, bad, episodes, solved):
    found = bsuite.episodes_to_solve(task, episodes, lambda until: np.arange(until) < bad)
    assert found == pytest.approx(solved, nan_ok=True)


def test_a_small_size_must_be_solved_before_random_play_would():
    assert [bsuite.budget(size, 10_000) for size in (10, 14)] == [1123, 10_000]


def test_the_stochastic_task():
    mdp = particleq.experiment("deep_sea_stochastic", "sarsa", size=5).mdp
    stays_on = ~bsuite.bad_moves(mdp, 5, 0)
    assert (~stays_on).sum() == 5
    # Four moves must each keep to the diagonal, and all five cost 0.01 / 5.
    diagonal = np.array([row == column for row, column in mdp.labels])
    policy = np.where(diagonal[:, None], stays_on, 0.5)
    assert 0.8**4 - 0.01 <= solvers.expected_score(mdp, policy, 5) <= 0.8**4 - 0.004
    variances = mdp.expectation(mdp.reward**2) - mdp.expectation(mdp.reward) ** 2
    noisy = [label in ((4, 0), (4, 4)) for label in mdp.labels]
    assert variances == pytest.approx(np.outer(noisy, [1, 1]), abs=1e-9)


def test_watching_a_tabular_agent_changes_nothing_and_counts_its_treasures():
    sea = {"sizes": [8, 20], "max_episodes": 350, "tasks": ["deep_sea"]}
    ((small, large),) = Dives(
        Build({"algorithms": "pql_v_m", "explorers": {"deep_sea": sea}})
    ).tabular.values()
    alone = particleq.train("deep_sea", "pql_v_m", size=8, steps_per_epoch=8, epochs=350)
    bad = alone.query("phase == 'online'")["score"].to_numpy() < 0.5
    expected = np.flatnonzero(bad.cumsum() / np.arange(1, 351) < 0.9)[0] + 1
    assert tabular_runs.episodes_to_solve(small, 0, 350) == expected
    assert np.isnan(tabular_runs.episodes_to_solve(large, 0, 350))


def test_p_dqn_plus_explores_deeply_where_dqn_does_not(tmp_path):
    sea = {"sizes": [14], "episodes": 400, "tasks": ["deep_sea"], "agents": ["p_dqn_plus", "dqn"]}
    solved = []
    for job in Dives(Build({"seeds": 1, "deep_explorers": {"deep_sea": sea}})).deep.values():
        deep_runs.store_dive(**job, path=tmp_path / "dive")
        solved.append(read_table(tmp_path / "dive", "dives")[0]["episodes_to_solve"].notna().item())
    assert solved == [True, False]


def test_the_median_counts_unsolved_runs_and_the_exponent_does_not():
    episodes = [1, 1, 1, 8, 8, np.nan, 20, 27, 99, 64, 64, 64, 1, np.nan, np.nan]
    dives = pd.DataFrame({"size": np.repeat([1, 2, 3, 4, 5], 3), "episodes_to_solve": episodes})
    summary = report.summarise(dives.assign(algorithm="a", task="t", seed=[0, 1, 2] * 5))
    assert summary["median"].tolist() == [1, 8, 27, 64, np.inf]
    assert report.growth_exponent(summary) == pytest.approx(3)
