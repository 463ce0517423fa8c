"""The jobs that make the tables, the report, and the figures of those tables."""

from collections.abc import Sequence

import pandas as pd

from particleq.analysis import aggregate
from particleq.analysis.export import export
from particleq.analysis.intervals import mean_interval
from particleq.analysis.references import CELL
from particleq.analysis.regret import entry_names
from particleq.analysis.results import read_gathered
from particleq.cell import Cell
from particleq.experiments.thesis import pages
from particleq.experiments.thesis.agreement import agreement, score_spans
from particleq.experiments.thesis.claims import claim_samples
from particleq.experiments.thesis.equivalence import MARGIN
from particleq.experiments.thesis.numbering import AUTHORS_RUNS
from particleq.experiments.thesis.report import Findings, replication_report
from particleq.experiments.thesis.trace_measures import measure_traces
from particleq.experiments.thesis.wording import title, verdict_table
from particleq.plots import comparison
from particleq.plots.agreement import differences_figure
from particleq.plots.pages import export_with_page
from particleq.plots.style import save
from particleq.storage import write_text

Paths = Sequence[str]

_TEN_SEEDS = (
    "This page is from the default build. The verdicts that count are those on 100 seeds, in "
    "[replication/report.md](replication/report.md), which also compares the curves' shapes. "
    "The target `replication` makes it."
)


def store_findings(found: Findings, figure: Paths, curves: Paths, claims: Paths) -> None:
    """The figure and the two tables that a report shows."""
    export_with_page(found.curves, pages.agreement_page(found.curves), curves)
    verdicts = found.claims.drop(columns="figure")
    export_with_page(verdicts, pages.claims_page(verdicts), claims)
    shown = found.published
    heading = (
        f"{len(shown)} learning curves against the authors'{' (reduced run)' * bool(found.reduced)}"
        f"\n{found.seeds} seeds of ours, {AUTHORS_RUNS} of theirs, 95% intervals"
    )
    domains = {domain: title(domain) for domain in shown["domain"]}
    save(differences_figure(shown, MARGIN, domains, heading), figure)


def write_report(
    measured: str,
    traces: Paths,
    cells: Sequence[Cell],
    reduced: Sequence[str],
    drawn: Sequence[str],
    report: str,
    figure: Paths,
    agreement_table: Paths,
    claims_table: Paths,
) -> None:
    measures = read_gathered([measured])
    trace_values = measure_traces(read_gathered(traces)) if traces else pd.DataFrame()
    claims = verdict_table(claim_samples(measures, trace_values, judged=not reduced))
    curves = agreement(measures, score_spans(cells))
    found = Findings(curves, claims, measures["seed"].nunique(), reduced, drawn)
    store_findings(found, figure, agreement_table, claims_table)
    write_text(report, replication_report(found, _TEN_SEEDS))


def _note(measures: pd.DataFrame) -> str:
    counts = {name: measures[name].nunique() for name in ("domain", "seed")}
    note = ", ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items())
    return f"{note}, {measures['epochs'].min():g} epochs"


def write_comparison(
    measured: str, scores: Paths, iqm: Paths, improvement: Paths, figure: Paths
) -> None:
    measures = read_gathered([measured])
    long = measures.melt([*CELL, "phase", "seed"], ["curve", "final", "normalised"], "measure")
    summary = mean_interval(long, [*CELL, "phase", "measure"], "value")
    export_with_page(summary, pages.scores_page(summary), scores)

    online = measures[measures["phase"] == "online"]
    online = online.assign(algorithm=entry_names(online))
    protocols = online.groupby("protocol", sort=False)
    means, chances = (
        protocols.apply(lambda runs, of=statistic: of(aggregate.in_every_domain(runs))).reset_index(
            "protocol"
        )
        for statistic in (aggregate.interquartile_mean, aggregate.probability_of_improvement)
    )
    export(means, iqm)
    export_with_page(chances, pages.improvement_page(chances), improvement)
    save(comparison.aggregate_figure(means, _note(measures)), figure)
