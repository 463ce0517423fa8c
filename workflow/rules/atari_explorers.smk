# Q-ensembles and exploration bonuses across Atari games, at the configured scale.

from particleq.experiments.atari_explorers.plan import Games
from particleq.pipeline.deep_plan import agents_of, codes_of, runs_of

GAMES = planned(Games)
DEEP_JOBS.add("explorers", lambda: runs_of(GAMES.table | GAMES.rooms))


rule games_table:
    """The tables of best scores, beside the published ones."""
    input:
        lambda w: list(GAMES.table),
    output:
        report=report(
            f"{FIGURES}/deep_explorers/{CONFIG.scale}/games.md",
            caption="../report/games_table.rst",
            category="Deep explorers",
        ),
        table=f"{FIGURES}/deep_explorers/{CONFIG.scale}/games.csv",
    localrule: True
    params:
        job(
            "particleq.experiments.atari_explorers.report:write",
            curves=lambda w: agents_of(GAMES.table),
            codes=lambda w: codes_of(runs_of(GAMES.table).values()),
        ),
    run:
        work(params)


rule score_distribution:
    """The bonuses compared across games."""
    input:
        lambda w: list(GAMES.bonuses),
    output:
        paths=figure(
            f"deep_explorers/{CONFIG.scale}/bonuses", "score_distribution", "Deep explorers"
        ),
    localrule: True
    params:
        job(
            "particleq.experiments.atari_explorers.figures:draw_distribution",
            curves=lambda w: agents_of(GAMES.bonuses),
        ),
    run:
        work(params)


rule room_map:
    """The rooms of Montezuma's Revenge that each agent has entered, as training goes on."""
    input:
        lambda w: list(GAMES.rooms),
    output:
        paths=figure(f"deep_explorers/{CONFIG.scale}/rooms", "room_map", "Deep explorers"),
    localrule: True
    params:
        job(
            "particleq.experiments.atari_explorers.figures:draw_rooms",
            curves=lambda w: agents_of(GAMES.rooms),
        ),
    run:
        work(params)
