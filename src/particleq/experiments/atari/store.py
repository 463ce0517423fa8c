"""Adds full-size Atari runs to the store, as files that are small enough to commit."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from particleq import storage
from particleq.analysis.atari import MILLION, format_length, load_experiment
from particleq.deep import results
from particleq.deep.games import FRAMES_PER_STEP, is_atari
from particleq.deep.hyperparameters import PROTOCOLS
from particleq.deep.registry import ALGORITHMS
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.experiments.atari.plan import STORE_DIRECTORY
from particleq.fields import user_path
from particleq.storage import StrPath
from particleq.variants import variant_name

MIN_FRAMES = MILLION
"""The authors' first evaluation of a trained agent."""
MAX_METRIC_ROWS = 500
_FILE_NAMES = (results.RUN, results.STATUS, results.EPISODES, results.METRICS, results.SCORES)

type Outcome = Literal["added", "extended", "replaced", "unchanged"]


class StoredRun(NamedTuple):
    """The result of `store_run`."""

    directory: Path
    outcome: Outcome
    length: str
    """Up to its last evaluation, for example `50M frames`."""


def store_run(
    run_directory: StrPath, store_directory: StrPath = STORE_DIRECTORY, *, replace: bool = False
) -> StoredRun:
    """Copy a run's settings, scores, episodes and metrics into the store.

    The store holds one run for each game, algorithm, seed and set of settings other than `steps`.
    A run whose evaluations continue those of the stored one extends it.

    Args:
        run_directory: Holds `run.json`, `status.json`, `scores.parquet`, `episodes.parquet` and
            `metrics.parquet`. No other file is read. The run may be unfinished.
        store_directory: The store, which is created if it does not exist.
        replace: Replace a stored run that has other scores, unless it is longer.

    Returns:
        The run's directory in the store, what happened to it, and the run's length.

    Raises:
        UserError: A file is missing or corrupt, or belongs to another run; the run is not a
            built-in agent in an Atari game with the thesis's settings; it has no evaluation at
            `MIN_FRAMES` or later; the stored run is longer, or has other scores and `replace` is
            false; or the store is not writable.
    """
    source, store = user_path(run_directory), user_path(store_directory)
    if missing := [name for name in _FILE_NAMES if not (source / name).is_file()]:
        raise UserError(f"Cannot store {source}: it has no {', '.join(missing)}.")
    run, scores = results.read_run(source), results.load_scores(source)
    for table in (scores, results.load_episodes(source), results.load_metrics(source)):
        if differences := run.differences(Run.stored(table.attrs["run"])):
            raise UserError(
                f"Cannot store {source}: its files are of different runs "
                f"({'; '.join(differences)})."
            )
    description = load_experiment([source]).runs.iloc[0]
    _validate_full_size(source, description)
    destination = _get_destination(store, run, description)
    outcome = _compare_with_stored(source, scores, destination, replace=replace)
    if outcome != "unchanged":
        try:
            _write_files(source, destination)
        except OSError as error:
            raise UserError(
                f"Cannot write to the store {store}: {error}. Choose another with --into."
            ) from None
    return StoredRun(destination, outcome, format_length(run.game, description["last_step"]))


def _validate_full_size(source: Path, description: pd.Series) -> None:
    game, algorithm, last_step = description[["game", "algorithm", "last_step"]]
    if not is_atari(game):
        reason = f"{game} is not an Atari game"
    elif algorithm not in ALGORITHMS:
        reason = f"{algorithm} is not a built-in agent"
    elif description["protocol"] not in PROTOCOLS:
        reason = f"its settings mix the protocols {' and '.join(PROTOCOLS)}"
    elif reductions := description["reductions"]:
        values = ", ".join(f"{key}={value}" for key, value in reductions.items())
        reason = f"it is a reduced run, which differs from the thesis's settings in {values}"
    elif last_step * FRAMES_PER_STEP < MIN_FRAMES:
        reason = (
            f"it is evaluated up to {format_length(game, last_step)}, "
            f"and the minimum is {MIN_FRAMES:,} frames"
        )
    else:
        return
    raise UserError(f"Cannot store {source}: {reason}.")


def _get_destination(store: Path, run: Run, description: pd.Series) -> Path:
    """Return the directory that holds `run`, or else a new one that is named by its settings."""
    parent, seed = store / run.game / run.algorithm, f"seed{run.seed}"
    for file in sorted(parent.glob(f"*/{seed}/{results.SCORES}")):
        if not results.read_run(file.parent).differences(run):
            return file.parent
    overrides = [variant_name({key: value}) for key, value in description["overrides"].items()]
    destination = parent / "+".join([description["protocol"], *sorted(overrides)]) / seed
    if (destination / results.SCORES).exists():
        differences = "; ".join(results.read_run(destination).differences(run))
        raise UserError(f"{destination} holds a run with other settings ({differences}).")
    return destination


def _get_progress(scores: pd.DataFrame) -> tuple[int, int]:
    """Return the step of the last evaluation, and the number of training steps."""
    return int(scores["step"].max()), scores.attrs["step"]


def _compare_with_stored(
    source: Path, scores: pd.DataFrame, destination: Path, *, replace: bool
) -> Outcome:
    if not (destination / results.SCORES).exists():
        return "added"
    stored = results.load_scores(destination)
    progress, stored_progress = _get_progress(scores), _get_progress(stored)
    if progress < stored_progress:
        raise UserError(
            f"Cannot store {source}: {destination} holds a longer run with the same settings and "
            f"seed (evaluated at step {stored_progress[0]:,} and trained to {stored_progress[1]:,}"
            f", against {progress[0]:,} and {progress[1]:,}). Delete that directory to discard it."
        )
    columns = ["step", "score", "best", "games"]
    if scores[columns].head(len(stored)).equals(stored[columns]):
        return "unchanged" if progress == stored_progress else "extended"
    if not replace:
        raise UserError(
            f"Cannot store {source}: {destination} holds a run with the same settings and seed "
            "but other scores. Pass --replace to replace it."
        )
    return "replaced"


def _downsample_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Merge consecutive windows, so that at most `MAX_METRIC_ROWS` rows remain."""
    window_count = -(-len(metrics) // MAX_METRIC_ROWS)
    if window_count <= 1:
        return metrics
    groups = np.arange(len(metrics)) // window_count
    aggregations = dict.fromkeys(metrics, "mean") | {"step": "max", "largest_q": "max"}
    merged = metrics.groupby(groups).agg(aggregations)
    merged["steps_per_second"] = 1 / (1 / metrics["steps_per_second"]).groupby(groups).mean()
    return merged


def _write_files(source: Path, destination: Path) -> None:
    """Write the scores last: a directory without them is not yet part of the store."""
    with storage.atomic(destination / results.EPISODES) as temporary_path:
        pq.write_table(
            pq.ParquetFile(source / results.EPISODES).read(),
            temporary_path,
            compression="zstd",
            compression_level=19,
            use_dictionary=["score"],
            column_encoding={"step": "DELTA_BINARY_PACKED", "length": "BYTE_STREAM_SPLIT"},
            write_page_checksum=True,
        )
    metrics, metadata = storage.read_table(source / results.METRICS, results.METRICS_KIND)
    storage.write_table(
        destination / results.METRICS, _downsample_metrics(metrics), results.METRICS_KIND, metadata
    )
    for name in (results.RUN, results.STATUS, results.SCORES):
        with storage.atomic(destination / name) as temporary_path:
            temporary_path.write_bytes((source / name).read_bytes())
