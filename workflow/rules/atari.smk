# Section 5.2 of the thesis: the deep agents on Atari, from the stored runs or at the configured scale.

import sys
from functools import cache

from particleq.experiments.atari.plan import (
    FRAME_FIGURES,
    STORED_FIGURES,
    StoredRuns,
    by_figure,
    get_default_target_note,
    get_trained_figures_directory,
    plan,
)
from particleq.pipeline.deep_plan import codes_of

ATARI_RUNS = planned(plan)
DEEP_JOBS.add("atari", lambda: ATARI_RUNS)
ATARI_CURVES = by_figure(ATARI_RUNS)
TRAINED_FIGURES = get_trained_figures_directory(CONFIG.scale)
ATARI_FIGURES = f"{FIGURES}/{TRAINED_FIGURES}"
STORED_RUNS = planned(StoredRuns)


@cache
def print_default_target_note():
    """For an input function, which runs only if its rule is in the build. It adds no input."""
    if note := get_default_target_note(BUILD):
        print(f"Note: {note}", file=sys.stderr)
    return []


rule stored_atari_scores:
    """Figure 5.23 or 5.25, from the longest stored runs of each algorithm."""
    input:
        score_files=lambda w: STORED_RUNS.by_figure[w.name],
    output:
        paths=figure(f"{STORED_FIGURES}/{{name}}", "atari_scores", "Atari", runs="stored"),
    wildcard_constraints:
        name=one_of(STORED_RUNS.by_figure),
    localrule: True
    params:
        job("particleq.plots.atari:draw_longest_runs"),
    run:
        work(params)


rule stored_atari_report:
    """The Atari claims on the stored runs, and the table of all their evaluations."""
    input:
        score_files=lambda w: STORED_RUNS.get_score_files(),
        figures=[f"{FIGURES}/{STORED_FIGURES}/{name}.png" for name in STORED_RUNS.by_figure],
    output:
        report=report(
            f"{FIGURES}/{STORED_FIGURES}/report.md",
            caption="../report/atari_claims.rst",
            category="Atari",
            labels={"figure": "report", "runs": "stored"},
        ),
        table=f"{FIGURES}/{STORED_FIGURES}/scores.csv",
    localrule: True
    params:
        job("particleq.experiments.atari.report:write_stored_report"),
    run:
        work(params)


rule atari_scores:
    """Figure 5.23 or 5.25, or the like for another game, from the runs of the configured scale."""
    input:
        curves=lambda w: ATARI_CURVES[w.name],
    output:
        paths=figure(f"{TRAINED_FIGURES}/{{name}}", "atari_scores", "Atari", runs=CONFIG.scale),
    wildcard_constraints:
        name=one_of(ATARI_CURVES),
    localrule: True
    params:
        job("particleq.plots.atari:draw_scores"),
    run:
        work(params)


rule atari_frame:
    """Figure 2.3, 5.22 or 5.24."""
    output:
        paths=figure("atari/{name}", "atari_frame", "Atari"),
    wildcard_constraints:
        name=one_of(FRAME_FIGURES),
    localrule: True
    params:
        job(
            "particleq.experiments.atari.frames:draw_frame",
            game=lambda w: FRAME_FIGURES[w.name][0],
            steps=lambda w: FRAME_FIGURES[w.name][1],
        ),
    run:
        work(params)


rule atari_report:
    """The Atari claims and scores, and the table of every evaluation."""
    input:
        curves=list(ATARI_RUNS),
        figures=[f"{ATARI_FIGURES}/{name}.png" for name in ATARI_CURVES],
    output:
        report=report(
            f"{ATARI_FIGURES}/report.md",
            caption="../report/atari_claims.rst",
            category="Atari",
            labels={"figure": "report", "runs": CONFIG.scale},
        ),
        table=f"{ATARI_FIGURES}/scores.csv",
    localrule: True
    params:
        job(
            "particleq.experiments.atari.report:write_report",
            code=lambda w: codes_of(ATARI_RUNS.values()),
        ),
    run:
        work(params)


rule check:
    """Proves that the Atari experiment can run where its jobs will, and projects its cost."""
    input:
        lambda w: DEEP_JOBS.fresh_check("atari"),
    localrule: True


rule stored_atari:
    """The Atari figures and report from the stored runs. It trains nothing."""
    input:
        rules.stored_atari_report.output,
        figure_files(f"{STORED_FIGURES}/{name}" for name in STORED_RUNS.by_figure),
        figure_files(f"atari/{name}" for name in FRAME_FIGURES),
    localrule: True


rule atari:
    """Trains the configured scale, and makes its figures and report."""
    input:
        rules.atari_report.output,
        figure_files(f"{TRAINED_FIGURES}/{name}" for name in ATARI_CURVES),
        figure_files(f"atari/{name}" for name in FRAME_FIGURES),
    localrule: True
