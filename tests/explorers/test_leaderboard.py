"""Regret, deep sea, the fairness of the tuning, and the workflow that joins them."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import particleq
from particleq import FiniteMDP, UserError
from particleq.analysis import regret
from particleq.api import catalog
from particleq.experiments.leaderboard.boards import Boards
from particleq.experiments.leaderboard.names import readable
from particleq.experiments.leaderboard.plan import Entries
from particleq.pipeline.build import Build
from particleq.sources import PROJECT
from particleq.tabular.registry import AGENTS
from particleq.variants import variant_name

OWN_AGENT = """
import numpy as np
from particleq import Agent, compiled

first = compiled(lambda memory, state, rng: 0)
ignore = compiled(lambda memory, state, action, reward, next_state, rng: None)
flat = compiled(lambda memory, state, out: None)
stubborn = Agent("stubborn", lambda task, settings, generator: np.zeros(1), first, ignore, flat)
"""


def results_of(experiment, rewards_by_seed):
    names = {key: getattr(experiment, key) for key in ("protocol", "domain", "algorithm")}
    rows = [
        {**names, "variant": "", "seed": seed, "phase": phase, "total_reward": reward}
        for seed, online in enumerate(rewards_by_seed)
        for phase, reward in (("online", online), ("offline", -1e9))
    ]
    return pd.DataFrame(rows).assign(epoch=1)


def test_regret_is_0_for_the_optimal_policy_and_1_for_random_play():
    arms = particleq.experiment(FiniteMDP.from_arrays(np.ones((1, 2, 1)), [[1, 3]]), "sarsa")
    runs = regret.run_regrets(regret.epoch_regrets(results_of(arms, [3000, 2000, 1000]), [arms]))
    assert runs["regret"].tolist() == pytest.approx([0, 1, 2] * 2)
    summary = regret.summarise(runs).iloc[0]
    margin = 4.3027 / math.sqrt(3)
    assert summary[["regret", "low"]].tolist() == pytest.approx([1, 1 - margin], abs=1e-4)


def test_a_domain_where_nothing_beats_random_play_has_no_regret():
    flat = particleq.experiment(FiniteMDP.from_arrays(np.ones((1, 2, 1)), [[1, 1]]), "sarsa")
    with pytest.raises(UserError, match="no scale"):
        regret.epoch_regrets(results_of(flat, [1000]), [flat])


def test_every_agent_is_on_the_leaderboard_and_none_had_a_smaller_grid_than_ours():
    config = catalog().config
    assert {*config.algorithms, *config.explorers.algorithms} == set(AGENTS)
    grids = config.explorers.tuning.grids
    assert set(grids) == set(config.explorers.algorithms)
    sizes = {name: math.prod(map(len, grid.values())) for name, grid in grids.items()}
    assert sizes["pql_plus"] == min(sizes.values())


def test_no_reported_domain_is_tuned_in_and_some_families_are_new():
    entries = Entries(Build({}))
    tuned, unseen = set(entries.tuning_domains), set(entries.unseen_domains)
    assert tuned.isdisjoint({*unseen, *entries.build.selected.domains}) and len(unseen) >= 20
    assert {name.split(".")[0] for name in unseen} > {name.split(".")[0] for name in tuned}


def test_typed_domains_replace_the_leaderboards_lists_unless_those_are_typed_too():
    entries = Entries(Build({"domains": "loop"}))
    assert (entries.tuning_domains, Boards(entries).names) == (["loop"], ["leaderboard"])
    lists = {"tuning": {"domains": "Chain"}, "Unseen": {"Domains": "TREES.4"}}
    entries = Entries(Build({"domains": "loop", "explorers": lists}))
    assert (entries.tuning_domains, entries.unseen_domains) == (["chain"], ["trees.4"])


def test_the_shipped_settings_are_the_winners_of_the_tuning():
    table = pd.read_csv(PROJECT / "figures/explorers/tuning.csv")
    shipped = catalog()
    for algorithm, grid in Entries(Build({})).grids.items():
        values = shipped.values("text", "chain", algorithm)
        chosen = variant_name({key: values[key] for key in sorted(grid)})
        regrets = table[table["algorithm"] == algorithm].set_index("settings")["regret"]
        assert regrets[chosen] == regrets.min(), algorithm


def test_every_built_in_agent_has_a_readable_name_of_its_own():
    assert len({readable(name) for name in AGENTS} - set(AGENTS)) == len(AGENTS)
    assert readable("ucrl2 gamma=0.9") == "UCRL2 gamma=0.9"
    assert readable("psrl_tuned") == "psrl_tuned"  # a user's


def test_the_workflow_ranks_a_users_agent_and_maze_and_notices_new_settings(workflow, tmp_path):
    config = yaml.safe_load(Path(__file__).with_name("tiny.yaml").read_text())
    (tmp_path / "stubborn.py").write_text(OWN_AGENT)
    (tmp_path / "hall.txt").write_text("S..G\n")
    config |= {
        "agent_files": ["stubborn.py"],
        "custom_domains": {"hall": {"maze": "hall.txt"}},
        "domains": ["loop", "hall"],
        "algorithms": ["ql_egreedy", "mbie_eb", "stubborn"],
    }

    def build(target):
        workflow.build(target, **config)
        board = pd.read_csv(tmp_path / "figures/tables/leaderboard.csv")
        return board.set_index(["algorithm", "domain"])["regret"]

    first = build("explorers")
    assert len(first) == 6
    # Action 0 stays in the loop that pays 200 an epoch; the best earns 400, and random play 158.36.
    assert first["stubborn", "loop"] == pytest.approx(200 / (400 - 158.3623), abs=1e-5)
    assert "Your own" in (tmp_path / "figures/explorers/leaderboard.md").read_text()
    assert len(list((tmp_path / "figures/explorers").glob("*.png"))) == 5

    config["algorithm_settings"] = {"mbie_eb": {"bonus": 1000}}
    second = build("figures/tables/leaderboard.csv")
    assert second["mbie_eb", "loop"] > first["mbie_eb", "loop"]
    assert second["ql_egreedy"].equals(first["ql_egreedy"])
