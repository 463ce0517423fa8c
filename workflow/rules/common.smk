# The build, and what the rules of all experiments are written with.

import re

from particleq.pipeline.insides import checked, start
from particleq.pipeline.jobs import Job

# Snakemake's `config` holds only the user's changes, which are laid over config/*.yaml.
with checked():
    BUILD, WORKERS = start(workflow, config)
CONFIG, RESULTS, TABLES, FIGURES = BUILD.config, BUILD.results, BUILD.tables, BUILD.figures


def planned(plan):
    """An experiment's plan for this build."""
    with checked():
        return plan(BUILD)


def job(target, /, **arguments):
    """For `params`: call "module:function" with the rule's named inputs and outputs, and these."""
    return lambda wildcards, input, output: Job(
        target, arguments, BUILD.ledger, wildcards, input, output
    )


def work(params):
    """For `run`: do the job in a worker."""
    params[0].run(WORKERS)


def figure(stem, caption, category, **labels):
    """The outputs of one figure: the PNG, which the HTML report shows, and the PDF."""
    shown = report(
        f"{FIGURES}/{stem}.png",
        caption=f"../report/{caption}.rst",
        category=category,
        labels={"figure": stem.rpartition("/")[2], **labels},
    )
    return [shown, f"{FIGURES}/{stem}.pdf"]


def figure_files(stems):
    return [f"{FIGURES}/{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")]


def table(stem):
    """The outputs of one table."""
    return [f"{FIGURES}/tables/{stem}.{suffix}" for suffix in ("csv", "tex")]


def one_of(names):
    """The wildcard constraint that matches these names alone."""
    return "|".join(map(re.escape, names)) or "(?!)"
