"""The job that makes the figure and table of a study, or of a user's own sweep."""

from collections.abc import Sequence

from particleq.analysis import sweeps
from particleq.analysis.results import read_gathered
from particleq.cell import Cell
from particleq.experiments.studies.config import DIFFERENCES
from particleq.plots import comparison, pages
from particleq.plots.style import save, seeds_note

Paths = Sequence[str]


def write_sweep(
    name: str, measured: str, cells: Sequence[Cell], table: Paths, figure: Paths
) -> None:
    """The study or the user's sweep of the setting `name`."""
    measures = read_gathered([measured])
    note = f"{seeds_note(measures['seed'].nunique())}, {measures['epochs'].max():g} epochs"
    if name == DIFFERENCES:
        summary = sweeps.effects(measures, cells)
        page = pages.effects_page(summary)
        drawn = comparison.differences_figure(
            summary, f"Each setting switched alone to the other protocol's value\n{note}"
        )
    else:
        summary = sweeps.sensitivity(measures, cells).query("setting == @name")
        page = pages.sweep_page(summary, name)
        drawn = comparison.sweep_figure(summary, name, f"Sensitivity to {name}\n{note}")
    pages.export_with_page(summary.drop(columns="panel"), page, table)
    save(drawn, figure)
