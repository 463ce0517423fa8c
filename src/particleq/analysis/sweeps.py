"""What a swept setting does to the normalised reward."""

from collections.abc import Iterable

import pandas as pd

from particleq.analysis.intervals import mean_interval
from particleq.analysis.references import CELL
from particleq.cell import Cell
from particleq.variants import variant_name

_COLUMNS = [*CELL, "setting", "value", "others", "panel"]


def _swept_runs(measures: pd.DataFrame, experiments: Iterable[Cell]) -> pd.DataFrame:
    """A row for each run, phase and each setting swept in it; `others` names the rest."""
    rows = []
    for cell in experiments:
        for setting, value in cell.variant.items():
            others = variant_name({k: v for k, v in cell.variant.items() if k != setting})
            names = cell.protocol, cell.domain, cell.algorithm, variant_name(cell.variant)
            panel = f"{cell.title}, {cell.protocol}\n{others}".strip()
            rows.append((*names, setting, value, others, panel))
    points = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype(dict.fromkeys(CELL, "str"))
    return points.merge(measures, on=CELL)


def _summarise(runs: pd.DataFrame, value: str) -> pd.DataFrame:
    """An interval for each point. Values of mixed types cannot be grouped, so `variant` is."""
    point = [*CELL, "phase", "setting", "panel"]
    values = runs.drop_duplicates(point)[[*point, "value"]]
    return values.merge(mean_interval(runs, point, value), on=point)


def sensitivity(measures: pd.DataFrame, experiments: Iterable[Cell]) -> pd.DataFrame:
    """The mean and interval at each value of each swept setting."""
    return _summarise(_swept_runs(measures, experiments), "normalised")


def effects(measures: pd.DataFrame, experiments: Iterable[Cell]) -> pd.DataFrame:
    """The change from the cell without the swept setting, paired by seed."""
    keys = ["protocol", "domain", "algorithm", "seed", "phase"]
    base = measures[[*keys, "variant", "normalised"]]
    base = base.rename(columns={"variant": "others", "normalised": "base"})
    runs = (
        _swept_runs(measures, experiments)
        .astype({"others": "str"})
        .merge(base, on=[*keys, "others"])
    )
    return _summarise(runs.assign(change=runs["normalised"] - runs["base"]), "change")
