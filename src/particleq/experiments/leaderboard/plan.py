"""The runs of the leaderboard, and of the tuning behind it."""

from functools import cached_property
from itertools import chain, product
from typing import Any

from particleq.catalog import Catalog
from particleq.cell import Cell
from particleq.config import Config, load_config
from particleq.errors import UserError, find_name, spelled
from particleq.pipeline.build import Build, Planned
from particleq.variants import label, read_label, variant_name

TRY_SETTINGS = "particleq.experiments.leaderboard.tuning:store_trials"
PLAY_UNSEEN = "particleq.experiments.leaderboard.unseen:store_entry"
USUAL_BASELINE = "pql_v_m"
OF_THE_TASK = {"gamma", "epochs", "steps_per_epoch", "episode_length"}
"""They set the scale of regret, so an agent could win by choosing an easier task."""

Grid = dict[str, list[Any]]


def _own_block(config: Config, algorithm: str) -> dict[str, Any]:
    blocks = {name.lower(): block for name, block in config.algorithm_settings.items()}
    return {key.lower(): value for key, value in blocks.get(algorithm.lower(), {}).items()}


def _grids(config: Config, catalog: Catalog) -> dict[str, Grid]:
    return spelled(
        config.explorers.tuning.grids, catalog.agents, "agent in explorers.tuning.grids:"
    )


def _check_sweep(algorithm: str, cells: list[Cell]) -> list[Cell]:
    variants, domains = {variant_name(c.variant) for c in cells}, {c.domain for c in cells}
    if len(cells) != len(variants) * len(domains):
        raise UserError(f"The leaderboard needs the same sweep of {algorithm} in all domains.")
    return cells


