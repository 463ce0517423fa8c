"""Draws runs from their folders, finished or not, without the workflow."""

from pathlib import Path

from particleq.analysis.atari import load_experiment
from particleq.deep import results
from particleq.deep.registry import ALGORITHMS
from particleq.deep.settings import code_digest
from particleq.errors import UserError
from particleq.experiments.atari.plan import figure_name
from particleq.experiments.atari.report import store_report
from particleq.plots import style
from particleq.plots.atari import scores_figure


def draw_runs(folders: list[Path], into: Path) -> list[Path]:
    """Write the figures, `report.md` and `scores.csv` of every run under `folders`."""
    runs = [run for folder in folders for run in results.find_runs(folder)]
    if not (stored := [run for run in runs if (run / results.SCORES).exists()]):
        raise UserError("None of these runs has stored anything yet.")
    experiment = load_experiment(stored)  # once, so that all files show the same moment
    figures = []
    for game in experiment.runs["game"].unique():
        png, pdf = (into / f"{figure_name(game)}.{suffix}" for suffix in ("png", "pdf"))
        style.save(scores_figure(experiment.of_game(game)), [png, pdf])
        figures.append(png)
    report, table = into / "report.md", into / "scores.csv"
    built_in = [run for run in map(results.read_run, stored) if run.algorithm in ALGORITHMS]
    code = {run.label: code_digest(run) for run in built_in}
    store_report(experiment, figures, code, report, table)
    return [*figures, report, table]
