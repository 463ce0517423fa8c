# Which agents, tabular and deep, explore deeply.

from particleq.experiments.deep_sea.plan import DEEP_DIVE, DIVE, Dives

DIVES = planned(Dives)


rule dive:
    """One tabular agent in deep sea of every size. Each run stops once it has solved its size."""
    output:
        path=f"{RESULTS}/dives/{{name}}.parquet",
    localrule: True
    params:
        job(
            DIVE,
            cells=lambda w: DIVES.tabular[w.name],
            seeds=DIVES.tabular_seeds,
            episodes=DIVES.tabular_task.max_episodes,
        ),
    run:
        work(params)


rule deep_dive:
    """One deep run. Most take seconds, so they go to a worker that has torch loaded."""
    output:
        path=f"{RESULTS}/deep_sea/{{name}}.parquet",
    localrule: True
    params:
        job(
            DEEP_DIVE,
            run=lambda w: DIVES.deep[w.name]["run"],
            agent=lambda w: DIVES.deep[w.name]["agent"],
            task=lambda w: DIVES.deep[w.name]["task"],
            code=lambda w: DIVES.deep[w.name]["code"],
        ),
    run:
        work(params)


rule deep_sea_scaling_tables:
    input:
        files=lambda w: expand(rules.dive.output.path, name=DIVES.tabular),
    output:
        table=f"{FIGURES}/explorers/deep_sea.csv",
        report=f"{FIGURES}/explorers/deep_sea.md",
    localrule: True
    params:
        job("particleq.experiments.deep_sea.report:write_tables", kind="tabular"),
    run:
        work(params)


rule deep_sea_scaling:
    """Episodes that the tabular agents take to solve deep sea, against its size."""
    input:
        rules.deep_sea_scaling_tables.output,
        files=lambda w: expand(rules.dive.output.path, name=DIVES.tabular),
    output:
        paths=figure("explorers/deep_sea", "deep_sea", "Tabular explorers"),
    localrule: True
    params:
        job("particleq.experiments.deep_sea.figure:draw"),
    run:
        work(params)


rule deep_sea_agents_tables:
    input:
        files=lambda w: expand(rules.deep_dive.output.path, name=DIVES.deep),
    output:
        table=f"{FIGURES}/tables/deep_sea.csv",
        report=f"{FIGURES}/deep_explorers/deep_sea.md",
    localrule: True
    params:
        job("particleq.experiments.deep_sea.report:write_tables", kind="deep"),
    run:
        work(params)


rule deep_sea_agents:
    """The same for the deep agents."""
    input:
        rules.deep_sea_agents_tables.output,
        files=lambda w: expand(rules.deep_dive.output.path, name=DIVES.deep),
    output:
        paths=figure("deep_explorers/deep_sea", "deep_sea", "Deep explorers"),
    localrule: True
    params:
        job("particleq.experiments.deep_sea.figure:draw"),
    run:
        work(params)


rule bsuite:
    """Every run in deep sea, tabular and deep, in one table."""
    input:
        files=lambda w: expand(rules.dive.output.path, name=DIVES.tabular)
        + expand(rules.deep_dive.output.path, name=DIVES.deep),
    output:
        table=f"{FIGURES}/tables/bsuite.csv",
    localrule: True
    params:
        job("particleq.experiments.deep_sea.report:write_runs"),
    run:
        work(params)
