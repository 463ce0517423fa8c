# Section 5.1, appendix A and the drawings of chapters 2 to 4.

from particleq.experiments.thesis.plan import Thesis

THESIS = planned(Thesis)
MEASURES = f"{TABLES}/measures/tabular.parquet"


rule scores:
    input:
        table=lambda w: THESIS.table(w.stem),
    output:
        paths=figure("{stem}", "scores", "Scores"),
    wildcard_constraints:
        stem=one_of(THESIS.scores),
    localrule: True
    params:
        job(
            "particleq.experiments.thesis.figures:draw_scores",
            cells=lambda w: THESIS.scores[w.stem],
        ),
    run:
        work(params)


rule trace:
    """Plays a run again, which gives the same numbers, and records its particles."""
    output:
        path=f"{TABLES}/traces/{{cell}}/seed{{seed,[0-9]+}}.parquet",
    localrule: True
    params:
        job(
            "particleq.experiments.thesis.traces:store_trace",
            cell=lambda w: THESIS.traced[w.cell],
            seed=lambda w: int(w.seed),
        ),
    run:
        work(params)


rule gather_traces:
    input:
        traces=lambda w: THESIS.traces([THESIS.traced[w.cell]]),
    output:
        path=f"{TABLES}/trace_summaries/{{cell}}.parquet",
    localrule: True
    params:
        job("particleq.experiments.thesis.traces:gather_traces"),
    run:
        work(params)


rule trace_figure:
    """The particles of state 0 as they learn: figures 5.3 to 5.5, 5.8 to 5.10, 5.15 to 5.17."""
    input:
        tables=lambda w: THESIS.trace_summaries(THESIS.particles[w.stem].cells),
        traces=lambda w: THESIS.traces(THESIS.particles[w.stem].cells, seeds=1),
    output:
        paths=figure("{stem}", "traces", "Particles"),
    wildcard_constraints:
        stem=one_of(THESIS.particles),
    localrule: True
    params:
        job(
            "particleq.experiments.thesis.figures:draw_trace",
            shown=lambda w: THESIS.particles[w.stem],
        ),
    run:
        work(params)


rule domain_diagram:
    output:
        paths=figure("{stem}", "domain", "Domains"),
    wildcard_constraints:
        stem=one_of(THESIS.diagrams),
    localrule: True
    params:
        job(
            "particleq.experiments.thesis.drawings:draw_domain",
            domain=lambda w: BUILD.catalog.domain(THESIS.diagrams[w.stem]),
            mdp=lambda w: THESIS.example(THESIS.diagrams[w.stem]).mdp,
        ),
    run:
        work(params)


rule concept:
    output:
        paths=figure("concepts/{name}", "concept", "Concepts"),
    localrule: True
    params:
        job(
            "particleq.experiments.thesis.drawings:draw_concept",
            name=lambda w: w.name,
            chain=lambda w: THESIS.example("chain"),
            taxi=lambda w: THESIS.example("taxi"),
        ),
    run:
        work(params)


rule sweep:
    """A setting that the config gives a list of values."""
    input:
        measured=MEASURES,
    output:
        figure=figure("sweeps/{setting}", "sweep", "Sweeps"),
        table=table("sweep_{setting}"),
    wildcard_constraints:
        setting=one_of(THESIS.swept),
    localrule: True
    params:
        job(
            "particleq.experiments.studies.report:write_sweep",
            name=lambda w: w.setting,
            cells=THESIS.cells,
        ),
    run:
        work(params)


rule comparison:
    """Each cell's scores, and the statistics across domains."""
    input:
        measured=MEASURES,
    output:
        scores=table("scores"),
        iqm=table("interquartile_mean"),
        improvement=table("probability_of_improvement"),
        figure=figure("across_domains", "across_domains", "Replication"),
    localrule: True
    params:
        job("particleq.experiments.thesis.tables:write_comparison"),
    run:
        work(params)


rule replication_report:
    input:
        measured=MEASURES,
        traces=THESIS.trace_summaries(THESIS.traced.values()),
    output:
        report=report(
            f"{FIGURES}/report.md", caption="../report/replication.rst", category="Replication"
        ),
        figure=figure("agreement", "agreement", "Replication"),
        agreement_table=table("agreement"),
        claims_table=table("claims"),
    localrule: True
    params:
        job(
            "particleq.experiments.thesis.tables:write_report",
            cells=THESIS.cells,
            reduced=BUILD.reduced,
            drawn=THESIS.figures,
        ),
    run:
        work(params)


rule tabular:
    """Every figure of the thesis but the Atari ones, and the replication report."""
    input:
        figure_files(THESIS.figures),
        [*rules.comparison.output, *rules.replication_report.output] if THESIS.cells else [],
    localrule: True
