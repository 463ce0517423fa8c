"""One agent in one domain with one value of each setting, of either engine."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from particleq.catalog import Catalog
from particleq.cell import Cell
from particleq.domains.domain import Domain
from particleq.tabular.agent import Agent

Report = Callable[[float], None]
"""Is told the share of a run that is done. It raises an error if the run should stop."""


class Entry(Protocol):
    @property
    def variant(self) -> dict[str, Any]:
        """The swept settings."""

    @property
    def of_domain(self) -> set[str]:
        """The settings that shape the domain rather than the agent."""

    @property
    def about(self) -> dict[str, Any]:
        """Its `settings`, and a hash of its `code`."""

    @property
    def steps(self) -> int:
        """The training steps of a run."""

    def train(self, seed: int, report: Report) -> pd.DataFrame:
        """The columns of `particleq.train`, and the `step` of each row."""


@dataclass(frozen=True)
class TabularEntry:
    """It trains in the caller's thread, since the compiled loop releases the interpreter's lock."""

    cell: Cell

    @property
    def variant(self) -> dict[str, Any]:
        return self.cell.variant

    @property
    def of_domain(self) -> set[str]:
        return {*self.cell.options, "episode_length", "steps_per_epoch"}

    @property
    def about(self) -> dict[str, Any]:
        return {key: self.cell.about[key] for key in ("settings", "code")}

    @property
    def steps(self) -> int:
        return self.cell.settings.epochs * self.cell.settings.steps_per_epoch

    def train(self, seed: int, report: Report) -> pd.DataFrame:
        session = self.cell.start(seed)
        session.finish(lambda _: report(session.steps / self.steps))
        scores = session.scores()
        scores["step"] = scores["epoch"].to_numpy() * self.cell.settings.steps_per_epoch
        return scores


def tabular_settings(domain: Domain, agent: Agent) -> set[str]:
    return {*agent.settings.model_fields, *domain.options.model_fields, "prior_scale"}


def tabular_entries(
    catalog: Catalog, protocol: str, domain: Domain, agent: Agent, settings: Mapping[str, Any]
) -> Iterator[TabularEntry]:
    used = {key: settings[key] for key in tabular_settings(domain, agent) & settings.keys()}
    return map(TabularEntry, catalog.cells(protocol, domain, agent, **used))
