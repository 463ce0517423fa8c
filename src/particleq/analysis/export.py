"""Tables as CSV and as LaTeX."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from particleq.storage import StrPath, write_text

_SYMBOLS = {"ε": r"$\varepsilon$", ">": "$>$", "<": "$<$", "|": "$|$", "±": r"$\pm$"}


def to_latex(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> str:
    """A `tabular` for the booktabs package, with all text escaped. `bold` marks cells."""
    styled = table.style.hide(axis="index").format_index(escape="latex", axis="columns")
    styled = styled.format(escape="latex", na_rep="--")
    styled = styled.format("{:.4g}", subset=table.select_dtypes(float).columns, na_rep="--")
    if bold is not None:
        styled = styled.apply(lambda _: np.where(bold, "textbf:--rwrap;", ""), axis=None)
    return styled.to_latex(hrules=True).translate(str.maketrans(_SYMBOLS))


def export(table: pd.DataFrame, paths: Iterable[StrPath]) -> None:
    """Write `table` to each path, as LaTeX if it ends in .tex and otherwise as CSV."""
    for path in map(Path, paths):
        latex = path.suffix == ".tex"
        write_text(
            path, to_latex(table) if latex else table.to_csv(index=False, float_format="%.6g")
        )
