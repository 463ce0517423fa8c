"""After any edits, trials and builds, the outputs are those of a build from nothing."""

import json
import random
import re

import pandas as pd
import pytest

from particleq.sources import PROJECT

OWN_FILES = {
    "lean.txt": "0.25",
    "start.txt": "1",
    "hall.txt": "S.G\n",
    "mine.py": """
from pathlib import Path
from typing import NamedTuple
import numpy as np
from particleq import Agent, compiled
from particleq.tabular.rng import uniform

LEAN = float(Path(__file__).with_name("lean.txt").read_text())

class Memory(NamedTuple):
    best: int

def create(task, settings, generator):
    return Memory(int(Path(__file__).with_name("start.txt").read_text()))

@compiled
def act(memory, state, rng):
    return int(uniform(rng) < LEAN)  # a comment

@compiled
def learn(memory, state, action, reward, next_state, rng):
    pass

@compiled
def values(memory, state, out):
    for action in range(len(out)):
        out[action] = action == memory.best

agent = Agent("mine", create, act, learn, values)
""",
    "src/coin.py": """
import gymnasium

PRIZE = 1.0

class Coin(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 1, PRIZE * self.np_random.random(), True, False, {}

gymnasium.register("Coin-v0", Coin)
""",
}
TOY = {"steps": 20, "epoch_steps": 20, "warmup_steps": 10, "eval_steps": 4}
CONFIG = {
    "seeds": 2,
    "agent_files": ["mine.py"],
    "custom_domains": {"hall": {"maze": "hall.txt"}},
    "domains": ["chain", "hall"],
    "algorithms": ["ql_egreedy", "mine", "dqn"],
    "protocols": ["text"],
    "games": ["coin:Coin-v0"],
    "settings": {"epochs": 2, "epsilon_decay": 0.5},
    "atari": {"scales": {"quick": {"seeds": 1, "settings": TOY}}},
    "explorers": {
        "deep_sea": {"sizes": [3], "max_episodes": 50},
        "bandits": {"steps": 100, "runs": 2},
        "tuning": {
            "seeds": [7],
            "grids": {"ql_egreedy": {"epsilon": [0.1, 0.2]}, "mine": {"gamma": [0.9]}},
        },
    },
    "deep_explorers": {
        "deep_sea": {
            "seeds": 1,
            "sizes": [2],
            "episodes": 20,
            "tasks": ["deep_sea"],
            "agents": ["boot_dqn"],
        },
        "freeway": {"wait_frames": 40, "up_frames": 40, "probe_every": 40},
    },
}
TARGETS = [
    *("comparison", "tune_explorers", "deep_sea_scaling_tables", "bandits"),
    *("deep_sea_agents_tables", "atari_report", "count_freeway"),
]
KINDS = r"(?:tabular/text/\w+|tuning|dives)/\w+|bandits|freeway|deep_sea|atari"


def tabular(*algorithms, domains=("chain", "hall"), more=("tuning", "dives")):
    stages = [*(f"tabular/text/{domain}" for domain in domains), *more]
    return {f"{stage}/{algorithm}" for stage in stages for algorithm in algorithms}


MASK = "mask_probability: Annotated[float, Field(gt=0, le=1)]"
# The file, the text in it, its replacement, and what that must retrain.
EDITS = [
    ("mine.py", "a comment", "another comment", set()),
    ("src/particleq/errors.py", "Did you mean", "Perhaps", set()),
    ("src/particleq/plots/style.py", "#0072B2", "#0072B3", set()),
    ("src/particleq/analysis/export.py", "%.6g", "%.7g", set()),
    ("src/particleq/tabular/loop.py", '"""The', '# Edited\n"""Edited. The', set()),
    ("src/particleq/deep/run.py", "Another process", "Some other process", set()),
    ("config/config.yaml", "particles: 20", "particles: 30", set()),
    ("lean.txt", "0.25", "0.75", tabular("mine")),
    ("start.txt", "1", "0", tabular("mine")),
    ("hall.txt", "S.G", "S..G", tabular("mine", "ql_egreedy", domains=["hall"], more=["tuning"])),
    ("mine.json", '"epsilon_decay": 0.5', '"epsilon_decay": 0.4', tabular("ql_egreedy")),
    ("mine.json", "[0.1, 0.2]", "[0.1, 0.3]", {"tuning/ql_egreedy"}),
    ("mine.json", '"runs": 2', '"runs": 3', {"bandits"}),
    ("mine.json", '"up_frames": 40', '"up_frames": 80', {"freeway"}),
    ("src/coin.py", "PRIZE = 1.0", "PRIZE = 2.0", {"atari"}),
    ("src/particleq/deep/hyperparameters.py", f"{MASK} = 1.0", f"{MASK} = 0.5", {"deep_sea"}),
]
TRIALS = [("settings={epochs: 1}",), ("seeds=1", "domains=chain")]


