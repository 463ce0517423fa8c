# Whether pseudo-counts behave like counts.


rule count_freeway:
    """The density model watches the chicken wait and cross."""
    output:
        path=f"{TABLES}/freeway/counts.parquet",
    localrule: True
    params:
        job(
            "particleq.experiments.freeway.counts:store",
            settings=CONFIG.deep_explorers.freeway.model_dump(),
        ),
    run:
        work(params)


rule freeway:
    """Pseudo-counts of the start and of the crossing in Freeway."""
    input:
        counts=rules.count_freeway.output.path,
    output:
        paths=figure("deep_explorers/freeway", "freeway", "Deep explorers"),
    localrule: True
    params:
        job("particleq.experiments.freeway.figure:draw"),
    run:
        work(params)
