"""A run: one agent on one game with one seed, and how its settings are laid over the defaults."""

import logging
from collections.abc import Iterable, Mapping
from inspect import get_annotations
from typing import Annotated, Any, Self, get_origin

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, SerializeAsAny

from particleq.deep import code
from particleq.deep.agent import DeepAgent
from particleq.deep.games import ATARI, Family, family_of
from particleq.deep.hyperparameters import (
    PROTOCOLS,
    DeepSettings,
    EpsilonGreedy,
    OptionalEpsilon,
    QSettings,
)
from particleq.deep.registry import ALGORITHMS
from particleq.errors import UserError, check_name, find_name, spelled
from particleq.schema import Section, validate

AlgorithmName = Annotated[
    str, AfterValidator(lambda name: check_name(name, ALGORITHMS, "deep algorithm"))
]

ADDED_SETTINGS = {"num_envs": 1, "output_bias_init": "zeros", "double_targets": True}
"""What a run had that was stored before these settings existed."""

logger = logging.getLogger(__name__)


class _StoredSettings(DeepSettings):
    """The settings of a user's agent whose code is not at hand."""

    model_config = ConfigDict(extra="allow")


def setting_names(agents: Iterable[DeepAgent] = ()) -> list[str]:
    """Every setting of the built-in agents and of `agents`."""
    kinds = [agent.settings for agent in (*ALGORITHMS.values(), *agents)]
    return sorted({name for kind in kinds for name in kind.model_fields})


def find_agent(algorithm: str | DeepAgent) -> DeepAgent:
    if isinstance(algorithm, str):
        return ALGORITHMS[find_name(algorithm, ALGORITHMS, "deep algorithm")]
    if ALGORITHMS.get(algorithm.name.lower(), algorithm) != algorithm:
        raise UserError(f"The algorithm name {algorithm.name!r} is taken. Give yours another.")
    return algorithm


