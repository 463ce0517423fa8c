"""The runs of the target `studies`."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

from particleq.cell import Cell
from particleq.experiments.studies.config import DIFFERENCES
from particleq.pipeline.build import Build


class Studies:
    def __init__(self, build: Build) -> None:
        self.build, self.given = build, build.config.studies
        self.domains = build.selected.domains
        self.algorithms = build.selected.algorithms_or(self.given.algorithms)
        self.sweeps = build.catalog.named(self.given.sweeps, "studies.sweeps")
        build.tabular.offer("studies", self._groups)

    @cached_property
    def cells(self) -> dict[str, list[Cell]]:
        """The cells of each study that has any: an agent takes part if it uses the setting."""
        names = [self.given.protocol], self.domains, self.algorithms
        found = {
            key: [cell for cell in self.build.cells(*names, **{key: values}) if key in cell.variant]
            for key, values in self.sweeps.items()
        }
        if other := self.given.differences_from:
            pairs = product(self.domains, self.algorithms)
            found[DIFFERENCES] = [cell for pair in pairs for cell in self._switched(other, *pair)]
        return {name: cells for name, cells in found.items() if any(c.variant for c in cells)}

    def _groups(self) -> dict[str, list[Cell]]:
        groups: dict[str, list[Cell]] = {}
        for name, cells in self.cells.items():
            for cell in cells:
                groups.setdefault(f"{name}/{cell.domain}", []).append(cell)
        return groups

    def _switched(self, other: str, domain: str, algorithm: str) -> Iterator[Cell]:
        """The plain cell, and one for each setting switched alone to the other protocol's value."""
        catalog, protocol = self.build.catalog, self.given.protocol
        yield from catalog.cells(protocol, domain, algorithm)
        ours = catalog.values(protocol, domain, algorithm)
        for setting, value in catalog.values(other, domain, algorithm).items():
            if value != ours.get(setting):
                values = value if isinstance(value, list) else [value]
                cells = catalog.cells(protocol, domain, algorithm, **{setting: values})
                yield from (cell for cell in cells if setting in cell.variant)