def stored_runs(top):
    """When each file that took training was written."""
    files = (file for file in (top / "results").rglob("*.parquet") if "scores-" not in file.name)
    names = {file.relative_to(top / "results").as_posix(): file for file in files}
    return {name: file.stat().st_mtime_ns for name, file in names.items() if re.match(KINDS, name)}


def outputs(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "build.json")
    found = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    return {name: content for name, content in found.items() if not name.startswith("trials/")}


@pytest.mark.parametrize("seed", [0])
def test_every_kind_of_run_is_retrained_when_it_must_be_and_only_then(clone, seed):
    top, draw = clone.folder, random.Random(seed)
    for name, text in (OWN_FILES | {"mine.json": json.dumps(CONFIG)}).items():
        (top / name).write_text(text)

    def build(*changes, targets=TARGETS):
        before = stored_runs(top)
        clone.build(*targets, "--configfile=mine.json", *["--config"] * bool(changes), *changes)
        return {re.match(KINDS, name)[0] for name, _ in stored_runs(top).items() - before.items()}

    assert build() == set().union(*(edit[-1] for edit in EDITS))
    harmless = [edit for edit in EDITS if not edit[-1]]
    others = draw.sample([edit for edit in EDITS if edit[-1]], len(EDITS) - len(harmless))
    rounds = draw.sample([harmless, others[::2], others[1::2]], 3)
    for edits, trial in zip(rounds, draw.sample([*TRIALS, None], 3), strict=True):
        for name, old, new, _ in edits:
            text = (top / name).read_text()
            assert old in text, name
            (top / name).write_text(text.replace(old, new, 1))
        if trial:
            figures = outputs(top / "figures")
            assert not build(*trial, targets=["comparison"])
            assert outputs(top / "figures") == figures
        assert build() == set().union(*(edit[-1] for edit in edits)), edits
    assert not clone.planned(*TARGETS, "--configfile=mine.json")

    build("results_dir=anew/results", "figures_dir=anew/figures")
    assert outputs(top / "anew/figures") == outputs(top / "figures")
    counts = [top / folder / "freeway/counts.parquet" for folder in ("results", "anew/results")]
    pd.testing.assert_frame_equal(*map(pd.read_parquet, counts))


def test_a_file_from_a_clone_is_made_again_and_follows_the_figures_that_it_quotes(clone):
    report, small = "figures/report.md", {"seeds": 2, "domains": "taxi", "algorithms": "ql_egreedy"}
    config = clone.folder / "config/config.yaml"
    text = re.sub(r"algorithms:\n(  - .*\n)+", "algorithms:\n", config.read_text(), count=1)
    for key, value in small.items():
        text = re.sub(rf"(?m)^{key}:.*", f"{key}: {value}", text)
    config.write_text(text)
    (clone.folder / "figures").mkdir()
    (clone.folder / report).write_text("as committed")
    clone.build(report)
    assert "So far, in a reduced run" in (clone.folder / report).read_text()

    quoted = clone.folder / "src/particleq/experiments/thesis/authors_tabular.csv"
    quoted.write_text(quoted.read_text() + "# corrected\n")
    planned = clone.planned(report)
    assert report in planned and not any(file.startswith("results") for file in planned)


def test_the_example_of_adding_an_experiment_works(clone):
    manual = (PROJECT / "docs/development.md").read_text()
    for name, code in re.findall(r"```\w+\n# (\S+)\n(.*?)```", manual, re.S):
        (clone.folder / name).parent.mkdir(exist_ok=True)
        (clone.folder / name).write_text(code)
    with (clone.folder / "workflow/Snakefile").open("a") as snakefile:
        snakefile.write('include: "rules/myopia.smk"\n')
    clone.build("myopia", seeds=2, settings={"epochs": 2})
    assert (clone.folder / "figures/myopia.png").exists()
