"""Reads YAML 1.2 so that a value is what its author typed, or an error says why it is unclear."""

import copy
import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from particleq.errors import UserError
from particleq.fields import StrPath, user_path

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
"""With every alias written out."""

FOLDER_KEYS = {"results_dir", "figures_dir"}
TEXT_KEYS = FOLDER_KEYS | {
    *("agent_files", "maze", "gymnasium", "scale", "protocol", "differences_from", "baseline"),
    *("domains", "algorithms", "protocols", "games"),
}
"""Keys of names and paths, which stay as typed even if they look like numbers."""

_ARGUMENT_KEYS = {"arguments", "environment_kwargs"}
"""Keys of an environment's arguments. No schema reads these, and the text "no" counts as true."""

_TAG = "tag:yaml.org,2002:"
_WORDS = {"yes": "bool", "no": "bool", "on": "bool", "off": "bool", "none": "null"}


def read_yaml(path: StrPath) -> dict[str, Any]:
    """The keys and values in a file."""
    try:
        with user_path(path).open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(source) > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES:,} bytes.")
    content = parse_yaml(source, str(path))
    if not isinstance(content, dict | None):
        raise UserError(f"{path} must hold keys and values.")
    return content or {}


def parse_yaml(source: str | bytes, where: str, key: str = "") -> Any:
    """The value that `source` spells, as the value of `key`. Errors begin with `where`."""
    return copy.deepcopy(_parse(source, where, key.lower()))


@lru_cache(maxsize=32)
def _parse(source: str | bytes, where: str, key: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    try:
        if (root := yaml.compose(source)) is None:
            return None
        if _size(root, {}) > MAX_VALUES:
            raise UserError(f"it has more than {MAX_VALUES:,} values, its aliases written out")
        _prepare(root, key, key in _ARGUMENT_KEYS)
        return yaml.constructor.construct_document(root)
    except UserError as error:
        raise UserError(f"{where}: {error}.") from None
    except RecursionError:
        raise UserError(f"{where}: it nests too deeply, or an alias contains itself.") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{where} is not valid YAML: {error}") from None


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [child for pair in node.value for child in pair]
    return [] if isinstance(node, ScalarNode) else node.value


def _size(node: Node, known: dict[int, int]) -> int:
    if id(node) not in known:
        known[id(node)] = 1 + sum(_size(child, known) for child in _children(node))
    return known[id(node)]


def _prepare(node: Node, key: str, in_arguments: bool) -> None:
    """Check the value of `key`, and settle the type of each unquoted scalar in it."""
    _refuse_thousands(_children(node))
    if isinstance(node, MappingNode):
        lines: dict[str, int] = {}
        for name, value in node.value:
            line = name.start_mark.line + 1
            if not isinstance(name, ScalarNode):
                raise UserError(f"a key in line {line} is not a name")
            spelling = name.value if in_arguments else name.value.strip().lower()
            if spelling in lines:
                raise UserError(
                    f"the key {name.value!r} is given twice, in lines {lines[spelling]} and "
                    f"{line}. Join the two"
                )
            lines[spelling] = line
            if spelling != "<<" and not in_arguments:
                name.tag = _TAG + "str"
            _prepare(value, spelling, in_arguments or spelling in _ARGUMENT_KEYS)
    elif not isinstance(node, ScalarNode):
        for item in node.value:
            _prepare(item, key, in_arguments)
    elif not node.style:
        node.tag = _TAG + _kind(node, key, in_arguments)


def _kind(node: Node, key: str, in_arguments: bool) -> str:
    kind = str(node.tag).removeprefix(_TAG)
    if in_arguments:
        if whole := re.fullmatch(r"([-+]?\d+)[eE]\+?(\d\d?)", node.value):  # a count, as in 1e3
            node.value, kind = whole[1] + "0" * int(whole[2]), "int"
        kind = _WORDS.get(node.value.lower(), kind)
    elif key in TEXT_KEYS and kind != "null":
        kind = "str"
    return "str" if kind in ("timestamp", "value") else kind


def _refuse_thousands(siblings: list[Node]) -> None:
    """Between brackets, YAML takes `1,000` for the two values 1 and 0."""
    for left, right in pairwise(siblings):
        if not isinstance(left, ScalarNode) or not isinstance(right, ScalarNode):
            continue
        typed = f"{left.value},{right.value}"
        if re.fullmatch(r"-?\d+,0\d\d", typed) and right.start_mark.index == (
            left.end_mark.index + 1
        ):
            raise UserError(
                f"{typed} in line {left.start_mark.line + 1} would be read as two values. "
                f"Write {typed.replace(',', '')}, or put a space after the comma"
            )
