"""The tables and figures of the target `replication`."""

from collections.abc import Iterable
from functools import cached_property

from particleq.cell import Cell
from particleq.experiments.thesis.numbering import AUTHORS_EPOCHS, AUTHORS_PROTOCOL, in_thesis
from particleq.experiments.thesis.plan import Thesis
from particleq.pipeline.build import Planned
from particleq.tabular import thesis_agents

SEEDS = 100
SCORES = "particleq.experiments.replication.runs:store_scores"
PARTICLES = "particleq.experiments.replication.runs:store_particles"
_THESIS_AGENTS = {agent.name for agent in thesis_agents.AGENTS}


def overlay_name(domain: str) -> str:
    return f"{domain}_over_authors"


def _is_the_authors(cell: Cell) -> bool:
    setting = cell.protocol == AUTHORS_PROTOCOL and cell.settings.epochs == AUTHORS_EPOCHS
    return setting and in_thesis(cell.domain, "scores") and cell.algorithm in _THESIS_AGENTS


class Replication:
    def __init__(self, thesis: Thesis) -> None:
        self.thesis, self.build = thesis, thesis.build
        seeds = self.build.config.seeds
        self.seeds = seeds if len(seeds) >= SEEDS else list(range(SEEDS))
        self.reduced = [key for key in self.build.reduced if key != "seeds"]
        self.cells = [cell for cell in thesis.cells if not cell.variant]
        self.groups = Planned[list[Cell]]()
        """The cells of each protocol and domain."""
        for cell in self.cells:
            self.groups.setdefault(f"{cell.protocol}/{cell.domain}", []).append(cell)
        self.overlays = Planned(
            (overlay_name(cell.domain), f"{cell.protocol}/{cell.domain}")
            for cell in self.cells
            if _is_the_authors(cell)
        )
        """The group that each figure draws over the authors' curves."""

    def _keyed(self, job: str, cells: Iterable[Cell]) -> Planned[Cell]:
        return Planned((self.build.keyed(cell.path, job, cell, self.seeds), cell) for cell in cells)

    @cached_property
    def scores(self) -> Planned[Cell]:
        """Each cell, by the name of its table."""
        return self._keyed(SCORES, self.cells)

    def tables(self, group: str) -> list[str]:
        return [name for name in self.scores if name.startswith(f"{group}/")]

    @cached_property
    def particles(self) -> Planned[Cell]:
        return self._keyed(PARTICLES, self.thesis.traced.values())
