"""Atomic writes, and Parquet tables that say how they were made."""

from __future__ import annotations  # else `inspect.signature` fails on names imported for typing

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from particleq.errors import UserError
from particleq.fields import StrPath, user_path

if TYPE_CHECKING:  # pandas and pyarrow load on first use, to keep the workflow's start-up short
    import pandas as pd
    import pyarrow as pa

FORMAT_VERSION = 1
_KEY = b"particleq"


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has written it whole."""
    path = user_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


@cache
def versions(*packages: str) -> dict[str, str]:
    return {package: metadata.version(package) for package in packages}


def write_table(path: StrPath, table: pd.DataFrame, kind: str, about: Mapping[str, Any]) -> None:
    """Store `table` with `about`, its `kind` and the format version in the file's metadata."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    header = {"format_version": FORMAT_VERSION, "kind": kind, **about}
    arrow = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    arrow = arrow.replace_schema_metadata({_KEY: json.dumps(header)})
    with atomic(path) as scratch:
        pq.write_table(arrow, scratch, write_page_checksum=True, store_schema=True)


@contextmanager
def _opened(path: StrPath, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(
            user_path(path), page_checksum_verification=True, pre_buffer=False
        ) as file:
            about = json.loads((file.metadata.metadata or {}).get(_KEY, "{}"))
            if about.get("kind") != kind:
                raise UserError(f"{path} is not a particleq file of the kind {kind!r}.")
            if about["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer particleq. Upgrade to read it.")
            yield file, about
    except (pa.ArrowException, OSError, json.JSONDecodeError, UnicodeError, KeyError) as error:
        raise UserError(f"{path} is damaged or not a particleq file: {error}") from None


def read_about(path: StrPath, kind: str) -> dict[str, Any]:
    """The metadata alone."""
    with _opened(path, kind) as (_, about):
        return about


def read_arrow(path: StrPath, kind: str) -> tuple[pa.Table, dict[str, Any]]:
    """For reading thousands of files, where a DataFrame for each would cost most of the time."""
    with _opened(path, kind) as (file, about):
        return file.read(use_threads=False).replace_schema_metadata(), about


def read_table(path: StrPath, kind: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    table, about = read_arrow(path, kind)
    return table.to_pandas(), about
