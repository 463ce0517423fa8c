"""The runs and figures of the target `tabular`."""

from particleq.cell import Cell
from particleq.config import DEFAULT_PROTOCOL
from particleq.experiments.thesis import numbering
from particleq.pipeline.build import Build, Planned


class Thesis:
    def __init__(self, build: Build) -> None:
        self.build, selected = build, build.selected
        self.cells = build.cells(selected.protocols, selected.domains, selected.algorithms)
        self.groups: dict[str, list[Cell]] = {}
        for cell in self.cells:
            self.groups.setdefault(f"{cell.protocol}/{cell.domain}", []).append(cell)
        build.tabular.offer("tabular", lambda: self.groups)
        self.swept = sorted({setting for cell in self.cells for setting in cell.variant})

        self.scores = Planned(
            (stem, shown)
            for cells in self.groups.values()
            for stem, shown in numbering.score_figures(cells)
        )
        """The curves in each figure of scores."""
        self.traced = Planned((cell.path, cell) for cell in filter(numbering.is_traced, self.cells))
        # The claims are tested under every protocol; the figures show the first.
        self.particles = Planned(
            figure
            for cells in self.groups.values()
            if cells[0].protocol == selected.protocols[0]
            for figure in numbering.trace_figures(cells)
        )
        """The kind and the agents of each figure of particles."""
        self.diagrams = Planned(
            (f"domains/{numbering.figure_name(name, 'domain')}", name)
            for name in selected.domains
            if numbering.in_thesis(name, "domain") or build.catalog.domains[name].picture
        )

    @property
    def figures(self) -> list[str]:
        concepts = (f"concepts/{name}" for name in numbering.CONCEPTS)
        sweeps = (f"sweeps/{setting}" for setting in self.swept)
        return [*self.scores, *self.particles, *self.diagrams, *concepts, *sweeps]

    def table(self, stem: str) -> str:
        """The table behind a figure of scores."""
        cell = self.scores[stem][0]
        return self.build.tabular.table(f"tabular/{cell.protocol}/{cell.domain}")

    def traces(self, cells: list[Cell], seeds: int | None = None) -> list[str]:
        return [
            f"{self.build.tables}/traces/{cell.path}/seed{seed}.parquet"
            for cell in cells
            for seed in self.build.config.seeds[:seeds]
        ]

    def trace_summaries(self, cells: list[Cell]) -> list[str]:
        return [f"{self.build.tables}/trace_summaries/{cell.path}.parquet" for cell in cells]

    def example(self, domain: str) -> Cell:
        """The domain as the thesis's text has it."""
        first = self.build.catalog.points(DEFAULT_PROTOCOL, domain, "pql_w_w")[0]
        return self.build.catalog.cell(DEFAULT_PROTOCOL, domain, "pql_w_w", **first)
