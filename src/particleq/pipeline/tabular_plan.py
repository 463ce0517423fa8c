"""Where each tabular run is stored, whether it is stale, and which table gathers it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from particleq import storage
from particleq.catalog import Catalog
from particleq.cell import Cell
from particleq.errors import UserError, check_name
from particleq.fingerprint.reads import unchanged
from particleq.pipeline.trials import Folder
from particleq.pipeline.workers import WorkerLost, Workers
from particleq.tabular import thesis_agents
from particleq.tabular.registry import AGENTS
from particleq.variants import read_variant

STAGES = ("tabular", "sweeps", "explorers")
_EXPLORERS = AGENTS.keys() - {agent.name for agent in thesis_agents.AGENTS}

Groups = Mapping[str, Sequence[Cell]]
"""The cells that each table gathers, by its name."""


def _place(cell: Cell) -> str:
    """It follows from the cell alone, whichever target asks for it."""
    stage = "sweeps" if cell.variant else "explorers" if cell.algorithm in _EXPLORERS else "tabular"
    return f"{stage}/{cell.path}"


def _holds(file: storage.StrPath, cell: Cell) -> bool | None:
    """Whether `file` is a run of `cell` as it is now; None if it is missing or damaged.

    The file itself is asked, so the answer holds for results that were copied or moved.
    """
    try:
        about = storage.read_about(file, "run")
    except UserError:
        return None
    return about.get("fingerprint") == cell.about["fingerprint"] and unchanged(
        about.get("read", {})
    )


class TabularPlan:
    """Each experiment offers its groups of cells; two rules then train and gather them all."""

    def __init__(self, catalog: Catalog, results: Folder) -> None:
        self.catalog, self.results, self.seeds = catalog, results, catalog.config.seeds
        self._offers: dict[str, Callable[[], Groups]] = {}
        self._cells: dict[str, Cell] = {}
        self._folders: dict[str, str] = {}

    def offer(self, experiment: str, groups: Callable[[], Groups]) -> None:
        """`groups` is called only once a rule needs it, so no target can stop another."""
        self._offers[experiment] = cache(groups)

    def groups(self, name: str) -> Groups:
        """The group `name`, or those under it: `studies`, `studies/particles` and so on."""
        experiment = check_name(name.partition("/")[0], self._offers, "experiment")
        groups = {f"{experiment}/{key}": cells for key, cells in self._offers[experiment]().items()}
        found = {key: cells for key, cells in groups.items() if f"{key}/".startswith(f"{name}/")}
        if not found and name != experiment:
            raise UserError(f"This configuration has no runs for the table {name}.")
        return found

    def cells(self, name: str) -> list[Cell]:
        return [cell for cells in self.groups(name).values() for cell in cells]

    def table(self, name: str) -> str:
        return f"{self.results.path}/gathered/{name}.parquet"

    def tables(self, name: str) -> list[str]:
        return [self.table(key) for key in self.groups(name)]

    def runs(self, name: str) -> list[str]:
        return [self.run(cell, seed) for cell in self.cells(name) for seed in self.seeds]

    def run(self, cell: Cell, seed: int) -> str:
        place = _place(cell)
        if self._cells.setdefault(place, cell).about["fingerprint"] != cell.about["fingerprint"]:
            raise UserError(f"Two experiments with different settings would share {place}.")
        if place not in self._folders:
            self._folders[place] = self.results.top if self._shares(cell) else self.results.path
        return f"{self._folders[place]}/{place}/seed{seed}.parquet"

    def _shares(self, cell: Cell) -> bool:
        """A trial may add to another build's runs if it has their settings, but replaces none."""
        owner, stored = self.results.owner, Path(self.results.top, _place(cell)).glob("seed*")
        if self.results.is_own or not owner:
            return True
        alike = owner.settings == self.results.build.settings
        return alike and all(_holds(file, cell) is not False for file in stored)

    def job(self, place: str, seed: int, path: str) -> RunJob:
        """The job of the run at `path`, which may be one that no target has planned."""
        if place not in self._cells:
            self.run(self._cell_at(place), seed)
        if not path.endswith(proper := self.run(self._cells[place], seed)):
            raise UserError(f"With this configuration that run is {proper}, and not {path}.")
        return RunJob(self, self._cells[place], seed, path)

    def _cell_at(self, place: str) -> Cell:
        if len(parts := place.split("/")) not in (4, 5):
            raise UserError(f"{place} is not STAGE/PROTOCOL/DOMAIN/ALGORITHM.")
        variant = {key: [value] for key, value in read_variant("".join(parts[4:])).items()}
        cell = self.catalog.cell(parts[1], parts[2], parts[3], **variant)
        if _place(cell) != place:
            raise UserError(f"That run is stored under {_place(cell)}, and not under {place}.")
        return cell


@dataclass
class RunJob:
    """Trains one run. Its file holds its own fingerprint."""

    plan: TabularPlan
    cell: Cell
    seed: int
    path: str

    def is_stale(self) -> bool:
        # A damaged run is not ours to overwrite: gathering will name it.
        return not Path(self.path).exists() or _holds(self.path, self.cell) is False

    def run(self, workers: Workers) -> None:
        top, name = self.plan.results.top, Path(self.path).name
        shared = Path(top, _place(self.cell), name)
        if self.seed == self.plan.seeds[0]:
            self._set_aside_outdated(Path(top, "outdated", _place(self.cell)))
        if not self.plan.results.is_own and _holds(shared, self.cell):
            with storage.atomic(self.path) as scratch:
                scratch.write_bytes(shared.read_bytes())
            return
        try:
            workers("particleq.pipeline.training:store_run", self.cell, self.seed, self.path)
        except WorkerLost as error:
            raise UserError(f"{self.cell.describe(self.seed)}: {error}") from None

    def _set_aside_outdated(self, folder: Path) -> None:
        """Stale runs of seeds that this build does not make must not stay among the new ones."""
        planned = {f"seed{seed}.parquet" for seed in self.plan.seeds}
        for file in Path(self.path).parent.glob("seed*.parquet"):
            if file.name not in planned and _holds(file, self.cell) is False:
                folder.mkdir(parents=True, exist_ok=True)
                file.replace(folder / file.name)
