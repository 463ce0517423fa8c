"""Reads tabular runs into one table."""

import os
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from particleq.errors import UserError
from particleq.fields import user_path
from particleq.storage import StrPath, read_arrow, read_table
from particleq.variants import cell_path, variant_name

RUN = ["protocol", "domain", "algorithm", "seed"]
SCORES = ["epoch", "phase", "score", "total_reward", "finished_episodes"]
_STAGES = ("tabular", "sweeps", "explorers", "gathered", "atari")


def _differences(first: dict[str, Any], second: dict[str, Any]) -> str:
    one, two = first["settings"], second["settings"]
    keys = sorted(key for key in one | two if one.get(key) != two.get(key))
    listed = ", ".join(f"{key} {one.get(key)} and {two.get(key)}" for key in keys)
    return f"different settings ({listed})" if keys else "different code or a different domain"


def _check_unswept(
    file: Path, about: dict[str, Any], known: dict[tuple[str, ...], tuple[Path, Any]]
) -> None:
    """The points of a sweep must be alike in all that is not swept."""
    swept = set(about["variant"])
    if swept & {"prior_scale", "gamma"}:  # the prior range can follow from these
        swept |= {"q_min", "q_max"}
    family = about["protocol"], about["domain"], about["algorithm"]
    for key in about["settings"].keys() - swept:
        value = about["settings"][key]
        other, its_value = known.setdefault((*family, key), (file, value))
        if its_value != value:
            raise UserError(
                f"{other} and {file} differ in {key} ({its_value} and {value}), which is not "
                "swept. Remove the older runs."
            )


def read_runs(files: Iterable[StrPath], in_place: bool = True) -> pd.DataFrame:
    """The rows of all `files`, with their run's names, `variant` and `cpu_seconds`.

    With `in_place`, each file must lie where the workflow would have put it.
    """
    tables, runs = [], []
    cells: dict[str, tuple[Path, dict[str, Any]]] = {}
    seen: dict[str, Path] = {}
    unswept: dict[tuple[str, ...], tuple[Path, Any]] = {}
    for file in map(Path, files):
        table, about = read_arrow(file, "run")
        if table.column_names != SCORES or len(table) != 2 * about["settings"]["epochs"]:
            raise UserError(f"{file} is damaged: it lacks some of its columns or epochs.")
        cell = cell_path(about["protocol"], about["domain"], about["algorithm"], about["variant"])
        run = f"{cell}/seed{about['seed']}.parquet"
        if in_place and not file.absolute().as_posix().endswith(f"/{run}"):
            raise UserError(f"{file} does not belong there: it holds the run {run}.")
        if run in seen:
            raise UserError(f"{seen[run]} and {file} hold the same run.")
        seen[run] = file
        sibling, its_about = cells.setdefault(cell, (file, about))
        if its_about["fingerprint"] != about["fingerprint"]:
            raise UserError(
                f"{sibling} and {file} were made with {_differences(its_about, about)}. "
                "Run the workflow with all their seeds, or remove the older runs."
            )
        if sibling == file:
            _check_unswept(file, about, unswept)
        tables.append(table)
        names = {key: about[key] for key in (*RUN, "cpu_seconds")}
        runs.append(names | {"variant": variant_name(about["variant"])} | about["variant"])
    order = np.repeat(np.arange(len(runs)), [len(table) for table in tables])
    names_of_rows = pd.DataFrame(runs).take(order).reset_index(drop=True)
    return pd.concat([names_of_rows, pa.concat_tables(tables).to_pandas()], axis=1)


def read_gathered(tables: Iterable[StrPath]) -> pd.DataFrame:
    return pd.concat([read_table(table, "gathered")[0] for table in tables], ignore_index=True)


def _visible_files(path: Path) -> list[Path]:
    """Unlike `rglob`, this follows links to folders."""
    if not path.is_dir():
        return [path]
    return [file for inner in path.glob("[!.]*") for file in _visible_files(inner)]


def load_results(folder: StrPath = "results") -> pd.DataFrame:
    """All tabular runs under `folder`, a row for each run, epoch and phase.

    The workflow's `results` stands for `results/tabular` and `results/explorers`. The points of
    sweeps, in `results/sweeps`, come with a column `variant` and a column for each swept setting.
    """
    folder = user_path(folder)
    from_workflow = any((folder / stage).is_dir() for stage in _STAGES)
    # Release 0.1.0 could store an explorer's cell in both, and the later one here wins.
    stages = [folder / "tabular", folder / "explorers"] if from_workflow else [folder]
    cells: dict[Path, list[Path]] = {}
    for stage in filter(Path.exists, stages):
        found = sorted(_visible_files(stage), key=lambda file: (file.parent, file))
        for parent, its_files in groupby(found, lambda file: file.parent):
            cells[Path(os.path.relpath(parent, stage))] = list(its_files)
    files = [file for cell in sorted(cells) for file in cells[cell]]
    if not files:
        target = {"sweeps": "studies", "explorers": "explorers"}.get(folder.name, "tabular")
        raise UserError(f"No results in {folder}. `snakemake --cores 2 {target}` makes them.")
    results = read_runs(files, in_place=from_workflow).drop(columns="cpu_seconds")
    return results if results["variant"].any() else results.drop(columns="variant")
