"""Turns names and the config's blocks of settings into cells."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from inspect import get_annotations
from typing import Any

from pydantic import Field

from particleq.cell import Cell
from particleq.config import TABULAR_ONLY, Config
from particleq.deep.agent import DeepAgent
from particleq.deep.registry import ALGORITHMS as DEEP_ALGORITHMS
from particleq.deep.settings import setting_names
from particleq.domains import custom
from particleq.domains.domain import Domain, model
from particleq.domains.registry import DOMAINS, FAMILY_MEMBERS
from particleq.errors import UserError, find_name, spelled
from particleq.schema import Section, validate
from particleq.tabular.agent import Agent
from particleq.tabular.registry import AGENTS, agents_in_file
from particleq.variants import points


class _Prior(Section):
    """What must be known before the prior range can be."""

    gamma: float = Field(ge=0, lt=1)
    prior_scale: float = Field(gt=0)
    """Multiplies `q_min` and `q_max`, so that one sweep serves domains of any size of reward."""


def _new_name(name: str, taken: Iterable[str], kind: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise UserError(f"The {kind} name {name!r} may hold only letters, digits, _ and -.")
    if name.lower() in map(str.lower, taken):
        raise UserError(f"The {kind} name {name!r} is taken.")
    return name


def _pick(kind: type[Section], values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in kind.model_fields}


class Catalog:
    """The protocols, domains and agents that a config offers."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.protocols = [_new_name(name, (), "protocol") for name in config.protocol_settings]
        self.domains = DOMAINS | FAMILY_MEMBERS
        for name, given in config.custom_domains.items():
            self.domains[_new_name(name, self.domains, "domain")] = (
                custom.maze_domain(name, given.maze, given.slip, given.goal_rewards)
                if given.maze
                else custom.gymnasium_domain(name, str(given.gymnasium), given.arguments)
            )
        self.agents, self.deep_agents = dict(AGENTS), dict(DEEP_ALGORITHMS)
        for file in dict.fromkeys(config.agent_files):
            for name, agent in agents_in_file(file, {**AGENTS, **DEEP_ALGORITHMS}).items():
                _new_name(name, [*self.agents, *self.deep_agents], "algorithm")
                kind: Any = self.deep_agents if isinstance(agent, DeepAgent) else self.agents
                kind[name] = agent

    def domain(self, name: str) -> Domain:
        return self.domains[find_name(name, self.domains, "domain")]

    def agent(self, name: str) -> Agent:
        if name in self.deep_agents:
            raise UserError(f"{name} is a deep agent. Train it with `particleq deep train`.")
        return self.agents[find_name(name, self.agents, "algorithm")]

    @cached_property
    def setting_names(self) -> set[str]:
        kinds = {agent.settings for agent in self.agents.values()}
        options = {domain.options for domain in self.domains.values()}
        models: list[type[Section]] = [*kinds, *options, _Prior]
        return {name for kind in models for name in kind.model_fields}

    @cached_property
    def deep_setting_names(self) -> set[str]:
        return set(setting_names(self.deep_agents.values()))

    def named(
        self, block: Mapping[str, Any], where: str, more: Iterable[str] = ()
    ) -> dict[str, Any]:
        """`block` with its keys checked and in their proper spelling."""
        names = sorted({*self.setting_names, *more})
        try:
            return spelled(block, names, "setting")
        except UserError as error:
            raise UserError(f"{where}: {error}") from None

    def _by_name(
        self, blocks: Any, names: Iterable[str], kind: str, where: str, more: Iterable[str] = ()
    ) -> dict[str, dict[str, Any]]:
        if not isinstance(blocks, Mapping) or not all(
            isinstance(b, Mapping) for b in blocks.values()
        ):
            raise UserError(f"{where} must give a block of settings for each {kind}.")
        blocks = spelled(blocks, list(names), f"{kind} in {where}:")
        return {name: self.named(block, f"{where}.{name}", more) for name, block in blocks.items()}

    @cached_property
    def _blocks(self) -> dict[str, Any]:
        config, protocols, deep = self.config, {}, self.deep_setting_names
        names = [*self.agents, *self.deep_agents]
        own = self._by_name(
            config.algorithm_settings, names, "algorithm", "algorithm_settings", deep
        )
        for name, block in own.items():
            agent = self.agents.get(name) or self.deep_agents[name]
            prior = _Prior.model_fields if name in self.agents else ()
            for key in block.keys() - {*agent.settings.model_fields, *prior}:
                raise UserError(f"algorithm_settings.{name}: this agent has no setting {key}.")
        for name, block in config.protocol_settings.items():
            where = f"protocol_settings.{name}"
            common = self.named(block, where, ["domains", *deep])
            domains = self._by_name(common.pop("domains", {}), self.domains, "domain", where)
            protocols[name] = common, domains
        return {
            "all": self.named(config.settings, "settings", deep),
            "protocol": protocols,
            "domain": self._by_name(
                config.domain_settings, self.domains, "domain", "domain_settings"
            ),
            "algorithm": own,
        }

    def values(self, protocol: str, domain: str, algorithm: str = "") -> dict[str, Any]:
        """The config's blocks for one cell, laid over each other."""
        blocks = self._blocks
        common, by_domain = blocks["protocol"][find_name(protocol, self.protocols, "protocol")]
        return {
            **blocks["all"],
            **common,
            **by_domain.get(domain, {}),
            **blocks["domain"].get(domain, {}),
            **blocks["algorithm"].get(algorithm, {}),
        }

    def deep_values(self, algorithm: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the config says of all deep agents, and of this one."""
        general = self.values(self.config.protocols[0], "")
        names = self.deep_setting_names - TABULAR_ONLY
        kinds = (
            self.deep_agents[algorithm].settings.__mro__ if algorithm in self.deep_agents else ()
        )
        for kind in (kind for kind in kinds if not kind.__module__.startswith("particleq.")):
            typed = self.config.typed_settings(self.config.protocols[0], "")
            names -= get_annotations(kind).keys() - typed  # as for a tabular agent's own defaults
        own = self._blocks["algorithm"].get(algorithm, {})
        return {key: value for key, value in general.items() if key in names}, own

    def _used(
        self, protocol: str, domain: Domain, agent: Agent, changes: Mapping[str, Any], where: str
    ) -> dict[str, Any]:
        values = self.values(protocol, domain.name, agent.name)
        fields = agent.settings.model_fields
        for name in fields.keys() & domain.options.model_fields.keys():
            raise UserError(f"{where}: both have a setting called {name}. Rename the agent's.")
        # An agent's own default is not replaced by a shipped value that has the same name.
        if defaults := {name for name, field in fields.items() if not field.is_required()}:
            given = self._blocks["algorithm"].get(agent.name, {}).keys()
            given |= self.config.typed_settings(protocol, domain.name)
            for name in (defaults & values.keys()) - given:
                values[name] = fields[name].get_default(call_default_factory=True)
        values |= self.named(changes, where, fields)
        return _pick(agent.settings, values) | _pick(domain.options, values) | _pick(_Prior, values)

    def points(
        self, protocol: str, domain: str, algorithm: str, /, **changes: Any
    ) -> list[dict[str, Any]]:
        """The points of the sweep that `cells` would make."""
        where = f"{algorithm} in {domain} ({protocol})"
        used = self._used(protocol, self.domain(domain), self.agent(algorithm), changes, where)
        return points(used, where)

    def cells(
        self, protocol: str, domain: str | Domain, algorithm: str | Agent, /, **changes: Any
    ) -> list[Cell]:
        """One cell, or one for each combination if settings that it uses are lists."""
        protocol = find_name(protocol, self.protocols, "protocol")
        domain = self.domain(domain) if isinstance(domain, str) else domain
        agent = self.agent(algorithm) if isinstance(algorithm, str) else algorithm
        where = f"{agent.name} in {domain.name} ({protocol})"
        used = self._used(protocol, domain, agent, changes, where)
        found = (_cell(protocol, domain, agent, used | p, p, where) for p in points(used, where))
        return list({cell.path: cell for cell in found}.values())

    def cell(
        self, protocol: str, domain: str | Domain, algorithm: str | Agent, /, **changes: Any
    ) -> Cell:
        first, *others = self.cells(protocol, domain, algorithm, **changes)
        if others:
            raise UserError(
                f"One run needs one value of {' and '.join(first.variant)}, not a list."
            )
        return first


def _cell(
    protocol: str,
    domain: Domain,
    agent: Agent,
    values: dict[str, Any],
    swept: Iterable[str],
    where: str,
) -> Cell:
    options = validate(domain.options, _pick(domain.options, values), where)
    mdp = model(domain, options)
    prior = validate(_Prior, _pick(_Prior, values), where)
    values = custom.derived_settings(mdp, prior.gamma, domain.time_limit) | values
    settings = validate(agent.settings, _pick(agent.settings, values), where)
    typed = settings.model_dump() | options.model_dump() | prior.model_dump()
    scaled = {key: typed[key] * prior.prior_scale for key in ("q_min", "q_max")}
    settings = settings.model_copy(update=scaled)
    settings.check_size(mdp.n_states, mdp.n_actions)
    variant = {key: typed[key] for key in swept}
    return Cell(
        protocol, domain.name, domain.title, mdp, agent, settings, options.model_dump(), variant
    )
