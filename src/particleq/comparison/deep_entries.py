"""Deep agents in a comparison. Each run trains in a worker process, and keeps its folder."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cloudpickle
import gymnasium
import pandas as pd
from gymnasium.envs.registration import EnvSpec

from particleq.analysis.results import SCORES
from particleq.api import as_domain
from particleq.catalog import Catalog
from particleq.comparison.entries import Report
from particleq.comparison.trainers import Trainers
from particleq.deep import results
from particleq.deep.agent import DeepAgent
from particleq.deep.games import ATARI, family_of, open_game
from particleq.deep.games.tasks import get_portable_spec
from particleq.deep.hyperparameters import PROTOCOLS, DeepSettings
from particleq.deep.settings import Run, code_digest, is_sweep
from particleq.domains.domain import Domain
from particleq.domains.mdp import FiniteMDP
from particleq.environments import MdpEnv, configured
from particleq.fingerprint import fingerprint
from particleq.variants import points


@dataclass(frozen=True)
class DeepEntry:
    run: Run
    spec: EnvSpec | None
    variant: dict[str, Any]
    of_domain: set[str]
    about: dict[str, Any]
    trainers: Trainers

    @property
    def steps(self) -> int:
        return self.run.settings.steps

    def train(self, seed: int, report: Report) -> pd.DataFrame:
        run = self.run.model_copy(update={"seed": seed})
        names = (quote(name, safe="") for name in (run.game, run.algorithm))
        folder = self.trainers.folder.joinpath(*names, fingerprint(self.about)[:8], f"seed{seed}")
        self.trainers.train(run, self.spec, folder, report)
        return _scores(folder, run.settings.epoch_steps)


def _scores(folder: Path, epoch_steps: int) -> pd.DataFrame:
    """The training games that ended in each epoch, and the evaluation after it."""
    games, offline = results.load_episodes(folder).query("step > 0"), results.load_scores(folder)
    games.attrs = offline.attrs = {}
    by_epoch = games.groupby(-(-games["step"] // epoch_steps) * epoch_steps)["score"]
    online = by_epoch.agg(score="mean", games="size").reset_index()
    rows = pd.concat([online.assign(phase="online"), offline.assign(phase="offline")])
    rows = rows.sort_values("step", kind="stable", ignore_index=True)
    return rows.assign(
        epoch=rows["step"] // epoch_steps,
        total_reward=rows["score"] * rows["games"],
        finished_episodes=rows["games"],
    )[[*SCORES, "step"]]


def _finite(known: Catalog, place: Any) -> Domain | None:
    """The domain, if it is a model of ours rather than a game that the deep trainer can open."""
    is_ours = isinstance(place, FiniteMDP) or (isinstance(place, str) and place in known.domains)
    return as_domain(place, known) if is_ours else None


def deep_settings(known: Catalog, place: Any, agent: DeepAgent) -> set[str]:
    family, domain = family_of(place if isinstance(place, str) else ""), _finite(known, place)
    shape = set(domain.options.model_fields) if domain else set()
    own = agent.settings.model_fields.keys() - family.unused
    return own if family is ATARI else {*own, *shape, "episode_length"}


def deep_entries(
    trainers: Trainers,
    known: Catalog,
    protocol: str,
    name: str,
    place: Any,
    agent: DeepAgent,
    settings: Mapping[str, Any],
) -> Iterator[DeepEntry]:
    domain = _finite(known, place)
    # An epoch's length cuts the tabular agents' episodes, and both kinds must face one task.
    names = deep_settings(known, place, agent) | ({"steps_per_epoch"} if domain else set())
    given = _from_config(known, agent) | dict(settings)
    used = {key: given[key] for key in names & given.keys()}
    swept = {key: value for key, value in used.items() if is_sweep(agent, key, value)}
    for point in points(swept, f"{agent.name} in {name}"):
        values = used | point
        shape = {key: values.pop(key) for key in values.keys() - agent.settings.model_fields.keys()}
        if domain:
            model = configured(domain, known.values(protocol, domain.name) | shape)
            game = _register(name, partial(MdpEnv, *model))
        else:
            game = place if isinstance(place, str) else _register(name, partial(_copy, place))
            if length := shape.get("episode_length"):
                arguments = values.get("environment_kwargs", {})
                values["environment_kwargs"] = {**arguments, "max_episode_steps": int(length)}
        run = Run.of(game, agent, 0, protocol if protocol in PROTOCOLS else "text", **values)
        open_game(game, run.settings).close()  # a wrong name is refused before any training
        variant = {key: getattr(run.settings, key, point[key]) for key in point}
        about = {"settings": run.settings.model_dump(mode="json"), "code": code_digest(run)}
        of_domain = {*shape, "environment_kwargs"}
        yield DeepEntry(run, get_portable_spec(game), variant, of_domain, about, trainers)


def _from_config(known: Catalog, agent: DeepAgent) -> dict[str, Any]:
    """A general value that is the default anyway must not undo the default of a user's agent."""
    general, own = known.deep_values(agent.name)
    usual = {key: field.default for key, field in DeepSettings.model_fields.items()}
    return {key: value for key, value in general.items() if value != usual.get(key)} | own


def _register(name: str, make: Callable[..., Any]) -> str:
    spec = EnvSpec(f"compared/{re.sub(r'[^a-zA-Z0-9]', '_', name)}-v0", make)
    gymnasium.registry[spec.id] = spec
    return spec.id


def _copy(env: Any) -> Any:
    """Unlike `deepcopy`, this also copies an environment that a wrapper's function refers to."""
    return cloudpickle.loads(cloudpickle.dumps(env))
