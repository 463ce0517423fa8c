"""What the commands share: plain errors, and settings given as NAME=VALUE."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from particleq.errors import UserError
from particleq.overrides import read_assignments

Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting.")
]


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    return read_assignments(assignments or (), "--set")
