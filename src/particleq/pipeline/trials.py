"""Keeps a trial from overwriting another build.

A build whose command line changes the configuration is a trial. A folder of results or figures
belongs to the build that first filled it, and any other trial works in `trials/NAME` inside it.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from particleq.config import Config, load_config
from particleq.fingerprint import fingerprint
from particleq.pipeline.jobs import Ledger
from particleq.pipeline.selection import Selection
from particleq.schema import Section
from particleq.storage import write_text

MARK = "build.json"
SETTINGS = ("settings", "protocol_settings", "domain_settings", "algorithm_settings")
_LISTS = ("seeds", "domains", "algorithms", "protocols")
_HARMLESS = {
    **dict.fromkeys(("results_dir", "figures_dir", "scale", "device"), True),
    "atari": {
        "scales": {
            "__all__": {"device", "threads", "gpus", "mem_mb", "runtime", "checkpoint_minutes"}
        }
    },
}
"""Changes that give the same files, or that choose a folder anyway."""


class Variation(Section):
    """How a build differs from that of the files in config/. With no `command`, it is no trial."""

    command: list[str] = []  # noqa: RUF012
    """Its config files and `--config` values."""
    changes: dict[str, Any] = {}  # noqa: RUF012
    """All that it changes, but for `lists`."""
    lists: dict[str, list[Any]] = {}  # noqa: RUF012
    """The seeds, domains, algorithms and protocols that it builds."""
    ledger: str = ""
    """Where its outputs are listed."""

    @property
    def name(self) -> str:
        words = [Path(part.partition("=")[0]).stem for part in self.command]
        shown = re.sub(r"[^a-z0-9_]+", "-", "-".join(words).lower())[:40].strip("-")
        return f"{shown}-{fingerprint(self.command)[:6]}"

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.changes.items() if key in SETTINGS}

    def covers(self, lists: Mapping[str, Iterable[Any]]) -> bool:
        return all(set(theirs) <= set(self.lists[key]) for key, theirs in lists.items())

    def succeeds(self, other: Variation) -> bool:
        """Whether this is the `other` trial again, with its files edited or with more runs."""
        grown = self.changes == other.changes and self.covers(other.lists)
        return bool(other.command) and (grown or self.command == other.command)


def variation(
    config: Config, selected: Selection, typed: Mapping[str, Any], command: Sequence[str]
) -> tuple[Variation, list[str]]:
    """The build's variation, and the keys by which it falls short of the shipped experiments."""
    ours, shipped = (each.model_dump(exclude=_HARMLESS) for each in (config, load_config()))  # type: ignore[arg-type]
    typed = json.loads(json.dumps(typed, default=str))
    differing = [key for key in typed if ours.get(key) != shipped.get(key) or key == "algorithms"]
    lists: list[list[Any]] = [
        config.seeds,
        selected.domains,
        selected.all_algorithms,
        selected.protocols,
    ]
    found = Variation(
        command=[part for part in command if _matters(part)] if differing else [],
        changes={key: typed[key] for key in differing if key not in _LISTS},
        lists=dict(zip(_LISTS, lists, strict=True)),
    )
    lacking = [key for key in _LISTS if key in differing and not found.covers({key: shipped[key]})]
    return found, [*found.settings, *lacking]


def _matters(part: str) -> bool:
    return _HARMLESS.get(part.partition("=")[0].lower()) is not True


class Folder:
    """`results_dir` or `figures_dir`. Its `stages` give away a build that left no mark."""

    def __init__(self, top: str, stages: Sequence[str], build: Variation) -> None:
        self.top, self.stages, self.build = top, stages, build
        self.owner = self._owner()
        self.is_own = not build.command or not self.owner or build.succeeds(self.owner)
        self.path = top if self.is_own else f"{top}/trials/{build.name}"
        """Where this build writes."""

    def _owner(self) -> Variation | None:
        try:
            return Variation.model_validate_json(Path(self.top, MARK).read_bytes())
        except OSError, ValueError:
            filled = any(Path(self.top, stage).exists() for stage in self.stages)
            return Variation() if filled else None

    @property
    def displaced(self) -> Variation | None:
        """The trial that must make way, since it came before the build of config/."""
        return self.owner if self.owner and self.owner.command and not self.build.command else None

    def make_way(self, more: Iterable[Path] = ()) -> None:
        """Move the displaced trial's outputs, and `more` files, to where it works from now on."""
        if trial := self.displaced:
            top, apart = Path(self.top).absolute(), Path(self.top, "trials").absolute()
            for file in map(Path.absolute, {*map(Path, Ledger(trial.ledger).outputs()), *more}):
                if file.is_file() and file.is_relative_to(top) and not file.is_relative_to(apart):
                    os.renames(file, apart / trial.name / file.relative_to(top))
            self.mark()

    def mark(self) -> None:
        shown = self.build if self.build.command else Variation()
        write_text(Path(self.path, MARK), shown.model_dump_json(indent=2) + "\n")
