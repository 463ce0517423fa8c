"""One build: its configuration, its folders, and what the experiments plan with."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from particleq.catalog import Catalog
from particleq.cell import Cell
from particleq.config import TABULAR_ONLY, load_config, lower_keys
from particleq.errors import UserError
from particleq.fingerprint import Source, fingerprint
from particleq.fingerprint.reads import content
from particleq.pipeline import trials
from particleq.pipeline.deep_plan import DeepPlan
from particleq.pipeline.jobs import Ledger
from particleq.pipeline.selection import Selection
from particleq.pipeline.tabular_plan import STAGES, TabularPlan

MAX_RUNS = 200_000


class Planned[Value](dict[str, Value]):
    """What an experiment makes, by a name from its path. Snakemake may ask for any other."""

    def __missing__(self, name: str) -> Value:
        raise UserError(f"This configuration does not make {name}.")


def _usable(folder: Path) -> str:
    if set("{}") & set(str(folder)):
        raise UserError(
            f"The folder {folder} has a brace, which Snakemake would take for a wildcard."
        )
    if any(part.is_file() for part in (folder, *folder.parents)):
        raise UserError(f"The folder {folder} cannot be made: a file is in its way.")
    return folder.resolve().as_posix() if str(folder) == "." else folder.as_posix()


class Build:
    """`changes` are laid over config/, and `command` names the files and values they came from."""

    def __init__(self, changes: Mapping[str, Any], command: Sequence[str] = ()) -> None:
        typed = lower_keys(changes)
        self.config = load_config(typed)
        self.catalog = Catalog(self.config)
        self.selected = Selection(self.catalog, typed)
        self.results = _usable(self.config.results_dir)
        """For what all builds share: files whose path holds their fingerprint."""
        self.ledger = Ledger(f"{self.results}/provenance")

        ours, self.reduced = trials.variation(self.config, self.selected, typed, command)
        """The keys by which it departs from the full experiments. With any, it judges no claim."""
        ours = ours.model_copy(update={"ledger": str(self.ledger.folder)})
        self._results = trials.Folder(self.results, STAGES, ours)
        self._figures = trials.Folder(
            _usable(self.config.figures_dir), ("report.md", "tables", "atari"), ours
        )
        self.tables, self.figures = self._results.path, self._figures.path
        """This build's own folders."""
        self.tabular = TabularPlan(self.catalog, self._results)
        self.deep = DeepPlan(self.catalog, self.results)
        self._tabular_only = sorted(lower_keys(typed.get("settings") or {}).keys() & TABULAR_ONLY)

    def cells(
        self,
        protocols: Iterable[str],
        domains: Iterable[str],
        algorithms: Iterable[str],
        /,
        **changes: Any,
    ) -> list[Cell]:
        """Each combination, and each point of its sweeps. They are counted before any is made."""
        names = list(itertools.product(protocols, domains, algorithms))
        runs = 0
        for name in names:
            runs += len(self.catalog.points(*name, **changes)) * len(self.config.seeds)
            if runs > MAX_RUNS:
                raise UserError(
                    f"An experiment may have {MAX_RUNS:,} runs, and this one has more. "
                    "Take fewer seeds, domains, algorithms or points of a sweep."
                )
        return [cell for name in names for cell in self.catalog.cells(*name, **changes)]

    @staticmethod
    def keyed(stem: str, job: str, *arguments: Any) -> str:
        """A name for a table that takes long to train, so that all builds can share it."""
        return f"{stem}/{fingerprint(Source(job), *arguments)}"

    def notes(self) -> Iterator[str]:
        """What the user may not expect."""
        if apart := [folder.path for folder in (self._results, self._figures) if not folder.is_own]:
            yield f"This trial leaves the other build alone, and writes to {' and '.join(apart)}."
        if self._tabular_only:
            yield (
                f"{', '.join(self._tabular_only)} in `settings` is for the tabular agents. "
                "A deep agent takes its own from `algorithm_settings` or from the scale."
            )

    @property
    def displaces(self) -> bool:
        return bool(self._results.displaced or self._figures.displaced)

    def make_way(self) -> None:
        """The build of config/ takes the folders from a trial, whose files move to `trials/`."""
        self._figures.make_way()
        if (trial := self._results.displaced) and not trial.settings:
            self._results.mark()  # its runs are this build's too
        else:
            stages = (Path(self.results, stage) for stage in STAGES)
            self._results.make_way(run for stage in stages for run in stage.rglob("*.parquet"))

    def remove_leftovers(self, has_rule: Callable[[str], bool]) -> None:
        """Remove the figures of domains, agents and sweeps that the config no longer has."""
        apart = {"trials", *self.config.atari.scales} - {self.config.scale}
        for path, made in self.ledger.outputs().items():
            parts = path.removeprefix(f"{self.figures}/").split("/")
            ours = path.startswith(f"{self.figures}/") and apart.isdisjoint(parts)
            if ours and not has_rule(path) and content(path) == made:
                Path(path).unlink()
                with suppress(OSError):
                    os.removedirs(Path(path).parent)

    def mark(self) -> None:
        self._results.mark()
        self._figures.mark()
