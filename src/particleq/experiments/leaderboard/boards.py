"""Which leaderboards a build has, and the runs of those in the unseen domains."""

from functools import cached_property
from typing import Any

from particleq.cell import Cell
from particleq.errors import UserError, find_name, spelled
from particleq.experiments.leaderboard.plan import OF_THE_TASK, PLAY_UNSEEN, Entries
from particleq.pipeline.build import Planned
from particleq.variants import label, read_label


class Boards:
    def __init__(self, entries: Entries) -> None:
        self.entries, self.build, self.given = entries, entries.build, entries.given

    @cached_property
    def names(self) -> list[str]:
        if not self.entries.unseen_domains:
            return ["leaderboard"]
        return ["leaderboard", "unseen", *["ablation"] * bool(self._ablated)]

    @property
    def unseen_seeds(self) -> list[int]:
        return self.build.config.seeds[: self.given.unseen.seeds]

    @cached_property
    def _ablated(self) -> dict[str, dict[str, Any]]:
        """The agent, if it has its settings from the config, and those that it does not sweep."""
        agents, given = self.build.catalog.agents, self.given.unseen
        name = given.ablated and find_name(given.ablated, agents, "ablated agent")
        if not name or name not in self.entries.settled:
            return {}
        changes = spelled(given.ablation, agents, "agent in ablation:").get(name, {})
        changes = self.build.catalog.named(changes, f"explorers.unseen.ablation.{name}")
        for key in changes.keys() & OF_THE_TASK:
            raise UserError(
                f"The ablation of {name} has {key}, which changes what regret measures."
            )
        swept = self.entries.settled[name][0].variant
        return {name: {key: value for key, value in changes.items() if key not in swept}}

    def _switched(self, algorithm: str, setting: str, value: Any) -> tuple[str, list[Cell]]:
        cells = self.entries.cells_in(algorithm, self.entries.unseen_domains, **{setting: [value]})
        if not cells[0].variant:
            raise UserError(f"explorers.unseen.ablation: {algorithm} has no setting {setting}.")
        return self.build.keyed(algorithm, PLAY_UNSEEN, cells, self.unseen_seeds), cells

    @cached_property
    def unseen(self) -> dict[str, dict[str, list[Cell]]]:
        """For `unseen` and `ablation`, each entry's cells by the name of its table."""
        if not (domains := self.entries.unseen_domains):
            raise UserError("With `domains` given, also give explorers.unseen.domains.")
        plain = {
            name: self.entries.keyed(name, domains, self.unseen_seeds)
            for name in self.entries.algorithms
        }
        ablation = [plain[name] for name in self._ablated] + [
            self._switched(name, *change)
            for name, changes in self._ablated.items()
            for change in changes.items()
        ]
        return {"unseen": dict(plain.values()), "ablation": dict(ablation)}

    def unseen_cells(self, name: str) -> list[Cell]:
        return Planned(self.unseen["unseen"] | self.unseen["ablation"])[name]

    def baseline_of(self, board: str) -> str:
        usual, to_tune = self.entries.baseline, self.entries.to_tune
        if board == "leaderboard":
            return usual
        entries = [
            label(cell.algorithm, {} if cell.algorithm in to_tune else cell.variant)
            for cells in self.unseen[board].values()
            for cell in cells
        ]
        # A sweep in one domain alone gives the boards different entries.
        wanted = read_label(usual)[0] if board == "unseen" else next(iter(self._ablated))
        own = [entry for entry in entries if entry.partition(" ")[0] == wanted]
        return usual if board == "unseen" and usual in own else own[0]
