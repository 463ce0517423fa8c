"""Which agents the leaderboard tunes, how their winners join it, and its baseline."""

import re

import pandas as pd
import pytest
from scipy import stats

import particleq
from particleq import UserError
from particleq.analysis.references import reference
from particleq.experiments.leaderboard.plan import Entries
from particleq.experiments.leaderboard.report import Leaderboard, write_tables
from particleq.pipeline.build import Build
from particleq.storage import write_table

STEADY = """
import numpy as np
from particleq import Agent, Settings, compiled


class Choice(Settings):
    action: int = 1


act = compiled(lambda memory, state, rng: memory[0])
ignore = compiled(lambda memory, state, action, reward, next_state, rng: None)
flat = compiled(lambda memory, state, out: None)
create = lambda task, settings, generator: np.full(1, settings.action)
agent = Agent("steady", create, act, ignore, flat, Choice)
"""
FEW = {"known_after": [3, 4]}


def with_grids(**grids):
    return {"explorers": {"tuning": {"grids": grids}}}


def entries(changes):
    return Entries(Build({"domains": "loop"} | changes))


@pytest.mark.parametrize(
    ("changes", "tuned"),
    [
        ({}, []),
        ({"settings": {"learning_rate_decay": 0.5}}, []),
        ({"algorithm_settings": {"rmax": {"known_after": 3}}}, []),
        (with_grids(RMAX={"Known_After": [3, 4]}), ["rmax"]),
        (with_grids(pql_v_m={"particles": [3, 4]}), ["pql_v_m"]),
        (with_grids(pql_v_m={"particles": [3, 4]}) | {"algorithms": "psrl"}, []),
        (
            with_grids(pql_v_m={"particles": [3, 4]})
            | {"algorithm_settings": {"PQL_V_M": {"Particles": 3}}},
            [],
        ),
        ({"algorithms": "randql,psrl,pql_v_m"}, []),
    ],
)
def test_only_an_agent_without_a_winner_is_tuned(changes, tuned):
    assert entries(changes).to_tune == tuned


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"explorers": {"tuning": {"seeds": [3], "grids": {"rmax": FEW}}}}, "reported"),
        (with_grids(pql_vm={"particles": [3]}), "Did you mean 'pql_v_m'"),
        (with_grids(pql_v_m={"bonus": [3]}), "grid of pql_v_m: 'bonus'"),
        (with_grids(pql_v_m={"gamma": [0.1, 0.9]}), "what regret measures"),
        (with_grids(rmax=FEW) | {"settings": {"prior_scale": [1, 2]}}, "also swept"),
        ({"explorers": {"baseline": "prsl"}}, "Did you mean 'psrl'"),
    ],
)
def test_a_mistake_is_named_before_any_training(changes, cause):
    with pytest.raises(UserError, match=cause):
        entries(changes).needed_tables()


def test_tuning_needs_no_grid_of_the_other_agents():
    (table,) = entries({"algorithms": "pql_v_m,rmax"}).all_tables()
    assert table.startswith("rmax/")
    with pytest.raises(UserError, match="no grid for pql_v_m"):
        entries({"algorithms": "pql_v_m"}).all_tables()


@pytest.mark.parametrize(
    ("algorithms", "given", "baseline"),
    [
        ("rmax,pql_v_m", None, "pql_v_m"),
        ("randql,rmax", None, "randql"),
        ("rmax", "PSRL", "psrl"),
        ("rmax,pql_w_w", "pql_w_w particles=7", "pql_w_w particles=7"),
    ],
)
def test_the_baseline(algorithms, given, baseline):
    sweep = {"algorithm_settings": {"pql_w_w": {"particles": [5, 7]}}}
    changes = {"algorithms": algorithms, "explorers": {"baseline": given}}
    assert entries(changes | sweep).baseline == baseline


def stored_board(path, regrets):
    rows = [
        {"algorithm": name, "seed": seed, "regret": value}
        for name, values in regrets.items()
        for seed, value in enumerate(values)
    ]
    same = {"domain": "loop", "epoch": 1, "cpu_seconds": 1.0, "family": "Your own", "variant": ""}
    about = {"name": "leaderboard", "protocol": "text", "titles": {"loop": "Loop"}}
    about |= {"left_out": [], "tuned": []}
    write_table(path, pd.DataFrame(rows).assign(**same), "regrets", about)
    return path


def test_less_regret_than_the_baseline_is_an_improvement(tmp_path):
    regrets = {"low": [0.1, 0.2, 0.55], "base": [0.5, 0.6, 0.7], "high": [2.0, 2.1, 2.2]}
    tests = Leaderboard(stored_board(tmp_path / "regrets", regrets)).tests("base")
    means = tests.query("domain == 'mean'").set_index("algorithm")
    assert means["difference"].tolist() == pytest.approx([-0.95 / 3, 1.5])
    assert means["probability_of_improvement"].tolist() == pytest.approx([8 / 9, 0])
    p = stats.ttest_ind(regrets["high"], regrets["base"], equal_var=False).pvalue
    assert means.loc["high", "p_holm"] == pytest.approx(2 * p)


@pytest.mark.parametrize(
    ("regrets", "verdicts"),
    [
        ({"base": [0.5, 0.6]}, []),
        ({"base": [0.5], "a": [0.1]}, ["undecided"]),
        ({"base": [0.5, 0.51], "a": [0.1, 0.11], "b": [0.9, 0.91]}, ["better", "worse"]),
    ],
)
def test_the_verdicts(tmp_path, regrets, verdicts):
    files = [tmp_path / name for name in ("table.csv", "table.tex", "tests.csv", "report.md")]
    write_tables(stored_board(tmp_path / "regrets", regrets), "base", *files)
    tested = files[-1].read_text().partition("## Against base")[2]
    assert re.findall(r"(better|worse|undecided) +\|", tested) == verdicts
    assert "nan" not in files[-1].read_text() + files[1].read_text()


def test_one_command_tunes_an_agent_and_ranks_its_winner(workflow):
    top = workflow.folder
    (top / "steady.py").write_text(STEADY)
    config = {"agent_files": "steady.py", "algorithms": "steady", "domains": "loop", "seeds": 2}
    config |= {"settings": {"epochs": 2}}

    def build(actions):
        tuning = {"seeds": [7], "grids": {"steady": {"action": actions}}}
        explorers = {"baseline": "rmax", "tuning": tuning, "unseen": {"domains": "chain"}}
        workflow.build("leaderboard_table", **config, explorers=explorers)
        board = pd.read_csv(top / "figures/tables/leaderboard.csv", index_col="algorithm")
        return board["regret"], (top / "figures/explorers/leaderboard.md").read_text()

    # Always taking action 1 earns 400 an epoch, which is the most, and action 0 earns 200.
    regrets, report = build([0, 1])
    assert regrets["steady"] == pytest.approx(0, abs=1e-6)
    assert "`action=1`" in report and "## Against R-max" in report
    assert [folder.name for folder in (top / "results/tuning").iterdir()] == ["steady"]
    runs = particleq.load_results(top / "results/tuned")
    assert set(runs["seed"]) == {0, 1} and set(runs["action"]) == {1}
    unseen = pd.read_csv(top / "figures/tables/unseen.csv", index_col="algorithm")
    assert unseen.index.tolist() == ["rmax", "steady"] and set(unseen["domain"]) == {"chain"}

    regrets, report = build([0])
    random = reference(particleq.experiment("loop", "rmax")).random_total
    assert regrets["steady"] == pytest.approx(200 / (400 - random), abs=1e-5)
    assert "`action=0`" in report
