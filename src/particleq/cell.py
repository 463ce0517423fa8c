"""One cell of the experiments: all that determines a run but its seed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from particleq.domains.mdp import FiniteMDP
from particleq.errors import UserError
from particleq.fingerprint import fingerprint
from particleq.fingerprint.reads import Contents, noting_reads
from particleq.tabular.agent import Agent, Settings
from particleq.tabular.session import Session, code_digest
from particleq.variants import cell_path, label

_READ: defaultdict[str, Contents] = defaultdict(dict)
"""For each algorithm, kept from run to run since an agent may read a file only once."""


@dataclass(frozen=True, eq=False)
class Cell:
    protocol: str
    domain: str
    title: str
    mdp: FiniteMDP
    agent: Agent
    settings: Settings
    options: dict[str, Any]
    """The settings that shaped `mdp`."""
    variant: dict[str, Any]
    """The swept settings that tell this cell from its siblings."""

    @property
    def algorithm(self) -> str:
        return self.agent.name

    @cached_property
    def path(self) -> str:
        return cell_path(self.protocol, self.domain, self.algorithm, self.variant)

    @cached_property
    def about(self) -> dict[str, Any]:
        """What a result file records of its cell."""
        causes = {
            "settings": dict(
                sorted((self.settings.model_dump(mode="json") | self.options).items())
            ),
            "model": self.mdp.digest,
            "code": code_digest(self.agent),
        }
        names = {"protocol": self.protocol, "domain": self.domain, "algorithm": self.algorithm}
        return names | {"variant": self.variant, **causes, "fingerprint": fingerprint(causes)}

    def start(self, seed: int, wrapped: Agent | None = None) -> Session:
        """`wrapped` plays in the agent's place: the same one, with something that watches it."""
        return Session(self.mdp, wrapped or self.agent, self.settings, seed, self.domain)

    def __fingerprint__(self) -> list[Any]:
        return [self.about, self.title]

    def describe(self, seed: int) -> str:
        return (
            f"{label(self.algorithm, self.variant)} in {self.domain} ({self.protocol}), seed {seed}"
        )

    @property
    def files_read(self) -> Contents:
        """The data files that the agent has opened while `playing`."""
        return _READ[self.algorithm]

    @contextmanager
    def playing(self, seed: int, wrapped: Agent | None = None) -> Iterator[Session]:
        """`start` for a run that will be stored. Whatever goes wrong in it is told of the run."""
        if code_digest(self.agent) != self.about["code"]:
            raise UserError(
                f"{self.algorithm} was edited while the build ran. Run the same command again."
            )
        with noting_reads(self.files_read):
            yield self.start(seed, wrapped)
