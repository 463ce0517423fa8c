"""What counts as a run in a table. Every statistic checks its table here first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from particleq.errors import UserError, check_name

_KINDS = ("protocol", "domain", "game", "algorithm", "agent", "variant", "phase")
"""Runs that differ in one of these are not draws from one distribution."""
_TIMES = ("epoch", "step", "frames")


def describe(row: pd.Series, keys: Sequence[str]) -> str:
    return ", ".join(f"{key} {row[key]}" for key in keys if row[key] != "")


def _require(table: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        check_name(column, list(map(str, table)), "column")


def check_runs(table: pd.DataFrame, by: Sequence[str], value: str) -> None:
    """Refuse `table` unless the rows of each group of `by` are seeds of one experiment.

    Each needs a finite `value`, unless its whole group has none. Without a column `seed`, each
    row is a run, if nothing says that it is only a moment of one.
    """
    _require(table, [*by, value])
    group = table.groupby(list(by), dropna=False, sort=False).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1][group]
    if "seed" in table:
        _refuse_repeats(table, list(dict.fromkeys([*by, "seed"])), value)
    for column in _KINDS if "seed" in table else _KINDS + _TIMES:
        if column in table and column not in (*by, value):
            codes = table[column].factorize()[0]
            if (mixed := np.flatnonzero(codes != codes[first])).size:
                one, other = table.iloc[first[mixed[0]]], table.iloc[mixed[0]]
                raise UserError(
                    f"The rows of {describe(one, by)} differ in {column} ({one[column]} and "
                    f"{other[column]}), so they are not seeds of one experiment. Select one "
                    f"{column}, or reduce each seed to one row."
                )
    numbers = table[value].to_numpy(float, na_value=np.nan)
    has_any = np.bincount(group, ~np.isnan(numbers))[group] > 0
    _refuse_gaps(table[has_any & ~np.isfinite(numbers)], [*by, "seed"], value)


def _refuse_repeats(table: pd.DataFrame, keys: list[str], value: str) -> None:
    if (again := table.duplicated(keys)).any():
        row = table[again].iloc[0]
        rows = table.merge(table[again].head(1)[keys], on=keys)
        varying = [key for key in (*_KINDS, *_TIMES) if key in rows and rows[key].nunique() > 1]
        raise UserError(
            f"{describe(row, keys)} has {len(rows)} rows"
            + (f", which differ in {' and '.join(varying)}" if varying else "")
            + f". A seed is one run: select or average so that it has one {value}."
        )


def _refuse_gaps(faulty: pd.DataFrame, keys: list[str], value: str) -> None:
    if len(faulty):
        row = faulty.iloc[0]
        raise UserError(
            f"The run with {describe(row, [key for key in keys if key in row])} has the {value} "
            f"{row[value]}. Leaving it out would bias the result, so mend or remove it first."
        )


def check_curves(results: pd.DataFrame, by: Sequence[str], values: Sequence[str]) -> None:
    """Refuse `results` unless all seeds in a group of `by` have one finite row for each epoch."""
    keys = [*by, "seed"]
    _require(results, [*keys, "epoch", *values])
    _refuse_repeats(results, [*keys, "epoch"], values[0])
    for value in values:
        _refuse_gaps(results[~np.isfinite(results[value])], [*keys, "epoch"], value)
    have = results.groupby(keys, dropna=False, sort=False)["epoch"].transform("size")
    epochs = results.groupby(list(by), dropna=False, sort=False)["epoch"]
    span = epochs.transform("max") - epochs.transform("min") + 1
    if (short := np.flatnonzero(have != span)).size:
        raise UserError(
            f"The run with {describe(results.iloc[short[0]], keys)} has {have.iloc[short[0]]} of "
            f"{span.iloc[short[0]]} epochs. Seeds are compared over the same epochs."
        )


def check_grid(table: pd.DataFrame, entry: Sequence[str], value: str) -> pd.DataFrame:
    """The rows to compare across domains, where each `entry` must have as many runs in each.

    A domain in which no run has a `value`, such as one without a scale, is left out for all.
    """
    check_runs(table, [*entry, "domain"], value)
    table = table[table.groupby("domain", dropna=False)[value].transform("count") > 0]
    _refuse_gaps(table[table[value].isna()], [*entry, "domain", "seed"], value)
    for column in ("protocol", "phase"):
        if column in table and len(kinds := table[column].unique()) > 1:
            raise UserError(f"The runs differ in {column} ({kinds[0]} and {kinds[1]}). Select one.")
    domains = table["domain"].unique()
    for _, runs in table.groupby(list(entry), dropna=False):
        name = describe(runs.iloc[0], entry)
        counts = runs["domain"].value_counts().reindex(domains, fill_value=0)
        if counts.min() < counts.max():
            raise UserError(
                f"{name} has {counts.min()} runs in {counts.idxmin()} and {counts.max()} in "
                f"{counts.idxmax()}. Add the missing seeds, or leave out that agent or domain."
            )
    return table
