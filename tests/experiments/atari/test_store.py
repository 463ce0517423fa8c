"""`particleq store`, and the outputs that the workflow makes from the stored runs."""

import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from particleq.analysis.atari import load_experiment
from particleq.cli import app
from particleq.deep import results
from particleq.errors import UserError
from particleq.experiments.atari.plan import STORE_DIRECTORY, plan
from particleq.experiments.atari.report import write_stored_report
from particleq.experiments.atari.store import MAX_METRIC_ROWS, store_run
from particleq.pipeline.build import Build
from particleq.sources import PROJECT

FILE_NAMES = {results.RUN, results.STATUS, results.SCORES, results.EPISODES, results.METRICS}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_a_full_run_is_stored_in_small_files_without_weights(write_run, store):
    source = write_run("breakout", "p_dqn_w_w", range(51), num_envs=128)
    (source / results.AGENT).write_bytes(b"weights")
    stored = store_run(source, store).directory
    assert stored == store / "breakout/p_dqn_w_w/published+num_envs=128/seed0"
    assert {file.name for file in stored.iterdir()} == FILE_NAMES
    assert sum(map(len, read_files(store).values())) < 200_000
    for load in (results.load_scores, results.load_episodes):
        pd.testing.assert_frame_equal(load(stored), load(source))
        assert load(stored).attrs == load(source).attrs

    original, merged = results.load_metrics(source), results.load_metrics(stored)
    assert len(merged) == MAX_METRIC_ROWS
    window = original.tail(len(original) // MAX_METRIC_ROWS)
    assert merged.iloc[-1][["step", "loss", "largest_q", "steps_per_second"]].tolist() == (
        pytest.approx(
            [
                12_500_000,
                window["loss"].mean(),
                window["largest_q"].max(),
                len(window) / (1 / window["steps_per_second"]).sum(),
            ]
        )
    )


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("breakout", {"heads": 5, "head_units": 32}, "reduced run.*head_units=32, heads=5"),
        ("breakout", {"steps": 1000, "epoch_steps": 500}, "4,000 frames, and the minimum"),
        ("breakout", {"screen": "ale_grey"}, "mix the protocols"),
        ("CartPole-v1", {"protocol": "text"}, "not an Atari game"),
    ],
)
def test_a_run_that_is_not_full_size_is_rejected(write_run, store, game, settings, message):
    with pytest.raises(UserError, match=message):
        store_run(write_run(game, "boot_dqn", [1, 2, 3], **settings), store)
    assert not store.exists()


@pytest.mark.parametrize("scale", ["early", "thesis"])
def test_the_runs_of_the_full_size_scales_are_accepted(write_run, store, scale):
    run = next(iter(plan(Build({"scale": scale})).values()))
    settings = run.settings.model_dump(include=set(run.given))
    source = write_run(run.game, run.algorithm, range(5), **settings)
    assert results.read_run(store_run(source, store).directory) == run


def test_missing_corrupt_and_foreign_files_are_rejected(write_run, store):
    source, other = (write_run("breakout", "boot_dqn", [1, 2], seed) for seed in (0, 1))
    (source / results.EPISODES).unlink()
    with pytest.raises(UserError, match=r"has no episodes\.parquet"):
        store_run(source, store)
    (source / results.EPISODES).write_bytes((other / results.EPISODES).read_bytes()[:100])
    with pytest.raises(UserError, match=r"episodes\.parquet is"):
        store_run(source, store)
    shutil.copy(other / results.EPISODES, source)
    with pytest.raises(UserError, match=r"different runs \(seed was 0, now 1"):
        store_run(source, store)
    assert not store.exists()


def test_a_stored_run_is_extended_but_never_shortened_or_silently_replaced(write_run, store):
    def add(scores, replace=False, **settings):
        source = write_run("breakout", "boot_dqn", scores, **settings)
        return store_run(source, store, replace=replace).outcome

    assert add([1, 2], steps=250_000) == "added"
    assert add([1, 2, 3]) == "extended"
    files = read_files(store)
    assert add([1, 2, 3]) == "unchanged"
    for scores in ([1, 2], [1, 9]):
        with pytest.raises(UserError, match="holds a longer run"):
            add(scores, replace=True)
    for scores in ([1, 2, 9], [1, 9, 3, 4]):
        with pytest.raises(UserError, match="--replace"):
            add(scores)
    assert read_files(store) == files

    assert add([1, 9, 3], replace=True) == "replaced"
    assert add([5, 6], num_envs=128) == "added"
    curves = [results.load_scores(run)["score"].tolist() for run in results.find_runs(store)]
    assert curves == [[1, 9, 3], [5, 6]]


