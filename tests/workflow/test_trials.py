"""A trial never damages another build, leaves no figure among its own, and judges no claim."""

import pandas as pd
import pytest

import particleq
from particleq.overrides import read_assignments
from particleq.pipeline.build import Build

CELLS = ["--config", "domains=chain", "algorithms=ql_boltzmann", "protocols=text"]
RUNS = "tabular/text/chain/ql_boltzmann"


def build_of(*command):
    """A build in the current folder, which has left its marks."""
    build = Build(read_assignments(command, "--config"), command)
    build.make_way()
    build.mark()
    return build


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [
        ([], ["seeds=3"], True),
        ([], ["settings={particles: 50}"], True),
        ([], ["games=pong"], True),
        ([], ["seeds=10", "scale=cpu", "device=cpu", "atari={scales: {cpu: {mem_mb: 9}}}"], False),
        (["seeds=3"], ["seeds=2"], True),
        (["seeds=3"], ["seeds=4"], False),
        (["seeds=3"], ["seeds=4", "settings={epochs: 5}"], True),
        (["settings={epochs: 5}"], ["settings={epochs: 6}"], True),
        (["settings={epochs: 5}"], [], False),
    ],
)
def test_who_keeps_the_folders(tmp_path, monkeypatch, first, second, apart):
    monkeypatch.chdir(tmp_path)
    assert build_of(*first).figures == "figures"
    build = build_of(*second)
    assert ("trials" in build.figures, "trials" in build.tables) == (apart, apart)


def test_the_figures_of_a_clone_are_not_a_trials_to_take(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "figures/tables").mkdir(parents=True)
    build = build_of("seeds=2")
    assert build.tables == "results" and build.figures.startswith("figures/trials/seeds-")


def test_only_a_build_of_all_that_is_shipped_judges():
    assert not Build({"seeds": 100, "scale": "cpu"}).reduced
    assert Build({"seeds": 9, "domains": "taxi"}).reduced == ["seeds", "domains"]
    assert Build({"settings": {"epochs": 5}}).reduced == ["settings"]


def test_a_trial_that_came_first_makes_way_and_loses_nothing(workflow):
    top, trial = workflow.folder, [*CELLS, "seeds=2", "settings={epochs: 5}"]
    workflow.build("replication_report", *trial)
    assert set(pd.read_csv(top / "figures/tables/claims.csv")["verdict"]) == {"not tested"}
    short = particleq.load_results(top / "results")

    workflow.build(f"results/{RUNS}/seed0.parquet")
    assert particleq.load_results(top / "results")["epoch"].max() == 100
    assert {file.name for file in (top / "figures").iterdir()} == {"build.json", "trials"}
    (apart,) = (top / "results/trials").iterdir()
    assert particleq.load_results(apart).equals(short)
    assert (top / "figures/trials" / apart.name / "report.md").exists()
    assert not any(
        "seed" in file.rpartition("/")[2] for file in workflow.planned("comparison", *trial)
    )
    assert "trials" in workflow.refuse(f"results/{RUNS}/seed0.parquet", *trial)


def test_what_an_edited_config_no_longer_builds_does_not_stay_among_the_rest(workflow):
    top, config = workflow.folder, {"algorithms": "ql_boltzmann", "settings": {"epochs": 2}}
    chain, loop = "figures/text/fig_5_02_chain_scores.png", "figures/text/fig_5_07_loop_scores.png"
    workflow.build(chain, loop, **config, seeds=2)
    workflow.build(chain, **config | {"settings": {"epochs": 3}}, seeds=1, domains="chain")
    assert len(particleq.load_results(top / "results").query("domain == 'chain'")) == 6
    assert (top / "results/outdated" / RUNS / "seed1.parquet").exists()
    assert (top / chain).exists() and not (top / loop).exists()
