"""The target `deep_explorers`: its settings, its tables, and a tiny run of it."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from particleq.config import load_config
from particleq.deep.games import open_game
from particleq.deep.hyperparameters import DeepSettings
from particleq.errors import UserError
from particleq.experiments.atari_explorers import report as deep_games_report
from particleq.experiments.atari_explorers import scores as deep_games
from particleq.experiments.atari_explorers.figures import PYRAMID, plot_distribution
from particleq.experiments.atari_explorers.plan import Games
from particleq.experiments.deep_sea.plan import Dives
from particleq.pipeline.build import Build

TINY_RUN = {"steps": 40, "epoch_steps": 40, "warmup_steps": 20, "max_game_steps": 10}
TINY = {
    "seeds": 1,
    "games": ["alien"],
    "atari": {"scales": {"quick": {"settings": TINY_RUN}}},
    "deep_explorers": {
        "freeway": {"wait_frames": 400, "up_frames": 2000, "probe_every": 400},
        "deep_sea": {"sizes": [2, 12], "episodes": 60, "agents": ["p_dqn_v_m+spaced_prior"]},
        "table": ["double_dqn"],
        "bonuses": ["a3c_plus+inverse"],
        "rooms": ["dqn_cts"],
    },
}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": ["ucb"]}, "unknown deep algorithm"),
        ({"bonuses": ["a3c_plus+invers"]}, "Did you mean 'inverse'"),
        ({"bonuses": ["a3c+inverse"]}, "does not use bonus"),
        ({"deep_sea": {"agents": ["dqn+spaced_prior"]}}, "does not use start"),
        ({"deep_sea": {"own_sizes": {"p_dqn_pus": {}}}}, "Did you mean 'p_dqn_plus'"),
        ({"deep_sea": {"settings": {"steps": 10}}}, "steps cannot be set"),
        ({"deep_sea": {"settings": {"heads": 0}}}, "heads"),
        ({"freeway": {"up_frames": 1004}}, "multiples of probe_every"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        build = Build({"deep_explorers": changes})
        assert Games(build).table and Dives(build).deep


def test_the_best_mean_is_of_consecutive_games():
    assert deep_games.best_mean(pd.Series([100] + [0] * 100 + [3] * 50 + [0] * 100)) == 1.5
    assert deep_games.best_mean(pd.Series([1, 2, 6])) == 3


def test_the_published_scores_give_the_published_times_best():
    table = deep_games.published()[deep_games_report.ENSEMBLES]
    assert deep_games.is_best(table).sum().tolist() == [1, 7, 9, 30]


def test_the_49_games_are_the_published_ones_and_all_load():
    games = load_config().deep_explorers.games
    assert games == deep_games.published().index.tolist()
    assert len(games) == 49
    for name in games:
        game = open_game(name, DeepSettings())
        game.reset(seed=0)
        assert game.step(0)[0].any(), name


def test_score_distribution_by_hand():
    table = pd.DataFrame({"a": [0, 30, 7, 1], "b": [5, 10, 7, np.nan], "c": [10, 15, 7, 2]})
    scaled = deep_games.inter_algorithm_scores(table)
    assert scaled.to_numpy().tolist() == [[0, 0.5, 1], [1, 0, 0.25]]
    assert deep_games.is_best(table).sum().tolist() == [1, 0, 1]
    ax = Figure().subplots()
    plot_distribution(scaled, ax)
    assert ax.lines[1].get_xydata().tolist() == [[0, 1], [0.25, 0.5], [0.5, 0.5], [1, 0]]


def test_the_rooms_below_the_first_line_up():
    assert len(PYRAMID) == 24
    assert [PYRAMID[room] for room in (1, 5, 11, 19)] == [(row, 0) for row in range(4)]


def test_all_agents_of_the_table_have_one_schedule_of_epsilon():
    games = Games(Build({"scale": "thesis", "games": ["pong"]}))
    runs = [planned.run for curve, planned in games.table.items() if curve not in games.bonuses]
    assert len(runs) == 4
    for settings in (run.settings for run in runs):
        assert getattr(settings, "epsilon_greedy", True)
        assert (settings.final_epsilon, settings.epsilon_steps) == (0.1, 1_000_000)
        assert (settings.late_epsilon, settings.late_epsilon_steps) == (0.01, 5_000_000)


def test_the_full_experiment_resolves(workflow):
    targets = "games_table", "score_distribution", "room_map"
    said = workflow.build(*targets, "--dry-run", "--quiet=rules", scale="thesis")
    assert ["train_deep", str(49 * 8 + 2)] in map(str.split, said.splitlines()), said


def test_a_tiny_run_makes_every_figure_and_table(workflow, tmp_path):
    workflow.build("deep_explorers", **TINY)
    figures = tmp_path / "figures" / "deep_explorers"
    drawn = {file.stem for file in figures.rglob("*.png")}
    assert drawn == {"freeway", "deep_sea", "bonuses", "rooms"}

    sea = pd.read_csv(tmp_path / "figures/tables/deep_sea.csv")
    assert sea.columns.tolist() == ["algorithm", "task", "size", "seed", "episodes_to_solve"]
    assert sea["episodes_to_solve"].notna().tolist() == [True, False, False, False]
    assert pd.read_csv(figures / "quick/games.csv")["games"].tolist() == [4, 4]
    assert "This is a reduced run" in (figures / "quick/games.md").read_text()

    (curve,) = tmp_path.glob("results/atari/quick/montezuma_revenge/**/scores-*")
    _, entered = deep_games.rooms_entered({str(curve): "dqn_cts"})
    assert entered[["room", "step"]].to_numpy().tolist() == [[1, 10]]
