import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import particleq
from particleq import Comparison, FiniteMDP, UserError
from particleq.deep.results import find_runs, load_scores

QUICK = {"epochs": 4, "steps_per_epoch": 200, "progress": False}


@pytest.fixture(scope="module")
def swept():
    return particleq.compare(
        ["Chain", "deep_sea"], ["ql_egreedy", "pql_v_m"], 3, particles=[2, 5], size=[3, 4], **QUICK
    )


def test_the_numbers_are_those_of_train(swept):
    trained = particleq.train(
        "deep_sea", "pql_v_m", 2, particles=5, size=3, epochs=4, steps_per_epoch=200
    )
    rows = swept.results.query("particles == 5 and size == 3 and seed == 2")
    pd.testing.assert_frame_equal(rows[list(trained)].reset_index(drop=True), trained)
    plain = particleq.compare("chain", "pql_v_m", [7], **QUICK).results
    assert list(plain) == ["protocol", "domain", "algorithm", "seed", *trained]


def test_the_table_and_the_test_are_across_seeds(swept):
    table = swept.table()
    assert list(table) == ["chain", "deep_sea size=3", "deep_sea size=4"]
    assert list(table.index) == ["ql_egreedy", "pql_v_m particles=2", "pql_v_m particles=5"]

    chain = swept.results.query("domain == 'chain' and phase == 'online' and epoch > 2")
    ours, theirs = (
        chain.query(which).groupby("seed")["score"].mean()
        for which in ("particles == 5", "algorithm == 'ql_egreedy'")
    )
    shown = swept.table(last=2).loc["pql_v_m particles=5", "chain"].split(" ± ")
    margin = stats.t.ppf(0.975, 2) * ours.sem()
    assert list(map(float, shown)) == pytest.approx([ours.mean(), margin], abs=0.05 * margin)
    tested = swept.test("ql_egreedy", last=2)
    assert len(tested) == 6
    assert tested["p"][1] == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue)


def test_latex_has_the_best_in_bold_and_names_as_text():
    domains = {"50% & $": FiniteMDP.from_arrays(np.ones((1, 2, 1)), [[0, 1]])}
    compared = particleq.compare(domains, "ql_egreedy", 2, epsilon=[0, 1], epsilon_decay=0, **QUICK)
    header, greedy, random = (r for r in compared.table(latex=True).splitlines() if " & " in r)
    assert r"50\% \& \$" in header
    assert greedy.startswith(r"ql\_egreedy epsilon=0 & \textbf{") and r"$\pm$" in greedy
    assert "textbf" not in random


def test_every_curve_has_a_look_of_its_own(swept):
    figure = swept.plot()
    assert len(figure.axes) == 6
    assert len({(line.get_color(), line.get_linestyle()) for line in figure.axes[0].lines}) == 3


def test_it_is_saved_and_loaded(swept, tmp_path):
    swept.save(tmp_path / "saved.parquet")
    loaded = Comparison.load(tmp_path / "saved.parquet")
    pd.testing.assert_frame_equal(loaded.results, swept.results)
    assert loaded.cells == swept.cells and repr(loaded) == repr(swept)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"particles": 5}, "setting of these agents and domains: 'particles'"),
        ({"algorithms": ["ql_egreedy", "dqm"]}, "Did you mean 'dqn'"),
        ({"algorithms": []}, "at least one algorithm"),
        ({"domains": [gymnasium.make("FrozenLake-v1") for _ in "ab"]}, "Two domains"),
        ({"domains": "CartPole-v1"}, "no transition table"),
        ({"domains": "Cartpole-v1", "algorithms": "dqn"}, "CartPole"),
        ({"gamma": [0.9, 2]}, "gamma"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": 10_000, "epochs": range(1, 12)}, "limit is 100,000"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        particleq.compare(**{"domains": "chain", "algorithms": "ql_egreedy"} | arguments)


def test_a_failing_run_is_named():
    def create(task, settings, generator):
        raise UserError("no memory")

    broken = replace(particleq.experiment("chain", "ql_egreedy").agent, name="mine", create=create)
    with pytest.raises(UserError, match=r"mine in chain, seed 3: .*no memory"):
        particleq.compare("chain", ["ql_egreedy", broken], [3], **QUICK)


TASK = """
import gymnasium, particleq

class Task(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, 7.0 * action, True, False, {}
"""
AGENT = """
import torch
from particleq.deep.agent import DeepAgent
from particleq.deep.hyperparameters import EpsilonGreedy

class Stubborn(EpsilonGreedy):
    favourite: int = 0

def favourite(outputs, context):
    return (torch.arange(2) == context.settings.favourite).float().expand(len(outputs), 2)

agent = DeepAgent("mine", Stubborn, offline_policy=favourite)
"""
SCRIPT = (
    TASK
    + AGENT
    + """
gymnasium.register("Mine-v0", "__main__:Task")
doubled = gymnasium.wrappers.TransformReward(Task(), lambda reward: 2 * reward)
arm = particleq.FiniteMDP.from_rules({0: 1}, 2, lambda _, action: [(1, None, 3 * action)])
print("ran")
particleq.compare(
    {"id": "Mine-v0", "object": doubled, "model": arm},
    [agent, "filed"],
    1, favourite=[0, 1], steps=20, warmup_steps=10, eval_steps=4, cores=1,
    config={"agent_files": ["filed.py"]},
).save("saved.parquet")
"""
)


def test_a_script_without_a_guard_brings_its_own_deep_agent_and_tasks(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "filed.py").write_text(AGENT.replace("mine", "filed"))
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path).split() == [b"ran"]
    compared = Comparison.load(tmp_path / "saved.parquet")
    assert compared.table("offline").to_numpy().tolist() == [["0"] * 3, ["7", "14", "3"]] * 2
    stored = pd.concat(load_scores(run)["score"] for run in find_runs(tmp_path / "results/compare"))
    assert sorted(stored) == sorted(compared.results.query("phase == 'offline'")["score"])
