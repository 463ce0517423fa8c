# Every tabular agent ranked by its regret, and the tuning behind that.

from particleq.experiments.leaderboard.boards import Boards
from particleq.experiments.leaderboard.plan import PLAY_UNSEEN, TRY_SETTINGS, Entries

ENTRIES = planned(Entries)
BOARDS = Boards(ENTRIES)
BOARD_OF_VIEW = dict.fromkeys(["leaderboard", "leaders", "curves"], "leaderboard") | {
    "unseen": "unseen"
}
REGRETS = f"{TABLES}/{{board}}/regrets.parquet"


rule try_settings:
    """Every combination of one agent's grid, on the tuning seeds."""
    output:
        path=f"{RESULTS}/tuning/{{name}}.parquet",
    localrule: True
    params:
        job(
            TRY_SETTINGS,
            cells=lambda w: ENTRIES.trials(w.name),
            seeds=CONFIG.explorers.tuning.seeds,
        ),
    run:
        work(params)


rule tune_explorers:
    """Rank the combinations of every grid on the leaderboard."""
    input:
        trials=lambda w: expand(rules.try_settings.output.path, name=ENTRIES.all_tables()),
    output:
        path=f"{FIGURES}/explorers/tuning.csv",
    localrule: True
    params:
        job("particleq.experiments.leaderboard.tuning:write_ranking"),
    run:
        work(params)


rule play_winner:
    """One reported run of the combination that won an agent's tuning."""
    input:
        trials=lambda w: expand(rules.try_settings.output.path, name=ENTRIES.table_behind(w.name)),
    output:
        path=f"{RESULTS}/tuned/{{name}}/{{domain}}/seed{{seed}}.parquet",
    wildcard_constraints:
        domain="[^/]+",
        seed="0|[1-9][0-9]*",
    localrule: True
    params:
        job(
            "particleq.experiments.leaderboard.tuning:store_winners_run",
            cells=lambda w: ENTRIES.candidates_in(w.name, w.domain),
            seed=lambda w: int(w.seed),
        ),
    run:
        work(params)


rule measure_regret:
    """The regret of every epoch of every run on the leaderboard."""
    input:
        tables=lambda w: BUILD.tabular.tables("explorers"),
        trials=lambda w: expand(rules.try_settings.output.path, name=ENTRIES.needed_tables()),
        winners=lambda w: ENTRIES.winners_runs(rules.play_winner.output.path),
    output:
        path=REGRETS.format(board="leaderboard"),
    localrule: True
    params:
        job("particleq.experiments.leaderboard.report:store", cells=lambda w: ENTRIES.cells()),
    run:
        work(params)


rule play_unseen:
    """One agent in all the domains that no tuning saw."""
    input:
        trials=lambda w: expand(rules.try_settings.output.path, name=ENTRIES.table_behind(w.name)),
    output:
        path=f"{RESULTS}/unseen_runs/{{name}}.parquet",
    localrule: True
    params:
        job(PLAY_UNSEEN, cells=lambda w: BOARDS.unseen_cells(w.name), seeds=BOARDS.unseen_seeds),
    run:
        work(params)


rule measure_unseen_regret:
    input:
        tables=lambda w: expand(rules.play_unseen.output.path, name=BOARDS.unseen[w.board]),
        trials=lambda w: expand(rules.try_settings.output.path, name=ENTRIES.needed_tables()),
    output:
        path=REGRETS,
    wildcard_constraints:
        board="unseen|ablation",
    localrule: True
    params:
        job(
            "particleq.experiments.leaderboard.report:store_unseen",
            name=lambda w: w.board,
            cells=lambda w: sum(BOARDS.unseen[w.board].values(), []),
        ),
    run:
        work(params)


rule regret_tables:
    """Each agent's regret in each domain, and its tests against the baseline."""
    input:
        regrets=REGRETS,
    output:
        table=f"{FIGURES}/tables/{{board}}.csv",
        latex=f"{FIGURES}/tables/{{board}}.tex",
        tests=f"{FIGURES}/tables/{{board}}_tests.csv",
        report=f"{FIGURES}/explorers/{{board}}.md",
    wildcard_constraints:
        board="leaderboard|unseen|ablation",
    localrule: True
    params:
        job(
            "particleq.experiments.leaderboard.report:write_tables",
            baseline=lambda w: BOARDS.baseline_of(w.board),
        ),
    run:
        work(params)


rule leaderboard_figure:
    """A ranking, the leaders' curves in each domain, or every agent's curve."""
    input:
        regrets=lambda w: REGRETS.format(board=BOARD_OF_VIEW[w.view]),
    output:
        paths=figure("explorers/{view}", "leaderboard", "Tabular explorers"),
    wildcard_constraints:
        view=one_of(BOARD_OF_VIEW),
    localrule: True
    params:
        job(
            "particleq.experiments.leaderboard.figures:draw",
            view=lambda w: w.view,
            reduced=BUILD.reduced,
        ),
    run:
        work(params)


rule leaderboard_table:
    """The tables of both leaderboards, and of the ablation."""
    input:
        lambda w: expand(rules.regret_tables.output, board=BOARDS.names),
    localrule: True


rule leaderboard:
    """Their tables and figures."""
    input:
        rules.leaderboard_table.input,
        lambda w: figure_files(
            f"explorers/{view}" for view, board in BOARD_OF_VIEW.items() if board in BOARDS.names
        ),
    localrule: True
