"""Which settings each deep run gets, and which folder."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from particleq import storage
from particleq.catalog import Catalog
from particleq.config import DEFAULT_PROTOCOL
from particleq.deep import results
from particleq.deep.agent import DeepAgent
from particleq.deep.games import is_atari
from particleq.deep.hyperparameters import PROTOCOLS
from particleq.deep.settings import Run, code_digest, is_sweep, usable
from particleq.errors import UserError, check_name, find_name, spelled
from particleq.fingerprint import fingerprint
from particleq.variants import label, points, read_label

MAX_DEEP_RUNS = 10_000


class DeepRun(NamedTuple):
    agent: str
    """The name of its variant."""
    run: Run


class Variant(NamedTuple):
    name: str
    agent: DeepAgent
    settings: dict[str, Any]


Curves = dict[str, DeepRun]
"""Runs, by the file of their finished curve."""


def agents_of(curves: Curves) -> dict[str, str]:
    return {curve: planned.agent for curve, planned in curves.items()}


def runs_of(curves: Curves) -> dict[str, Run]:
    return {curve: planned.run for curve, planned in curves.items()}


def codes_of(runs: Iterable[Run]) -> dict[str, str]:
    """Today's fingerprint of each run's code, by which a report marks the runs of other code."""
    return {run.label: code_digest(run) for run in runs}


def check_count(runs: int) -> None:
    if runs > MAX_DEEP_RUNS:
        raise UserError(f"that makes {runs:,} deep runs, and the limit is {MAX_DEEP_RUNS:,}.")


class DeepPlan:
    def __init__(self, catalog: Catalog, results_dir: str) -> None:
        self.catalog, self.config = catalog, catalog.config
        scales = self.config.atari.scales
        self.scale = scales[check_name(self.config.scale, scales, "scale")]
        self.root = f"{results_dir}/atari/{self.config.scale}"

    def variants(
        self, names: Sequence[str], block: Any, over: Mapping[str, Any] | None = None
    ) -> list[Variant]:
        """Each agent, at each point of its sweeps.

        Each of these wins over those before it: the config's `settings`, the `settings` and
        `algorithm_settings` of `block`, `over`, the config's `algorithm_settings`, and the name.
        """
        agents, found = self.catalog.deep_agents, []
        by_agent = spelled(block.algorithm_settings, agents, "deep algorithm")
        shared, over = self._spelled(block.settings), self._spelled(over or {})
        for name in dict.fromkeys(names):
            algorithm, named = read_label(name)
            agent = agents[find_name(algorithm, agents, "deep algorithm")]
            general, own = self.catalog.deep_values(agent.name)
            named, in_block = self._spelled(named), self._spelled(by_agent.get(agent.name, {}))
            settings = general | shared | in_block | over | own | named
            settings = {k: v for k, v in settings.items() if k in agent.settings.model_fields}
            swept = {key: value for key, value in settings.items() if is_sweep(agent, key, value)}
            if "steps" in swept:
                raise UserError(f"{name}: steps cannot be swept. A longer run holds the shorter.")
            variants = [(point, settings | point) for point in points(swept, name)]
            used = {key for _, values in variants for key in _used_anywhere(agent, values)}
            for key in (in_block | own | named).keys() - used:
                raise UserError(f"{name}: this agent does not use {key}.")
            for point, values in variants:
                point = {key: value for key, value in point.items() if key in used}
                shown = label(agent.name, named | point) if point else name
                found.append(Variant(shown, agent, values))
        return found

    def _spelled(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return spelled(settings, sorted(self.catalog.deep_setting_names), "setting")

    def at_scale(
        self, games: Sequence[str], agents: Sequence[str], seeds: int, /, **over: Any
    ) -> Curves:
        """Each agent in each game, with the first `seeds` of the config's, at its scale."""
        with told_of(f"The scale {self.config.scale}"):
            variants, chosen = self.variants(agents, self.scale, over), self.config.seeds[:seeds]
            check_count(len(games) * len(variants) * len(chosen))
            runs = [
                DeepRun(variant.name, self.run(game, variant, seed))
                for game, variant, seed in itertools.product(games, variants, chosen)
            ]
        retrain = self.scale.retrain_on_code_change
        return {curve(self.root, planned.run, retrain): planned for planned in runs}

    def run(self, game: str, variant: Variant, seed: int, **fixed: Any) -> Run:
        """Atari games run under the first of `protocols`; one of the user's own adds to `text`."""
        protocol = find_name(self.config.protocols[0], self.catalog.protocols, "protocol")
        with told_of(variant.name):
            settings = usable(game, variant.agent, variant.settings | fixed)
            base = protocol if protocol in PROTOCOLS and is_atari(game) else DEFAULT_PROTOCOL
            return Run.of(game, variant.agent, seed, base, **settings)


@contextmanager
def told_of(where: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from None


def _used_anywhere(agent: DeepAgent, settings: Mapping[str, Any]) -> set[str]:
    """In an Atari game or in a Gymnasium task."""
    return {key for game in ("pong", "CartPole-v1") for key in usable(game, agent, settings)}


def game_folder(game: str) -> str:
    """A Gymnasium id as one part of a path, without the `%` that SLURM expands in a log's name."""
    return quote(game, safe="/:").translate(str.maketrans("/:%", "+@_"))


def curve(root: str, run: Run, retrain: bool) -> str:
    name = results.final_scores_name(run.settings.steps)
    return (folder(root, run, retrain) / name).as_posix()


def folder(root: str, run: Run, retrain: bool) -> Path:
    """Where `run` lives. Other settings get another folder, so no edit overwrites a run.

    So does other code if `retrain`. Otherwise a stored run is found by its settings, whatever its
    folder is called: a run that took days is never discarded.
    """
    home, seed = Path(root, game_folder(run.game), run.algorithm), f"seed{run.seed}"
    code = code_digest(run) if retrain else None
    settings = run.settings.model_dump(mode="json", exclude={"steps"})
    key = fingerprint(sorted(settings.items()), code)[:8]
    if not retrain:
        for stored in (home / key / seed, *sorted(home.glob(f"*/{seed}"))):
            if _holds(stored, run, code):
                return stored
    names = itertools.chain([key], (f"{key}-{number}" for number in itertools.count(2)))
    return next(home / n / seed for n in names if _holds(home / n / seed, run, code) is not False)


def _holds(folder: Path, run: Run, code: str | None) -> bool | None:
    """Whether `folder` holds `run`, made by `code` if that is given. None if it holds no run."""
    try:
        if results.read_run(folder).differences(run):
            return False
        if code and (folder / results.SCORES).exists():
            about = storage.read_about(folder / results.SCORES, results.SCORES_KIND)
            return {machine["code"] for machine in about["made_with"]} == {code}
    except UserError:  # if it is damaged, its job says so
        return None
    return True
