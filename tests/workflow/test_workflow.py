"""The workflow as a user runs it, in a copy of the project that the tests may edit."""

import json

import pandas as pd
import pytest

import particleq
from particleq.config import Config
from particleq.sources import PROJECT

MILLION = {name: [*range(100)] for name in ("gamma", "q_max", "particles")}
SMALL = {
    "seeds": 1,
    "domains": ["six_arms", "taxi"],
    "algorithms": ["pql_v_m"],
    "protocols": ["text"],
    "settings": {"epochs": 3},
}


def test_a_stored_run_is_the_one_that_python_trains(workflow):
    workflow.build("results/gathered/tabular/text/taxi.parquet", **SMALL)
    stored = particleq.load_results(workflow.folder / "results")
    trained = particleq.train("taxi", "pql_v_m", epochs=3)
    pd.testing.assert_frame_equal(stored[list(trained)], trained)


def test_own_domains_agents_and_sweeps_reach_the_figures_and_tables(workflow):
    project = workflow.folder
    own = SMALL | {
        "agent_files": [str(PROJECT / "examples/count_bonus.py")],
        "custom_domains": {
            "rooms": {"maze": str(PROJECT / "examples/rooms.txt")},
            "lake": {"gymnasium": "FrozenLake-v1"},
        },
        "domains": ["rooms", "lake"],
        "algorithms": ["pql_v_m", "count_bonus"],
        "algorithm_settings": {"count_bonus": {"curiosity": ["1e-2", 0.1]}},
        "seeds": 2,
    }
    targets = [
        "text/curiosity=0.01/lake_scores.png",
        "sweeps/curiosity.png",
        "domains/rooms_domain.png",
    ]
    targets += ["report.md", "across_domains.png"]
    workflow.build(*(f"figures/{target}" for target in targets), **own)
    scores = pd.read_csv(project / "figures/tables/scores.csv")
    assert len(scores.groupby(["domain", "algorithm"])) == 4
    assert set(particleq.load_results(project / "results/sweeps")["curiosity"]) == {0.01, 0.1}
    assert "**Not tested.**" in (project / "figures/report.md").read_text()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("seed=3", "Did you mean 'seeds'"),
        ("domains=[chian]", "Did you mean 'chain'"),
        ("seeds=-1", "seeds: must be a count"),
        ("domain_settings={taxi: {q_min: 20}}", "must be below q_max"),
        (
            f"settings={MILLION}",
            "1,000,000 points",
        ),
        (f"settings={{particles: {[*range(1, 2000)]}}};seeds=100", "200,000 runs"),
    ],
)
def test_a_mistake_stops_before_any_job(workflow, typed, message):
    assert message in workflow.refuse("--config", *typed.split(";"), **SMALL)
    assert not (workflow.folder / "results").exists()


def test_the_published_schema_is_current():
    schema = json.loads((PROJECT / "workflow/schemas/config.schema.json").read_text())
    assert schema == Config.model_json_schema(), "config/README.md says how to regenerate it"


def test_the_default_target_trains_tabular_runs_and_no_atari_run(workflow):
    made = {"results/tabular/text/taxi/pql_v_m/seed0.parquet", "figures/atari/thesis/report.md"}
    planned = workflow.planned(**SMALL)
    assert made < planned
    assert not [file for file in planned if file.startswith("results/atari") or "quick" in file]


def test_any_one_run_can_be_asked_for_and_has_one_place(workflow):
    runs = {
        "results/explorers/text/chain/psrl/seed3.parquet",
        "results/sweeps/text/loop/pql_v_m/gamma=0.5,particles=7/seed0.parquet",
    }
    assert workflow.planned(*runs) == runs
    typed = workflow.planned("tabular", "leaderboard", **SMALL | {"algorithms": "psrl"})
    assert {file.split("/")[1] for file in typed if "/psrl/seed" in file} == {"explorers"}
    said = workflow.refuse("results/tabular/text/chain/psrl/seed3.parquet")
    assert "stored under explorers/text/chain/psrl" in said