def usable(game: str, algorithm: str | DeepAgent, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings`, which may be meant for several agents, that this one uses here."""
    agent = find_agent(algorithm)
    named = spelled(settings, setting_names([agent]), "setting")
    used = agent.settings.model_fields.keys() - agent.settings.ignored - family_of(game).unused
    if switch := agent.settings.model_fields.get("epsilon_greedy"):
        value = {"epsilon_greedy": named.get("epsilon_greedy", switch.default)}
        if not validate(OptionalEpsilon, value).epsilon_greedy:
            used -= EpsilonGreedy.model_fields.keys() - QSettings.model_fields.keys()
    return {name: value for name, value in named.items() if name in used}


def is_sweep(agent: DeepAgent, name: str, value: Any) -> bool:
    """A list is a sweep. Of a setting that is a list itself, as `filters` is, a list of lists."""
    field = agent.settings.model_fields.get(name)
    if field and get_origin(field.annotation) in (list, tuple):
        return np.ndim(np.array(value, object)) > 1
    return isinstance(value, list | tuple | range | np.ndarray)


def _defaults(agent: DeepAgent, family: Family) -> Mapping[str, Any]:
    """What is laid over the class's defaults. Those that a user's class restates stay."""
    if family is ATARI:
        return agent.atari_defaults
    own = [kind for kind in agent.settings.__mro__ if kind.__module__ != DeepSettings.__module__]
    restated = {name for kind in own for name in get_annotations(kind)}
    return {name: value for name, value in family.defaults.items() if name not in restated}


class Run(Section):
    """Make one with `Run.of`."""

    game: str
    """An ALE game such as `breakout`, or a Gymnasium id such as `CartPole-v1`."""
    algorithm: str
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    settings: SerializeAsAny[DeepSettings]
    own_agent: Any = Field(default=None, exclude=True, repr=False)
    """The `DeepAgent`, unless it is built in. It is never stored."""
    given: frozenset[str] = Field(default=frozenset(), exclude=True, repr=False)
    """The settings that were asked for, rather than left to their defaults."""
    task_code: str | None = Field(default=None, exclude=True, repr=False)
    """Of a run that was read from its folder: the fingerprint that its task had, or "" for none."""

    @classmethod
    def of(
        cls,
        game: str,
        algorithm: str | DeepAgent,
        seed: int = 0,
        protocol: str = "text",
        **settings: Any,
    ) -> Self:
        """Lay `settings` over those of the protocol, the agent and the kind of game."""
        agent, family = find_agent(algorithm), family_of(game)
        given = spelled(settings, setting_names([agent]), "setting")
        if family is ATARI and given.get("environment_kwargs"):
            raise UserError(f"environment_kwargs are not for Atari games such as {game!r}.")
        if unused := sorted(given.keys() - usable(game, agent, given).keys()):
            logger.warning("%s on %s does not use %s.", agent.name, game, ", ".join(unused))
        given = PROTOCOLS[find_name(protocol, PROTOCOLS, "protocol")] | given
        values = usable(game, agent, {**_defaults(agent, family), **given})
        if "steps" in given and "epoch_steps" not in given and family is not ATARI:
            values["epoch_steps"] = _dividing(values, agent)
        if values.get("heads") == 1:  # one head has nothing to space or to mask
            values |= {"start": "random", "mask_probability": 1.0}
        return cls._of(game, agent.name, seed, agent, values, frozenset(given))

    @classmethod
    def stored(cls, saved: Mapping[str, Any], agent: DeepAgent | None = None) -> Self:
        """The run that `model_dump` stored. A user's own `agent` is needed only to run it."""
        name, values = saved["algorithm"], dict(saved["settings"])
        if agent and agent.name != name:
            raise UserError(f"This is a run of {name}, not of {agent.name}.")
        agent = agent or ALGORITHMS.get(name)
        if "flatten_images" not in values:  # format 1, which stored the settings of all agents
            values = usable(saved["game"], name, values | {"flatten_images": True})
        return cls._of(saved["game"], name, saved["seed"], agent, values, frozenset(values))

    @classmethod
    def _of(
        cls,
        game: str,
        name: str,
        seed: int,
        agent: DeepAgent | None,
        values: dict[str, Any],
        given: frozenset[str],
    ) -> Self:
        if agent:
            settings = validate(agent.settings, values)
        else:
            known = {k: v for k, v in values.items() if k in DeepSettings.model_fields}
            settings = _StoredSettings.model_construct(
                **values | vars(validate(DeepSettings, known))
            )
        own = None if name in ALGORITHMS else agent
        run = {"game": game, "algorithm": name, "seed": seed, "settings": settings}
        return validate(cls, run | {"own_agent": own, "given": given})

    @property
    def agent(self) -> DeepAgent:
        if agent := self.own_agent or ALGORITHMS.get(self.algorithm):
            return agent
        raise UserError(
            f"{self.algorithm} is not a built-in agent, and a stored run holds no code. "
            "Pass the agent (`agent=`), or name its file (--agent-file)."
        )

    @property
    def label(self) -> str:
        return f"{self.game} {self.algorithm} seed {self.seed}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self.model_dump() == other.model_dump()

    def changed(self, **settings: Any) -> Self:
        """This run with other `settings`, unchecked."""
        return self.model_copy(update={"settings": self.settings.model_copy(update=settings)})

    def differences(self, other: Run) -> list[str]:
        """What keeps `other` from being this run with another step budget."""
        edited = False
        if self.task_code and self.game == other.game:
            now = code.of_task(other.game) if other.task_code is None else other.task_code
            edited = now not in ("", self.task_code)
        mine, theirs = (
            run.model_dump(exclude={"settings"})
            | run.settings.model_dump(mode="json", exclude={"steps"})
            for run in (self, other)
        )
        mine = {key: ADDED_SETTINGS[key] for key in ADDED_SETTINGS.keys() & theirs.keys()} | mine
        return [
            f"{key} was {mine.get(key)!r}, now {theirs.get(key)!r}"
            for key in mine | theirs
            if mine.get(key) != theirs.get(key)
        ] + [f"the code of {self.game} has changed"] * edited


def _dividing(values: dict[str, Any], agent: DeepAgent) -> int:
    """The default `epoch_steps` if it divides the budget, and otherwise the whole budget."""
    steps = validate(DeepSettings, {"steps": values["steps"], "epoch_steps": 1}).steps
    usual = values.get("epoch_steps", agent.settings.model_fields["epoch_steps"].default)
    return steps if steps % usual else usual


def code_digest(run: Run) -> str:
    """A fingerprint of all the code that `run` executes."""
    return code.of_run(run.game, run.agent)
