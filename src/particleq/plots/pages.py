"""Tables cut down to one printed page each, for LaTeX. Their CSV files keep every row."""

from collections.abc import Sequence

import pandas as pd

from particleq.analysis.export import export, to_latex
from particleq.domains.registry import DOMAINS
from particleq.plots.comparison import telling_phase
from particleq.plots.style import look
from particleq.storage import write_text

_COMPACT = r"\footnotesize\setlength{\tabcolsep}{3pt}"
_SHORT = {"Q-learning": "QL", "bootstrapped": "boot."}


def export_with_page(table: pd.DataFrame, page: pd.DataFrame, paths: Sequence[str]) -> None:
    for path in paths:
        if path.endswith(".tex"):
            write_text(path, f"{{{_COMPACT}\n{to_latex(page)}}}\n")
        else:
            export(table, [path])


def agent_name(algorithm: str) -> str:
    label = look(algorithm).label
    for long, short in _SHORT.items():
        label = label.replace(long, short)
    return label


def domain_name(name: str) -> str:
    return DOMAINS[name].title if name in DOMAINS else name


def percent_cells(summary: pd.DataFrame) -> list[str]:
    """Each `mean` in percent, with half the width of its interval."""
    return [
        f"{round(100 * mean)}" + (f" ± {100 * (high - mean):.0f}" if pd.notna(high) else "")
        for mean, high in summary[["mean", "high"]].to_numpy()
    ]


def in_sections(cells: pd.DataFrame, section: str, row: str, column: str) -> pd.DataFrame:
    """The column `cell` spread out, with the rows of each `section` under its name."""
    parts = [
        part
        for name, own in cells.groupby(section, sort=False)
        for part in (
            pd.DataFrame({row: [f"{name}:"]}),
            own.pivot_table("cell", row, column, "first", sort=False).reset_index(),
        )
    ]
    return pd.concat(parts, ignore_index=True).fillna("") if parts else pd.DataFrame(columns=[row])


def sweep_page(summary: pd.DataFrame, setting: str) -> pd.DataFrame:
    """The normalised reward at each value of `setting`, from the table of `sweep_figure`."""
    rows, heading = telling_phase(summary).dropna(subset="mean"), f"Reward in %, by {setting}"
    cells = rows.assign(
        **{heading: rows["algorithm"].map(agent_name)},
        panel=[panel.replace("\n", ", ") for panel in rows["panel"]],
        value=[str(value) for value in rows["value"]],
        cell=percent_cells(rows),
    )
    return in_sections(cells, "panel", heading, "value")


def effects_page(effects: pd.DataFrame) -> pd.DataFrame:
    """The least and the greatest effect on any agent, from the table of `differences_figure`."""
    rows = telling_phase(effects).dropna(subset="mean")
    ranges = rows.groupby(["setting", rows["domain"].map(domain_name)], sort=False)["mean"]
    cells = ranges.agg(lambda means: f"{round(100 * means.min())} to {round(100 * means.max())}")
    page = cells.unstack(sort=False).fillna("").reset_index()
    return page.rename(columns={"setting": "Change in reward, %"})
