# Three ways to explore a Bernoulli bandit.


rule play_bandits:
    output:
        path=f"{TABLES}/bandits/regrets.parquet",
    localrule: True
    params:
        job("particleq.experiments.bandits.runs:store", settings=CONFIG.explorers.bandits),
    run:
        work(params)


rule bandits:
    """The strategies against the bound of Lai and Robbins."""
    input:
        runs=rules.play_bandits.output.path,
    output:
        paths=figure("explorers/bandits", "bandits", "Tabular explorers"),
        table=f"{FIGURES}/explorers/bandits.csv",
    localrule: True
    params:
        job("particleq.experiments.bandits.figure:draw", settings=CONFIG.explorers.bandits),
    run:
        work(params)