def test_the_command_stores_the_valid_runs_and_reports_the_others(write_run, store):
    reduced = write_run("breakout", "boot_dqn", [1, 2], heads=5)
    write_run("breakout", "p_dqn_w_m", [1, 2, 3])
    result = CliRunner().invoke(app, ["store", str(reduced.parent), "--into", str(store)])
    assert result.exit_code == 1 and f"Cannot store {reduced}" in result.stderr
    (stored,) = results.find_runs(store)
    assert result.stdout == f"Added: {stored} (2M frames)\n"


def test_an_unwritable_store_is_reported(write_run, store):
    store.write_text("a file")
    with pytest.raises(UserError, match="Cannot write to the store"):
        store_run(write_run("breakout", "boot_dqn", [1, 2]), store)


def test_the_committed_report_and_scores_are_those_of_the_shipped_runs(tmp_path):
    directories, committed = results.find_runs(STORE_DIRECTORY), PROJECT / "figures/atari/thesis"
    assert load_experiment(directories).runs["thesis_settings"].all()
    assert {file.name for file in read_files(STORE_DIRECTORY)} == FILE_NAMES
    score_files = sorted(directory / results.SCORES for directory in directories)
    outputs = [tmp_path / "report.md", tmp_path / "scores.csv"]
    write_stored_report(score_files, sorted(committed.glob("*.png")), *outputs)
    for output in outputs:
        expected = (committed / output.name).read_bytes()
        assert output.read_bytes() == expected, "Run `snakemake --cores 2 stored_atari`."


def test_the_workflow_follows_the_store_and_keeps_trained_outputs_apart(workflow, write_run, store):
    config, figures = {"atari": {"store_dir": str(store)}}, workflow.folder / "figures/atari/thesis"
    assert "holds no run" in workflow.refuse("stored_atari_report", **config)

    store_run(write_run("breakout", "p_dqn_w_w", [1, 2]), store)
    workflow.build("stored_atari_report", **config)
    assert "No run of `montezuma_revenge` is stored" in (figures / "report.md").read_text()
    assert not workflow.planned("stored_atari_report", **config)

    # Finished runs of the scale `thesis`, so that its figures need no training.
    trained = config | {"scale": "thesis", "games": "breakout", "algorithms": "boot_dqn"}
    trained |= {"seeds": 1, "results_dir": str(workflow.folder / "results")}
    ((curve, run),) = plan(Build(trained)).items()
    settings = run.settings.model_dump(include=set(run.given))
    source = write_run(run.game, run.algorithm, range(51), **settings)
    shutil.copy(source / results.SCORES, source / results.final_scores_name(run.settings.steps))
    shutil.copytree(source, curve.rpartition("/")[0])
    stored_outputs = read_files(figures)
    workflow.build("atari_report", **trained)
    trained_outputs = read_files(figures / "trained")
    assert read_files(figures) == stored_outputs | trained_outputs
    assert set(pd.read_csv(figures / "trained/scores.csv")["algorithm"]) == {"boot_dqn"}

    store_run(write_run("breakout", "p_dqn_w_w", [1, 2, 3]), store)
    store_run(write_run("montezuma_revenge", "p_dqn_w_m", [0, 0]), store)
    workflow.build("stored_atari_report", **config)
    assert pd.read_csv(figures / "scores.csv")["score"].tolist() == [1, 2, 3, 0, 0]
    breakout = figures / "fig_5_23_breakout_scores.png"
    assert breakout.read_bytes() != stored_outputs[breakout]
    assert (figures / "fig_5_25_montezuma_revenge_scores.png").exists()
    assert read_files(figures / "trained") == trained_outputs


def test_the_default_target_ignores_the_selection_of_deep_runs_and_says_so(workflow):
    config = {"seeds": 1, "domains": "chain", "algorithms": "ql_egreedy,dqn", "protocols": "text"}
    output = workflow.build("--dry-run", **config, games="pong", scale="thesis")
    assert output.count("ignores scale, games, the deep names in algorithms.") == 1
    assert "figures/atari/thesis/fig_5_23_breakout_scores.png" in output
    assert "train_deep" not in output and "pong" not in output
    assert "ignores" not in workflow.build("--dry-run", "atari", **config, games="pong")
