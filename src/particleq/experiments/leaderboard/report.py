"""The leaderboard of the tabular agents, and their tests against a baseline."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from particleq.analysis import regret
from particleq.analysis.export import export
from particleq.analysis.results import read_gathered, read_runs
from particleq.analysis.significance import against_baseline
from particleq.cell import Cell
from particleq.experiments.leaderboard import tuning, unseen
from particleq.experiments.leaderboard.names import KEY, readable
from particleq.storage import StrPath, read_table, write_table, write_text
from particleq.tabular import thesis_agents
from particleq.tabular.agent import Agent
from particleq.tabular.explorers import tuned
from particleq.tabular.explorers.model_based import PlanningSettings
from particleq.tabular.registry import AGENTS

MODEL_BASED, MODEL_FREE = "Model-based", "Model-free"
TUNED, THESIS, OWN = "Thesis, tuned", "Thesis, untuned", "Your own"
_WIDEST_LATEX = 8
"""With more domains than fit on a page, the LaTeX table has only their mean."""
_TEST_COLUMNS = [
    *("domain", "algorithm", "baseline", "difference", "low", "high", "effect_size"),
    *("p", "p_holm", "probability_of_improvement"),
]


def family(agent: Agent) -> str:
    if agent.name not in AGENTS:
        return OWN
    for name, module in ((THESIS, thesis_agents), (TUNED, tuned)):
        if any(agent.name == member.name for member in module.AGENTS):
            return name
    return MODEL_BASED if issubclass(agent.settings, PlanningSettings) else MODEL_FREE


def store(
    tables: Sequence[StrPath],
    trials: Sequence[StrPath],
    winners: Sequence[StrPath],
    cells: Sequence[Cell],
    path: StrPath,
) -> None:
    """`tables` gather the agents whose settings are given. `winners` are the runs of the others."""
    results = [read_gathered(tables)] if tables else []
    results += [read_runs(winners, in_place=False)] if winners else []
    _store("leaderboard", pd.concat(results, ignore_index=True), trials, cells, path)


def store_unseen(
    name: str,
    tables: Sequence[StrPath],
    trials: Sequence[StrPath],
    cells: Sequence[Cell],
    path: StrPath,
) -> None:
    _store(name, unseen.read_entries(tables), trials, cells, path)


def _store(
    name: str,
    results: pd.DataFrame,
    trials: Sequence[StrPath],
    cells: Sequence[Cell],
    path: StrPath,
) -> None:
    """Keep the regret of every epoch, with what the tables and figures say about it."""
    epochs = regret.epoch_regrets(results, cells)
    outcomes = list(map(tuning.outcome, trials))
    # A winner is its agent's only entry, and goes by the agent's name.
    epochs.loc[epochs["algorithm"].isin([each["algorithm"] for each in outcomes]), "variant"] = ""
    titles = {cell.domain: cell.title for cell in cells}
    scaled = set(epochs["domain"])
    about = {
        "name": name,
        "protocol": cells[0].protocol,
        "titles": {key: title for key, title in titles.items() if key in scaled},
        "left_out": [key for key in titles if key not in scaled],
        "tuned": outcomes,
    }
    families = epochs["algorithm"].map({cell.algorithm: family(cell.agent) for cell in cells})
    kept = epochs[["algorithm", "domain", "seed", "epoch", "regret", "cpu_seconds"]]
    named = kept.assign(algorithm=regret.entry_names(epochs), family=families, variant="")
    write_table(path, named, "regrets", about)


class Leaderboard:
    def __init__(self, path: StrPath) -> None:
        self.epochs, about = read_table(path, "regrets")
        self.name: str = about["name"]
        self.protocol: str = about["protocol"]
        self.titles: dict[str, str] = about["titles"]
        self.left_out: list[str] = about["left_out"]
        self.tuned: list[dict[str, Any]] = about["tuned"]
        self.runs = regret.run_regrets(self.epochs)
        cells = self.epochs.groupby(["algorithm", "domain", "family"], as_index=False)
        times = cells["cpu_seconds"].mean()
        totals = times.groupby(["algorithm", "family"], as_index=False)["cpu_seconds"].sum()
        summary = regret.summarise(self.runs)
        self.by_domain = summary.merge(times, on=["algorithm", "domain"])
        self.ranking = summary[summary["domain"] == regret.MEAN].merge(totals, on="algorithm")
        """The mean over the domains, best first. `cpu_seconds` is for one run in every domain."""

    @property
    def grid(self) -> pd.DataFrame:
        """Regret, with a row for each agent in the order of `ranking`."""
        grid = self.by_domain.pivot(index="algorithm", columns="domain", values="regret")
        return grid.loc[self.ranking["algorithm"], list(self.titles)]

    @property
    def where(self) -> str:
        kind = " unseen" * (self.name != "leaderboard")
        return f"{len(self.titles)}{kind} domain{'s' * (len(self.titles) > 1)}"

    @property
    def seeds(self) -> int:
        return self.runs["seed"].nunique()

    def best(self, *families: str) -> str | None:
        return next(iter(self.ranking.query("family in @families")["algorithm"]), None)

    def tests(self, baseline: str) -> pd.DataFrame:
        """Each agent less `baseline`, in the mean over the domains and then in each domain.

        Holm's correction is for all the means, and apart from that for all the other rows.
        """
        if len(self.ranking) == 1:
            return pd.DataFrame(columns=_TEST_COLUMNS)
        runs = self.ranking[["algorithm"]].merge(self.runs, on="algorithm")
        is_mean = runs["domain"] == regret.MEAN
        tests = pd.concat(
            against_baseline(runs[i], baseline, "regret") for i in (is_mean, ~is_mean)
        )
        # Less regret is the improvement.
        tests["probability_of_improvement"] = 1 - tests["probability_of_improvement"]
        return tests[_TEST_COLUMNS]


def _markdown(table: pd.DataFrame, formats: str | Sequence[str] = ".3f") -> str:
    shown = table.astype(object).where(table.notna(), None)
    return shown.to_markdown(index=False, floatfmt=formats)


def _ranking_table(board: Leaderboard) -> pd.DataFrame:
    ranking = board.ranking
    columns = {"family": "Family", "regret": "Mean", "low": "Low", "high": "High"}
    table = ranking[list(columns)].rename(columns=columns)
    table.insert(0, "Agent", ranking["algorithm"].map(readable))
    grid = board.grid.rename(columns=board.titles).reset_index(drop=True)
    return pd.concat([table, grid], axis="columns")


def _tests_section(board: Leaderboard, tests: pd.DataFrame, baseline: str) -> list[str]:
    means = tests[tests["domain"] == regret.MEAN]
    verdicts = (means["difference"] < 0).map({True: "better", False: "worse"})
    table = pd.DataFrame(
        {
            "Agent": means["algorithm"].map(readable),
            "Difference": means["difference"],
            "Low": means["low"],
            "High": means["high"],
            "Hedges' g": means["effect_size"],
            "p": means["p_holm"],
            "Improves": means["probability_of_improvement"],
            "Verdict": verdicts.where(means["p_holm"] < 0.05, "undecided"),
        }
    )
    return [
        f"## Against {readable(baseline)}",
        "Each agent's mean regret less the baseline's, with its 95% interval. p is that of Welch's "
        "test, with Holm's correction for all rows, and the verdict is at 0.05. Improves is the "
        "chance that a run has less regret than a run of the baseline. "
        f"[{board.name}_tests.csv](../tables/{board.name}_tests.csv) also tests each domain.",
        _markdown(table, ["", ".3f", ".3f", ".3f", ".1f", ".2g", ".2f", ""]),
    ]


def _tuning_section(board: Leaderboard) -> list[str]:
    rows = [
        {
            "Agent": readable(each["algorithm"]),
            "Winner": f"`{each['settings']}`",
            "Its regret in tuning": each["regret"],
            "Combinations": each["combinations"],
            "Tuning seeds": each["seeds"],
            "At an edge of the grid": ", ".join(each["edges"]),
        }
        for each in board.tuned
    ]
    return [
        "## Tuned in this build",
        f"Each was tuned on other seeds, in {', '.join(board.tuned[0]['domains'])}. "
        "Where a winner lies at an edge, a wider grid may find a better one.",
        _markdown(pd.DataFrame(rows)),
    ]


def _report(board: Leaderboard, tests: pd.DataFrame, baseline: str) -> str:
    entries = board.ranking["algorithm"].map("`{}`".format)
    more = {"CPU s": board.ranking["cpu_seconds"], "In the config": entries}
    sections = [
        f"# {'Ablation in' if board.name == 'ablation' else 'Leaderboard of'} {board.where}",
        f"Online regret under the protocol `{board.protocol}`, where the optimal policy has 0 and "
        f"uniform random play has 1. Seeds: {board.seeds}. Epochs: {board.epochs['epoch'].max()}. "
        "Low and High bound the 95% interval of the mean over the domains. "
        "CPU seconds are for one run in every domain.",
        KEY,
        *(f"Left out, as random play is as good as the best policy: {d}." for d in board.left_out),
        _markdown(_ranking_table(board).assign(**more)),
        *(_tuning_section(board) if board.tuned else []),
        *(_tests_section(board, tests, baseline) if len(tests) else []),
    ]
    return "\n\n".join(sections) + "\n"


def write_tables(
    regrets: StrPath, baseline: str, table: StrPath, latex: StrPath, tests: StrPath, report: StrPath
) -> None:
    board = Leaderboard(regrets)
    columns = ["algorithm", "domain", "regret", "low", "high", "cpu_seconds"]
    names = board.by_domain["algorithm"].map(readable)
    export(board.by_domain[columns].assign(name=names), [table])
    ranking = _ranking_table(board).drop(columns="Family").set_index("Agent")
    ranking = ranking if len(board.titles) <= _WIDEST_LATEX else ranking.iloc[:, :3]
    export(ranking.map("{:z.2f}".format, na_action="ignore").reset_index(), [latex])
    export(tested := board.tests(baseline), [tests])
    write_text(report, _report(board, tested, baseline))
