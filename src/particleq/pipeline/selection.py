"""Reads the config's top-level lists: which cells the workflow builds."""

from collections.abc import Collection

from particleq.catalog import Catalog
from particleq.deep.registry import ALGORITHMS as DEEP_ALGORITHMS
from particleq.errors import find_name
from particleq.tabular.registry import AGENTS


def _resolve(names: list[str], choices: Collection[str], kind: str) -> list[str]:
    return list(dict.fromkeys(find_name(name, choices, kind) for name in names))


class Selection:
    """A user's own domains and agents join the shipped lists, but not a list that was typed."""

    def __init__(self, catalog: Catalog, typed_keys: Collection[str]) -> None:
        config, self.typed = catalog.config, {key.lower() for key in typed_keys}
        self.protocols = _resolve(config.protocols, catalog.protocols, "protocol")
        domains = config.domains + ([] if "domains" in self.typed else [*config.custom_domains])
        self.domains = _resolve(domains, catalog.domains, "domain")
        self.own_algorithms = [name for name in catalog.agents if name not in AGENTS]
        listed = config.algorithms + ([] if "algorithms" in self.typed else self.own_algorithms)
        self.catalog = catalog
        self.all_algorithms = algorithms = _resolve(
            listed, [*catalog.agents, *catalog.deep_agents], "algorithm"
        )
        self.algorithms = [name for name in algorithms if name in catalog.agents]
        self.deep_algorithms = [name for name in algorithms if name not in catalog.agents]

    def algorithms_or(self, usual: list[str]) -> list[str]:
        """For a target with its own list of tabular algorithms, which a typed list replaces."""
        if "algorithms" in self.typed:
            return self.algorithms
        return list(dict.fromkeys(self.catalog.agent(n).name for n in usual + self.own_algorithms))

    def deep_algorithms_or(self, usual: list[str]) -> list[str]:
        """The deep names among `algorithms`, or else `usual`; and the user's own deep agents."""
        own = [name for name in self.catalog.deep_agents if name not in DEEP_ALGORITHMS]
        joining = [] if "algorithms" in self.typed else own
        return list(dict.fromkeys((self.deep_algorithms or usual) + joining))
