"""A job is a function and its arguments. Their fingerprint says whether its files are stale."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from particleq.fingerprint import Source, fingerprint
from particleq.fingerprint.reads import content, unchanged
from particleq.pipeline.workers import Workers
from particleq.storage import write_text


class Ledger:
    """Says of each output which job made it. An output that it does not know is stale."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def _file(self, outputs: Sequence[str]) -> Path:
        return self.folder / f"{fingerprint(list(outputs))}.json"

    def note(self, outputs: Sequence[str], job: str, read: Mapping[str, str | None]) -> None:
        entry = {"job": job, "made": {path: content(path) for path in outputs}, "read": read}
        write_text(self._file(outputs), json.dumps(entry))

    def confirms(self, outputs: Sequence[str], job: Callable[[], str]) -> bool:
        try:
            entry = json.loads(self._file(outputs).read_bytes())
        except OSError, ValueError:
            return False
        return unchanged(entry["made"] | entry["read"]) and entry["job"] == job()

    def outputs(self) -> dict[str, str | None]:
        """Each file that was made, and the hash that it had."""
        found: dict[str, str | None] = {}
        for file in self.folder.glob("*.json"):
            with suppress(ValueError):
                found |= json.loads(file.read_bytes())["made"]
        return found


class Job:
    """Calls `"module:function"` with a rule's named inputs and outputs, and with `arguments`.

    An argument that is a function is first called with the wildcards.
    """

    def __init__(
        self,
        target: str,
        arguments: Mapping[str, Any],
        ledger: Ledger,
        wildcards: Any,
        inputs: Any,
        outputs: Any,
    ) -> None:
        self.target, self.ledger = target, ledger
        self._given, self._wildcards = arguments, wildcards
        self._inputs, self._outputs = inputs, outputs

    @cached_property
    def arguments(self) -> dict[str, Any]:
        files = {
            name: str(paths) if isinstance(paths, str) else _plain(paths)
            for name, paths in (*self._inputs.items(), *self._outputs.items())
        }
        given = self._given.items()
        return files | {name: v(self._wildcards) if callable(v) else v for name, v in given}

    def fingerprint(self) -> str:
        inputs = [content(path) for path in self._inputs]
        return fingerprint(Source(self.target), self.arguments, inputs)

    def is_stale(self) -> bool:
        self.arguments  # noqa: B018, so that a mistake in them shows before any job runs
        return not self.ledger.confirms(_plain(self._outputs), self.fingerprint)

    def run(self, workers: Workers) -> None:
        planned = self.fingerprint()
        read = workers(self.target, **self.arguments)
        self.ledger.note(_plain(self._outputs), planned, read)


def _plain(paths: Sequence[str]) -> list[str]:
    return [str(path) for path in paths]
