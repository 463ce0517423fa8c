"""`compare`: reads its arguments, checks every run, and trains them."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import product
from typing import Any
from urllib.parse import unquote

import pandas as pd
from loky import cpu_count
from pydantic import PositiveInt

from particleq.analysis.results import SCORES
from particleq.api import Changes, as_domain, catalog
from particleq.catalog import Catalog
from particleq.comparison.deep_entries import deep_entries, deep_settings
from particleq.comparison.entries import Entry, tabular_entries, tabular_settings
from particleq.comparison.result import Comparison
from particleq.comparison.trainers import Trainers
from particleq.comparison.training import train_all
from particleq.config import DEFAULT_PROTOCOL
from particleq.deep.agent import DeepAgent
from particleq.errors import UserError, find_name, spelled
from particleq.fields import Names, Seeds, StrPath, UserPath, listed
from particleq.schema import Section, validate
from particleq.tabular.agent import Agent
from particleq.variants import variant_name

MAX_RUNS = 100_000

logger = logging.getLogger(__name__)

Named = tuple[dict[str, str], Entry]


class _Arguments(Section):
    seeds: Seeds
    protocol: Names
    cores: PositiveInt | None
    folder: UserPath


def compare(
    domains: Any,
    algorithms: Any,
    seeds: int | Iterable[int] = 10,
    *,
    protocol: str | Iterable[str] = DEFAULT_PROTOCOL,
    config: Changes = None,
    cores: int | None = None,
    progress: bool = True,
    folder: StrPath = "results/compare",
    device: str = "auto",
    **settings: Any,
) -> Comparison:
    """Train each of `algorithms` in each of `domains` with each seed, on all cores.

    Either may be one, a list, or a dictionary whose keys are the names to show. `seeds` is a count
    or a list. Each setting goes to the agents that use it, and a list of values is a sweep.
    Deep runs train on `device` and stay in `folder`, where the same call resumes them.
    """
    given = {"seeds": seeds, "protocol": protocol, "cores": cores, "folder": folder}
    arguments, known = validate(_Arguments, given), catalog(config)
    protocols = {find_name(name, known.protocols, "protocol"): None for name in arguments.protocol}
    agents = _by_name(algorithms, "algorithm", lambda each: _agent(each, known))
    places = _by_name(domains, "domain", lambda each: _spelled_domain(each, known))
    cores = arguments.cores or cpu_count()
    trainers = Trainers(arguments.folder, device, cores, known.config.agent_files)
    with closing(trainers):
        entries = _entries(known, list(protocols), places, agents, settings, trainers)
        if (count := len(entries) * len(arguments.seeds)) > MAX_RUNS:
            raise UserError(f"That is {count:,} runs, and the limit is {MAX_RUNS:,}.")
        cells = [names | entry.about for names, entry in entries]
        scores = train_all(entries, arguments.seeds, cores, progress)

    swept = any(entry.variant for _, entry in entries)
    runs = pd.DataFrame(
        {key: names[key] for key in ("protocol", "domain", "algorithm")}
        | {"seed": seed}
        | ({"variant": names["variant"]} if swept else {})
        | {key: _storable(value) for key, value in entry.variant.items()}
        for (names, entry), seed in product(entries, arguments.seeds)
    )
    rows = runs.loc[runs.index.repeat(list(map(len, scores)))].reset_index(drop=True)
    columns = SCORES + ["step"] * any(isinstance(agent, DeepAgent) for agent in agents.values())
    return Comparison(rows.join(pd.concat(scores, ignore_index=True)[columns]), cells)


def _storable(value: Any) -> Any:
    return str(value) if isinstance(value, tuple | list | dict) else value


def _agent(given: Any, known: Catalog) -> Agent | DeepAgent:
    if isinstance(given, Agent | DeepAgent):
        return given
    agents: dict[str, Agent | DeepAgent] = {**known.agents, **known.deep_agents}
    return agents[find_name(given, agents, "algorithm")]


def _spelled_domain(given: Any, known: Catalog) -> Any:
    spellings = {name.lower(): name for name in known.domains}
    return spellings.get(given.strip().lower(), given) if isinstance(given, str) else given


def _by_name(given: Any, kind: str, read: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        named = {str(name): read(each) for name, each in given.items()}
    else:
        named = {}
        for each in map(read, listed(given) if isinstance(given, Iterable) else [given]):
            spec = getattr(each, "spec", None)
            name = (
                each
                if isinstance(each, str)
                else getattr(each, "name", spec.id if spec else "custom")
            )
            if named.setdefault(name, each) != each:
                raise UserError(
                    f"Two {kind}s are called {name!r}. Pass a dictionary that gives each a name."
                )
    if not named:
        raise UserError(f"Give at least one {kind}.")
    return named


def _entries(
    known: Catalog,
    protocols: list[str],
    places: Mapping[str, Any],
    agents: Mapping[str, Agent | DeepAgent],
    settings: Mapping[str, Any],
    trainers: Trainers,
) -> list[Named]:
    """Every cell of the comparison, with its names and those of its row and column."""
    any_tabular = any(isinstance(agent, Agent) for agent in agents.values())
    models = {name: as_domain(place, known) for name, place in places.items() if any_tabular}
    usable: set[str] = set()
    for (name, place), agent in product(places.items(), agents.values()):
        is_deep = isinstance(agent, DeepAgent)
        usable |= (
            deep_settings(known, place, agent) if is_deep else tabular_settings(models[name], agent)
        )
    settings = spelled(settings, sorted(usable), "setting of these agents and domains:")
    if any_tabular and "environment_kwargs" in settings:
        raise UserError("Tabular agents take no environment_kwargs. Pass the environment itself.")

    entries: list[Named] = []
    for protocol, (name, place), (algorithm, agent) in product(
        protocols, places.items(), agents.items()
    ):
        found: Iterable[Entry] = (
            deep_entries(trainers, known, protocol, name, place, agent, settings)
            if isinstance(agent, DeepAgent)
            else tabular_entries(known, protocol, models[name], agent, settings)
        )
        for variant, entry in {variant_name(entry.variant): entry for entry in found}.items():
            shape = {key: v for key, v in entry.variant.items() if key in entry.of_domain}
            tuning = {key: v for key, v in entry.variant.items() if key not in shape}
            names = {
                "protocol": protocol,
                "domain": name,
                "algorithm": algorithm,
                "variant": variant,
            }
            column = _label(name, shape) + f" ({protocol})" * (len(protocols) > 1)
            entries.append((names | {"row": _label(algorithm, tuning), "column": column}, entry))
    _warn_of_budgets(entries)
    return entries


def _label(name: str, settings: Mapping[str, Any]) -> str:
    return f"{name} {unquote(variant_name(settings))}".strip()


def _warn_of_budgets(entries: list[Named]) -> None:
    """The two engines name their budgets differently, so one is easily left at its default."""
    budgets: dict[str, dict[type, int]] = {}
    for names, entry in entries:
        budgets.setdefault(names["column"], {})[type(entry)] = entry.steps
    for column, steps in budgets.items():
        if len(set(steps.values())) > 1:
            logger.warning(
                "In %s the agents train for %s steps. `epochs` × `steps_per_epoch` is the tabular "
                "agents' budget, and `steps` the deep agents'.",
                column,
                " and ".join(f"{count:,}" for count in steps.values()),
            )
