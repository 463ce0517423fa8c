# Trains, gathers and measures the tabular runs of every experiment.
#
# The rules are local: a run takes less time than a cluster needs to queue it.


rule train:
    """One tabular run."""
    output:
        f"{RESULTS}/{{trial}}{{place}}/seed{{seed}}.parquet",
    wildcard_constraints:
        trial="(trials/[^/]+/)?",
        place="(tabular|sweeps|explorers)/.+",
        seed="0|[1-9][0-9]*",
    localrule: True
    params:
        lambda w, output: BUILD.tabular.job(w.place, int(w.seed), output[0]),
    run:
        work(params)


rule gather:
    """The runs of one group in one table."""
    input:
        runs=lambda w: BUILD.tabular.runs(w.name),
    output:
        table=BUILD.tabular.table("{name}"),
    localrule: True
    params:
        job("particleq.pipeline.gathering:gather"),
    run:
        work(params)


rule measure:
    """A few numbers for each learning curve in the groups under one name."""
    input:
        tables=lambda w: BUILD.tabular.tables(w.name),
    output:
        measures=f"{TABLES}/measures/{{name}}.parquet",
    localrule: True
    params:
        job(
            "particleq.pipeline.gathering:store_measures",
            cells=lambda w: BUILD.tabular.cells(w.name),
        ),
    run:
        work(params)
