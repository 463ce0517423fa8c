"""The jobs that measure the runs, and that write the report with its figures and tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from particleq.analysis.claims import p_words
from particleq.analysis.export import export
from particleq.analysis.intervals import t_margin
from particleq.analysis.measures import measure_curves
from particleq.analysis.references import reference_table
from particleq.analysis.results import read_gathered
from particleq.cell import Cell
from particleq.experiments.replication import shapes, ten_seeds
from particleq.experiments.replication.plan import overlay_name
from particleq.experiments.thesis.agreement import ALPHA, agreement, score_spans
from particleq.experiments.thesis.claims import claim_samples
from particleq.experiments.thesis.equivalence import SIZE_VERDICTS
from particleq.experiments.thesis.numbering import AUTHORS_RUNS
from particleq.experiments.thesis.report import (
    TEN_SEEDS,
    Findings,
    curve_name,
    markdown,
    replication_report,
)
from particleq.experiments.thesis.tables import Paths, store_findings
from particleq.experiments.thesis.wording import title, verdict_table
from particleq.plots.agreement import overlay_figure
from particleq.plots.style import save
from particleq.storage import write_table, write_text


def store_measures(scores: Paths, cells: Sequence[Cell], measures: str, blocks: str) -> None:
    results = read_gathered(scores)
    write_table(measures, measure_curves(results, reference_table(cells)), "gathered", {})
    write_table(blocks, shapes.block_means(results), "gathered", {})


def draw_overlay(blocks: str, cells: Sequence[Cell], reduced: Sequence[str], paths: Paths) -> None:
    table = shapes.block_differences(read_gathered([blocks]), score_spans(cells))
    for whose in ("", "authors_"):
        runs = table[f"{whose}runs"]
        table[f"{whose}margin"] = t_margin(table[f"{whose}sd"] / np.sqrt(runs), runs - 1)
    heading = (
        f"{cells[0].title}: our curves over the authors'{' (reduced run)' * bool(reduced)}\n"
        f"{table['runs'].min()} seeds of ours, {AUTHORS_RUNS} of theirs, 95% intervals"
    )
    save(overlay_figure(table, heading), paths)


def _shapes_section(blocks: pd.DataFrame, tests: pd.DataFrame) -> list[str]:
    if tests.empty:
        return []
    rows = []
    for domain, own in blocks.groupby("domain", sort=False):
        counts, p = own["verdict"].value_counts(), tests.loc[tests["domain"] == domain, "p"]
        link = f"[{title(domain)}]({overlay_name(domain)}.png)"
        sizes = [counts.get(verdict, 0) for verdict in SIZE_VERDICTS]
        rows.append([link, *sizes, f"{(p < ALPHA).sum()} of {len(p)}"])
    columns = ["Ours over theirs", *(f"Blocks {v}" for v in SIZE_VERDICTS), "Shapes with p < 0.05"]
    furthest = "; ".join(
        f"{curve_name(row)} ({p_words(row['p'])})" for _, row in tests.nsmallest(5, "p").iterrows()
    )
    return [
        "## The curves' shapes",
        "Equal means could hide unlike curves, so we also compare "
        f"{blocks['first_epoch'].nunique()} blocks of epochs in each: one by one against the "
        "margin, and all together by how often ten of our own runs stray as far as the authors' "
        "do. By that test "
        f"**{(tests['p_holm'] < ALPHA).sum()} of {len(tests)} shapes differ** after Holm's "
        f"correction. Before it {(tests['p'] < ALPHA).sum()} do, where chance alone gives about "
        f"{ALPHA * len(tests):.0f}.",
        markdown(pd.DataFrame(rows, columns=columns)),
        f"The furthest are {furthest}. [tables/shapes.csv](tables/shapes.csv) has every test, and "
        "[tables/blocks.csv](tables/blocks.csv) every block. `docs/protocols.md` traces a "
        "difference in KnightQuest's first epoch to how VPI's ties are rounded.",
    ]


def write_report(
    measured: Paths,
    blocks: Paths,
    particles: Paths,
    cells: Sequence[Cell],
    reduced: Sequence[str],
    drawn: Sequence[str],
    report: str,
    figure: Paths,
    agreement_table: Paths,
    claims_table: Paths,
    shapes_table: str,
    blocks_table: str,
) -> None:
    measures, runs, spans = read_gathered(measured), read_gathered(blocks), score_spans(cells)
    trace_values = read_gathered(particles) if particles else pd.DataFrame()
    samples = claim_samples(measures, trace_values, judged=not reduced)
    curves, claims = agreement(measures, spans), verdict_table(samples)
    curves[TEN_SEEDS] = ten_seeds.of_curves(curves, measures)
    claims[TEN_SEEDS] = ten_seeds.of_claims(samples)
    found = Findings(curves, claims, measures["seed"].nunique(), reduced, drawn, top="../")
    store_findings(found, figure, agreement_table, claims_table)

    differences = shapes.block_differences(runs, spans)
    tests = shapes.shape_tests(runs, differences)
    shown = [*shapes.BLOCK, "last_epoch", "mean", "sd", "difference", "low", "high", "verdict"]
    export(differences[shown], [blocks_table])
    export(tests, [shapes_table])
    basis = (
        "The target `replication` makes this page. The thesis's figures that it links keep the "
        f"thesis's ten seeds. How often ten seeds say the same is from {ten_seeds.DRAWS:,} draws "
        f"of ten of the {found.seeds}."
    )
    write_text(report, replication_report(found, basis, _shapes_section(differences, tests)))
