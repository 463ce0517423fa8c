"""The `particleq` command."""

import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill, indent
from typing import Annotated

import typer

from particleq import deep_cli
from particleq.console import Assignments, new_app, parse_settings, plain_errors
from particleq.errors import UserError
from particleq.fields import user_path
from particleq.overrides import lay_over, read_assignments
from particleq.sources import PROJECT
from particleq.yaml_reader import read_yaml

app = new_app("Replicate Particle Q-learning, and train the exploration methods around it.")
app.add_typer(deep_cli.app, name="deep")

ConfigFile = Annotated[
    Path | None, typer.Option("--configfile", help="A YAML file of changes to the configuration.")
]


def _after(option: str, words: list[str]) -> list[str]:
    """The values of one of Snakemake's options that take several."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(option, dest="values", nargs="*", action="extend", default=[])
    return list(parser.parse_known_args(words)[0].values)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def reproduce(
    context: typer.Context,
    cores: Annotated[
        str | None, typer.Option(help="How many cores to use here, or `all`. By default 1.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Use the SLURM profile.")] = False,
) -> None:
    """Run the workflow into the current folder. Targets and other options go to Snakemake."""
    with plain_errors():
        for file in _after("--configfile", context.args):
            read_yaml(file)  # Snakemake would hang on a file that this refuses
    command = [sys.executable, "-m", "snakemake", *context.args]
    if not slurm:
        command.append(f"--cores={cores or 1}")
    elif cores:  # --cores would also cap the threads of every job in the queue
        command.append(f"--local-cores={os.cpu_count() if cores == 'all' else cores}")
    command += ["--snakefile", str(PROJECT / "workflow" / "Snakefile")]
    command += ["--workflow-profile", str(PROJECT / "profiles" / "default")]
    command += ["--profile", str(PROJECT / "profiles" / "slurm")] * slurm
    os.execv(sys.executable, command)


@app.command()
def check(
    more: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", hidden=True)] = None,
    config: Annotated[
        list[str] | None,
        typer.Option("--config", "-C", metavar="KEY=VALUE ...", help="As for Snakemake."),
    ] = None,
    configfile: ConfigFile = None,
) -> None:
    """Prove that this machine can run the Atari experiment, and project what it takes."""
    from particleq.experiments.atari.plan import plan
    from particleq.pipeline.build import Build

    with plain_errors():
        changes = read_yaml(configfile) if configfile else {}
        lay_over(changes, read_assignments([*(config or ()), *(more or ())], "--config"))
        build = Build(changes)
        given, runs = build.config, plan(build)
        request = build.deep.scale.on(given.device)
        typer.echo(f"Checking the scale {given.scale}. This takes up to a minute or so.", err=True)

        from particleq.pipeline.check import check

        folders = {Path(curve).parent: run for curve, run in runs.items()}
        typer.echo(check(folders, request, given.results_dir).text, nl=False)


@app.command()
def draw(
    folders: Annotated[list[Path], typer.Argument(help="Searched for deep runs.")],
    into: Annotated[Path, typer.Option(help="The folder to write in.")],
) -> None:
    """Write the figures, the report and the scores of deep runs, finished or not."""
    from particleq.experiments.atari.so_far import draw_runs

    with plain_errors():
        if any(part.is_file() for part in (user_path(into), *user_path(into).parents)):
            raise UserError(f"The folder {into} cannot be made: a file is in its way.")
        for file in draw_runs(list(map(user_path, folders)), user_path(into)):
            typer.echo(f"Wrote {file}")


@app.command(name="store")
def store_runs(
    run_directories: Annotated[list[Path], typer.Argument(help="Searched for Atari runs.")],
    into: Annotated[
        Path | None, typer.Option(help="The store. By default the one in the package.")
    ] = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Replace a stored run that has other scores and is not longer."
        ),
    ] = False,
) -> None:
    """Add full-size Atari runs, finished or not, to those that the default build draws."""
    from particleq.deep.results import find_runs
    from particleq.experiments.atari.plan import STORE_DIRECTORY
    from particleq.experiments.atari.store import store_run

    with plain_errors():
        sources = [source for directory in run_directories for source in find_runs(directory)]
    error_count = 0
    for source in sources:
        try:
            stored = store_run(source, into or STORE_DIRECTORY, replace=replace)
        except UserError as error:
            error_count += 1
            typer.echo(f"Error: {error}", err=True)
        else:
            typer.echo(f"{stored.outcome.capitalize()}: {stored.directory} ({stored.length})")
    if error_count:
        raise typer.Exit(1)


@app.command()
def train(
    domain: Annotated[str, typer.Argument(help="A domain's name, or a Gymnasium id.")],
    algorithm: str,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    protocol: str = "text",
    assignments: Assignments = None,
    config: ConfigFile = None,
    output: Annotated[Path | None, typer.Option(help="Store the run in this Parquet file.")] = None,
) -> None:
    """Train one tabular agent and print its scores."""
    from tqdm import tqdm

    from particleq.api import experiment
    from particleq.pipeline.training import store_run

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # compiled code never looks for Python's Ctrl-C
    output = output and user_path(output)
    with plain_errors():
        if output and output.exists():
            raise UserError(f"{output} exists. Name a new file.")
        if output and not output.parent.is_dir():
            raise UserError(f"There is no folder {output.parent} for the output.")
        cell = experiment(domain, algorithm, protocol, config=config, **parse_settings(assignments))
        steps = cell.settings.epochs * cell.settings.steps_per_epoch
        with tqdm(total=steps, unit="step", unit_scale=True) as bar:
            scores = store_run(cell, seed, output, bar.update)
    by_epoch = scores.pivot_table("score", "epoch", "phase")[["online", "offline"]]
    shown = by_epoch.iloc[::-1].iloc[:: -(-len(by_epoch) // 10)].iloc[::-1]
    typer.echo(shown.to_markdown(floatfmt=".6g"))


@app.command(name="list")
def list_names(config: ConfigFile = None) -> None:
    """Show the domains, algorithms and protocols."""
    from particleq.api import catalog

    with plain_errors():
        known = catalog(config)
    groups: dict[str, Iterable[str]] = {
        "Domains": known.domains,
        "Tabular algorithms": known.agents,
        "Deep algorithms (`particleq deep train`)": known.deep_agents,
        "Protocols": known.protocols,
    }
    for heading, names in groups.items():
        typer.echo(f"{heading}:\n" + indent(fill("  ".join(names), 98), "  "))