class Entries:
    """Planned only once a rule asks, so an agent that refuses a domain stops no other target."""

    def __init__(self, build: Build) -> None:
        self.build, self.given = build, build.config.explorers
        self._tables: dict[str, tuple[str, list[Cell]]] = {}
        build.tabular.offer("explorers", lambda: self.settled)

    def cells_in(self, algorithm: str, domains: list[str], /, **changes: Any) -> list[Cell]:
        names = [self.given.protocol], domains, [algorithm]
        return _check_sweep(algorithm, self.build.cells(*names, **changes))

    def _domains(self, section: str, instead: list[str]) -> list[str]:
        """A user who types `domains` asks for no others, unless these are typed too."""
        config = self.build.config
        if config.is_typed("domains") and not config.is_typed("explorers", section, "domains"):
            return instead
        names = getattr(self.given, section).domains or []
        return list(dict.fromkeys(self.build.catalog.domain(name).name for name in names))

    @cached_property
    def tuning_domains(self) -> list[str]:
        return self._domains("tuning", self.build.selected.domains)

    @cached_property
    def unseen_domains(self) -> list[str]:
        domains = self._domains("unseen", [])
        tuned_in = self.given.tuning.domains + (self.tuning_domains if self.to_tune else [])
        for name in set(domains) & set(tuned_in):
            raise UserError(f"explorers.unseen.domains: {name} is also tuned in.")
        return domains

    @cached_property
    def algorithms(self) -> list[str]:
        """All on the leaderboard. A baseline that the user names is one of them."""
        selected = self.build.selected
        names = selected.algorithms_or(selected.algorithms + self.given.algorithms)
        if not names:
            raise UserError("The leaderboard needs a tabular algorithm.")
        if self.given.baseline:
            baseline = read_label(self.given.baseline)[0]
            names = [*names, find_name(baseline, self.build.catalog.agents, "baseline")]
        return list(dict.fromkeys(names))

    @cached_property
    def baseline(self) -> str:
        """The entry that the others are tested against."""
        entries = {
            label(name, cell.variant): name
            for name in self.algorithms
            for cell in self.settled.get(name, [])
        } | {name: name for name in self.to_tune}
        if self.given.baseline:
            return find_name(label(*read_label(self.given.baseline)), entries, "baseline")
        usual = USUAL_BASELINE if USUAL_BASELINE in self.algorithms else self.algorithms[0]
        return next(entry for entry, name in entries.items() if name == usual)

    @cached_property
    def settled(self) -> dict[str, list[Cell]]:
        """The cells of each agent that takes its settings from the config."""
        names = (name for name in self.algorithms if name not in self.to_tune)
        return {name: self.cells_in(name, self.build.selected.domains) for name in names}

    @cached_property
    def grids(self) -> dict[str, Grid]:
        """Of those on the leaderboard that have one."""
        grids = _grids(self.build.config, self.build.catalog)
        return {name: grid for name, grid in grids.items() if grid and name in self.algorithms}

    @cached_property
    def to_tune(self) -> list[str]:
        """The agents whose `algorithm_settings` do not hold the winner of their grid."""
        files = load_config()
        shipped_grids, found = _grids(files, self.build.catalog), []
        as_shipped = self.given.tuning.domains == files.explorers.tuning.domains
        for name, grid in self.grids.items():
            shipped, now = _own_block(files, name), _own_block(self.build.config, name)
            held = {key for key in now if key not in shipped or now[key] != shipped[key]}
            # A winner in config/ says nothing of a grid, or of domains, laid over its own.
            held |= shipped.keys() if as_shipped and grid == shipped_grids.get(name) else set()
            if held >= (keys := set(map(str.lower, grid))):
                continue
            for key in keys & OF_THE_TASK:
                raise UserError(
                    f"The grid of {name} has {key}, which changes what regret measures. "
                    "Give it one value for all agents under `settings`."
                )
            found.append(name)
        return found

    def _candidates(self, algorithm: str, domains: list[str]) -> list[Cell]:
        """Each combination of an agent's grid in each domain."""
        known = [*self.build.catalog.agent(algorithm).settings.model_fields, "prior_scale"]
        grid = spelled(self.grids[algorithm], known, f"setting in the grid of {algorithm}:")
        cells = self.cells_in(algorithm, domains, **grid)
        for key in cells[0].variant.keys() - grid.keys():
            raise UserError(
                f"{algorithm} is tuned, and also swept over {key}. Give it one value of {key}, "
                "or move that list to its grid."
            )
        return cells

    def _table(self, algorithm: str) -> tuple[str, list[Cell]]:
        """The name of the table of one agent's trials, and their cells."""
        if algorithm not in self._tables:
            seeds = self.given.tuning.seeds
            if shared := set(seeds) & set(self.build.config.seeds):
                raise UserError(
                    f"explorers.tuning.seeds: {min(shared)} is also among the reported `seeds`."
                )
            cells = self._candidates(algorithm, self.tuning_domains)
            self._tables[algorithm] = self.build.keyed(algorithm, TRY_SETTINGS, cells, seeds), cells
        return self._tables[algorithm]

    def trials(self, name: str) -> list[Cell]:
        """The cells of the table `name`."""
        algorithm = name.partition("/")[0]
        return Planned([self._table(algorithm)] if algorithm in self.grids else [])[name]

    def table_behind(self, name: str) -> list[str]:
        """The trials that decide the settings of the entry `name`, if any do."""
        algorithm = name.partition("/")[0]
        return [self._table(algorithm)[0]] if algorithm in self.to_tune else []

    def keyed(self, algorithm: str, domains: list[str], *more: Any) -> tuple[str, list[Cell]]:
        """The name and cells of one entry. An agent that is tuned has every candidate's cells."""
        plan = self._candidates if algorithm in self.to_tune else self.cells_in
        cells = plan(algorithm, domains)
        causes = cells, self.table_behind(algorithm), *more
        return self.build.keyed(algorithm, PLAY_UNSEEN, *causes), cells

    @cached_property
    def winners(self) -> Planned[list[Cell]]:
        """For each agent to tune, the cells on the first leaderboard, whichever of them wins."""
        return Planned(self.keyed(name, self.build.selected.domains) for name in self.to_tune)

    def candidates_in(self, name: str, domain: str) -> list[Cell]:
        cells = [cell for cell in self.winners[name] if cell.domain == domain]
        return Planned({domain: cells} if cells else {})[domain]

    def all_tables(self) -> list[str]:
        """Those that `tune_explorers` ranks."""
        if not self.grids:
            raise UserError(f"explorers.tuning.grids has no grid for {', '.join(self.algorithms)}.")
        return [self._table(algorithm)[0] for algorithm in self.grids]

    def needed_tables(self) -> list[str]:
        """Those whose winners join the leaderboard."""
        return [self._table(algorithm)[0] for algorithm in self.to_tune]

    def winners_runs(self, pattern: str) -> list[str]:
        runs = product(self.winners, self.build.selected.domains, self.build.config.seeds)
        return [pattern.format(name=name, domain=domain, seed=seed) for name, domain, seed in runs]

    def cells(self) -> list[Cell]:
        """All that a run on the first leaderboard may be of."""
        return list(chain(*self.settled.values(), *self.winners.values()))
