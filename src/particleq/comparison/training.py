"""Trains many runs at once, behind one progress bar."""

import threading
from collections.abc import Mapping, Sequence
from multiprocessing.pool import ThreadPool

import pandas as pd
from tqdm import tqdm

from particleq.comparison.entries import Entry
from particleq.errors import UserError

_BAR = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} runs [{elapsed}<{remaining}]"


class _Stopped(Exception):
    """Another run has failed, or the user has interrupted."""


def train_all(
    entries: Sequence[tuple[Mapping[str, str], Entry]], seeds: Sequence[int], cores: int, show: bool
) -> list[pd.DataFrame]:
    """The scores of each named entry with each seed, in that order."""
    jobs = [(names, entry, seed) for names, entry in entries for seed in seeds]
    stop, counting = threading.Event(), threading.Lock()
    bar = tqdm(total=len(jobs), bar_format=_BAR, disable=not show, smoothing=0, miniters=0)

    def train(index: int) -> tuple[int, pd.DataFrame]:
        (names, entry, seed), done = jobs[index], 0.0

        def report(share: float) -> None:
            nonlocal done
            if stop.is_set():
                raise _Stopped
            with counting:
                bar.update(min(share - done, len(jobs) - bar.n))
            done = share

        where = f"{names['row']} in {names['column']}, seed {seed}"
        try:
            scores = entry.train(seed, report)
        except UserError as error:
            cause = str(error).split(f", seed {seed}: ", 1)[-1]  # less the engine's own names
            raise UserError(f"{where}: {cause}") from None
        except Exception as error:
            error.add_note(f"While training {where}.")
            raise
        report(1)
        return index, scores

    # Seed by seed, so that an agent that cannot run fails before the others have trained long.
    order = sorted(range(len(jobs)), key=lambda index: index % len(seeds))
    with bar, ThreadPool(min(cores, len(jobs))) as pool:
        try:
            trained = dict(pool.imap_unordered(train, order))
        finally:
            stop.set()
    return [trained[index] for index in range(len(jobs))]
