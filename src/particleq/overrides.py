"""Changes to the configuration that are typed on a command line."""

import copy
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from particleq.errors import UserError
from particleq.yaml_reader import FOLDER_KEYS, TEXT_KEYS, parse_yaml, read_yaml


def lay_over(base: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """Change `base` block by block, in whatever letter case the keys are typed."""
    for typed, value in changes.items():
        key = next((key for key in base if str(key).lower() == str(typed).lower()), typed)
        if isinstance(value, Mapping) and isinstance(base.get(key), dict):
            lay_over(base[key], value)
        elif value is not None or not isinstance(base.get(key), dict):  # a block left empty
            base[key] = copy.deepcopy(value)


def read_assignments(assignments: Iterable[str], option: str) -> dict[str, Any]:
    """The values of each NAME=VALUE that followed `option`, laid over each other."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise UserError(f"{option} takes NAME=VALUE, not {assignment!r}.")
        # A path may hold `#` or `: `, which mean something else to YAML.
        is_text = key.lower() in TEXT_KEYS and not text.startswith("[") and text != "null"
        if is_text or key.lower() in FOLDER_KEYS:
            value = text.strip("'\"") or None
        else:
            value = parse_yaml(text, f"{option} {key}", key)
        lay_over(changes, {key: value})
    return changes


def workflow_changes(config: Mapping[str, Any], given: Any) -> dict[str, Any]:
    """Snakemake's `config`, with what came from `--configfile` and `--config` read anew.

    Snakemake drops repeated keys, takes `010` for 8 and `2024_01_05` for a number, and leaves
    nested values as text. `given` is its `workflow.config_settings`, which has the originals.
    """
    for spellings in (("--config", "-C"), ("--configfile", "--configfiles")):
        if sum(word.partition("=")[0] in spellings for word in sys.argv) > 1:
            raise UserError(
                f"Snakemake keeps only the last {spellings[0]}. Put all values after one."
            )
    typed: dict[str, Any] = {}
    for file in map(Path, given.configfiles):
        if not file.is_file():
            raise UserError(f"--configfile {file} must be a file that can be read again.")
        lay_over(typed, read_yaml(file))
    lay_over(typed, read_assignments(given.config_args or (), "--config"))
    anew = {key.lower(): value for key, value in typed.items()}
    changes: dict[str, Any] = {}
    for key, value in config.items():
        # A workflow that uses this one as a module may hand over values of its own.
        untouched = key in given.overwrite_config and given.overwrite_config[key] == value
        lay_over(changes, {key: anew.get(str(key).lower(), value) if untouched else value})
    return changes
