"""What `compare` returns: the scores, and their figure, table and tests."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from particleq.analysis.export import to_latex
from particleq.analysis.intervals import mean_interval
from particleq.analysis.significance import against_baseline
from particleq.errors import UserError, find_name
from particleq.fields import StrPath, user_path
from particleq.storage import read_table, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KIND = "comparison"
_RUN = ["domain", "algorithm", "seed"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """In `table` and `test`, a run's number is the mean of `value` over its epochs of `phase`,
    or over the `last` few of them."""

    results: pd.DataFrame
    """A row for each run, epoch and phase, with the columns of `load_results`."""
    cells: list[dict[str, Any]]
    """For each protocol, domain, algorithm and variant: these, its `settings` and its `code`."""

    def __repr__(self) -> str:
        return f"Mean online score ± 95% interval\n{pd.DataFrame(self.table()).to_string()}"

    def curves(self, phase: str = "online", value: str = "score") -> pd.DataFrame:
        """The rows of one phase, with `domain` and `algorithm` named as in the table."""
        phase = find_name(phase, list(self.results["phase"].unique()), "phase")
        value = find_name(value, ["score", "total_reward", "finished_episodes"], "value")
        rows = self._labelled()
        kept = [*_RUN, "epoch", "step", value]
        return rows.loc[rows["phase"] == phase, rows.columns.intersection(kept)]

    def _labelled(self) -> pd.DataFrame:
        keys = [
            key for key in ("protocol", "domain", "algorithm", "variant") if key in self.results
        ]
        rows = self.results.merge(pd.DataFrame(self.cells)[[*keys, "row", "column"]], on=keys)
        return rows.assign(algorithm=rows["row"], domain=rows["column"])

    def runs(
        self, phase: str = "online", value: str = "score", last: int | None = None
    ) -> pd.DataFrame:
        """A row for each run, in the form that `particleq.analysis` takes."""
        if last is not None and last < 1:
            raise UserError(f"last must be a number of epochs from 1 up, not {last}.")
        curves = self.curves(phase, value).query("epoch > 0")
        if last:
            curves = curves[curves["epoch"] > curves.groupby(_RUN)["epoch"].transform("max") - last]
        means = curves.groupby(_RUN, as_index=False).agg({value.lower(): "mean"})
        return self._labelled()[_RUN].drop_duplicates().merge(means, how="left", on=_RUN)

    def table(
        self,
        phase: str = "online",
        value: str = "score",
        last: int | None = None,
        *,
        latex: bool = False,
    ) -> pd.DataFrame | str:
        """Agents by domains: mean ± 95% interval. As LaTeX, each domain's best mean is bold."""
        summary = mean_interval(self.runs(phase, value, last), _RUN[:2], value.lower())
        margins = summary["high"] - summary["mean"]
        summary["text"] = list(map(_mean_and_margin, summary["mean"], margins, strict=True))
        summary["best"] = summary["mean"] == summary.groupby("domain")["mean"].transform("max")
        order = {"index": summary["algorithm"].unique(), "columns": summary["domain"].unique()}
        texts, best = (
            summary.pivot(index="algorithm", columns="domain", values=name).reindex(**order)
            for name in ("text", "best")
        )
        if latex:
            return to_latex(
                texts.rename_axis(columns=None).reset_index(), best.reset_index().eq(True)
            )
        return texts.fillna("")

    def test(
        self, baseline: Any, phase: str = "online", value: str = "score", last: int | None = None
    ) -> pd.DataFrame:
        """Each agent against `baseline`, a row of the table, in each domain.

        `p` is that of Welch's test, `p_holm` is corrected for all the rows, `effect_size` is
        Hedges' g, and `low` and `high` bound the `difference` with 95% confidence.
        """
        runs = self.runs(phase, value, last)
        return against_baseline(runs, getattr(baseline, "name", baseline), value.lower())

    def plot(self, phase: str | None = None, value: str = "score") -> Figure:
        """Learning curves with 95% intervals: a row for each domain, a column for each phase."""
        from particleq.comparison.figure import curves_figure

        phases = (
            [phase]
            if phase
            else [p for p in ("online", "offline") if p in {*self.results["phase"]}]
        )
        return curves_figure({p.lower(): self.curves(p, value) for p in phases}, value.lower())

    def save(self, path: StrPath) -> None:
        """Store it as one Parquet file."""
        try:
            write_table(user_path(path), self.results, _KIND, {"cells": self.cells})
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}.") from None

    @classmethod
    def load(cls, path: StrPath) -> Comparison:
        """Open what `save` stored. It needs neither agents nor domains, and runs no code."""
        results, about = read_table(user_path(path), _KIND)
        return cls(results, about["cells"])


def _mean_and_margin(mean: float, margin: float) -> str:
    """Both to the margin's second digit."""
    if pd.isna(mean):
        return ""
    if not margin > 1e-9 * abs(mean):
        return f"{mean:,.6g}" + " ± 0" * pd.notna(margin)
    decimals = max(0, 1 - int(f"{margin:.1e}".partition("e")[2]))
    return f"{mean:,.{decimals}f} ± {margin:,.{decimals}f}"
