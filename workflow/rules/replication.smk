# The verdicts on 100 seeds. One job trains all seeds of a cell, and no run has a file of its own.

from particleq.experiments.replication.plan import PARTICLES, SCORES, Replication

REPLICATION = Replication(THESIS)


rule replicate:
    output:
        path=f"{RESULTS}/replication/scores/{{name}}.parquet",
    localrule: True
    params:
        job(SCORES, cell=lambda w: REPLICATION.scores[w.name], seeds=REPLICATION.seeds),
    run:
        work(params)


rule replicate_particles:
    output:
        path=f"{RESULTS}/replication/particles/{{name}}.parquet",
    localrule: True
    params:
        job(PARTICLES, cell=lambda w: REPLICATION.particles[w.name], seeds=REPLICATION.seeds),
    run:
        work(params)


rule measure_replicas:
    input:
        scores=lambda w: expand(rules.replicate.output.path, name=REPLICATION.tables(w.group)),
    output:
        measures=f"{TABLES}/replication/measures/{{group}}.parquet",
        blocks=f"{TABLES}/replication/blocks/{{group}}.parquet",
    localrule: True
    params:
        job(
            "particleq.experiments.replication.report:store_measures",
            cells=lambda w: REPLICATION.groups[w.group],
        ),
    run:
        work(params)


rule overlay:
    """Our curves over the authors' in one domain."""
    input:
        blocks=lambda w: f"{TABLES}/replication/blocks/{REPLICATION.overlays[w.name]}.parquet",
    output:
        paths=figure("replication/{name}", "overlay", "Replication"),
    wildcard_constraints:
        name=one_of(REPLICATION.overlays),
    localrule: True
    params:
        job(
            "particleq.experiments.replication.report:draw_overlay",
            cells=lambda w: REPLICATION.groups[REPLICATION.overlays[w.name]],
            reduced=REPLICATION.reduced,
        ),
    run:
        work(params)


rule replication_verdicts:
    input:
        measured=expand(rules.measure_replicas.output.measures, group=REPLICATION.groups),
        blocks=expand(rules.measure_replicas.output.blocks, group=REPLICATION.groups),
        particles=lambda w: expand(
            rules.replicate_particles.output.path, name=REPLICATION.particles
        ),
    output:
        report=report(
            f"{FIGURES}/replication/report.md",
            caption="../report/replication.rst",
            category="Replication",
        ),
        figure=figure("replication/agreement", "agreement", "Replication"),
        agreement_table=[
            f"{FIGURES}/replication/tables/agreement.{kind}" for kind in ("csv", "tex")
        ],
        claims_table=[f"{FIGURES}/replication/tables/claims.{kind}" for kind in ("csv", "tex")],
        shapes_table=f"{FIGURES}/replication/tables/shapes.csv",
        blocks_table=f"{FIGURES}/replication/tables/blocks.csv",
    localrule: True
    params:
        job(
            "particleq.experiments.replication.report:write_report",
            cells=REPLICATION.cells,
            reduced=REPLICATION.reduced,
            drawn=THESIS.figures,
        ),
    run:
        work(params)


rule replication:
    """The verdicts on 100 seeds, and our curves over the authors'."""
    input:
        rules.replication_verdicts.output if REPLICATION.cells else [],
        figure_files(f"replication/{name}" for name in REPLICATION.overlays),
    localrule: True
