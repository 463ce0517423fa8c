"""The report and the table of the stored Atari runs, or of one scale of the experiment."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from tabulate import tabulate

from particleq import storage
from particleq.analysis.atari import (
    CURVE_KEYS,
    MILLION,
    RUN_KEYS,
    Experiment,
    format_length,
    get_size_label,
    load_experiment,
    select_longest_variants,
    summarise,
)
from particleq.analysis.atari_published import (
    PUBLISHED_CREDIT,
    compute_final_score_interval,
    prediction_intervals,
)
from particleq.analysis.claims import Claim
from particleq.deep.games import is_atari
from particleq.experiments.atari import claims
from particleq.experiments.atari.differences import build_differences_table, list_differences
from particleq.experiments.atari.plan import SCORE_FIGURES
from particleq.storage import StrPath

MILESTONE_FRAMES = [million * MILLION for million in (1, 2, 5, 10, 20, 30, 40, 50)]

Code = Mapping[str, str]
"""Today's `code_digest` of runs, by their `label`."""


def final_scores(experiment: Experiment) -> pd.DataFrame:
    """Each algorithm's last evaluation, beside random play."""
    summary = summarise(experiment.curves)
    last = summary.loc[summary.groupby(RUN_KEYS[:3], sort=False)["step"].idxmax()]
    random = [experiment.of_game(game).random_score for game in last["game"]]
    return last.assign(random=random)


def against_authors(experiment: Experiment) -> pd.DataFrame:
    """Compare our Breakout scores with the authors', at every million frames that both have.

    Args:
        experiment: The runs. Only those with the thesis's settings are compared.

    Returns:
        A row for each evaluation, sorted by `frames`. `inside` is for the prediction interval of
        all the authors' runs (`low`, `high`), and `own_inside` for that of their runs of the same
        algorithm. `milestone` marks `MILESTONE_FRAMES` and each run's last row.
    """
    curves, runs = experiment.of_game("breakout")
    table = curves.merge(runs.loc[runs["thesis_settings"], RUN_KEYS]).astype({"frames": "int64"})
    own = prediction_intervals(["algorithm"]).set_index(["algorithm", "frames"]).add_prefix("own_")
    table = table.merge(prediction_intervals()).merge(own.reset_index()).query("frames > 0")
    last = table["frames"] == table.groupby(RUN_KEYS)["frames"].transform("max")
    return table.assign(
        inside=table["score"].between(table["low"], table["high"]),
        own_inside=table["score"].between(table["own_low"], table["own_high"]),
        milestone=last | table["frames"].isin(MILESTONE_FRAMES),
    ).sort_values("frames", kind="stable")


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # users' names stay text
        return re.sub(r"([|<\[*])", r"\\\1", value) or None
    return None if pd.isna(value) else value


def _markdown(table: pd.DataFrame, headings: dict[str, str]) -> str:
    """The named columns under their headings, less those that are empty."""
    columns = {heading: list(map(_cell, table[key])) for key, heading in headings.items()}
    filled = {heading: cells for heading, cells in columns.items() if set(cells) - {None}}
    return tabulate(filled, "keys", "pipe", floatfmt=".1f", intfmt=",", missingval="–")


def _notes(experiment: Experiment, code: Code) -> str:
    runs = experiment.runs
    atari = runs[runs["game"].map(is_atari)]
    notes = [f"{len(runs)} run{'s' * (len(runs) > 1)}: {experiment.making}."]
    if reduced_count := (~atari["thesis_settings"]).sum():
        notes.append(f"**Reduced runs, which are not the thesis's result: {reduced_count}.**")
    if partial_count := (atari["thesis_settings"] & ~atari["full_protocol"]).sum():
        notes.append(
            "**Partial runs, which have the thesis's settings cut short and are not the thesis's "
            f"result: {partial_count}.**"
        )
    if unfinished := (~runs["finished"]).sum():
        notes.append(f"Unfinished: {unfinished}.")
    if diverged := runs["diverged_at"].notna().sum():
        notes.append(f"In {diverged} of them a Q-value left the range that the rewards allow.")
    notes.append(f"Made by {', '.join(dict.fromkeys(runs['commit'].explode()))}.")
    known = runs[runs["label"].isin(code)]
    if older := sum(set(used) != {code[label]} for label, used in known[["label", "code"]].values):
        notes.append(f"The trainer's code has been edited since {older} of them began.")
    return " ".join(notes)


def _number_runs(experiment: Experiment) -> pd.DataFrame:
    """Return `experiment.runs` with the column `run`, by which the tables refer to each other."""
    return experiment.runs.assign(run=range(1, len(experiment.runs) + 1))


def _format_runs_section(experiment: Experiment, *, longest_only: bool) -> list[str]:
    runs = _number_runs(experiment)
    drawn = select_longest_variants(runs).index
    rows = [
        run.to_dict()
        | {
            "length": format_length(run["game"], run["last_step"]),
            "size": get_size_label(runs.loc[[index]]),
            "evaluation": f"{run['settings']['eval_steps']:,} steps every "
            + format_length(run["game"], run["settings"]["epoch_steps"]),
            "hardware": " and ".join(run["hardware"]),
            "commit": " ".join(f"`{commit}`" for commit in run["commit"]),
            "drawn": ("yes" if index in drawn else "no") * longest_only,
        }
        for index, run in runs.iterrows()
    ]
    columns = {"run": "Run", "game": "Game", "algorithm": "Algorithm", "seed": "Seed"}
    columns |= {"length": "Length", "size": "Size", "num_envs": "num_envs", "drawn": "In a figure"}
    columns |= {"evaluation": "Evaluation", "precision": "Precision", "hardware": "Hardware"}
    columns |= {"commit": "Commit", "variant": "Variant"}
    notes = []
    if runs["game"].map(is_atari).any():
        notes.append("`num_envs` is the number of training emulators. The authors had one.")
    if longest_only:
        notes.append("A figure shows, for each algorithm, the settings that have the longest run.")
    notes.append("A mean takes only runs of equal settings and length.")
    return ["## Runs", _markdown(pd.DataFrame(rows), columns), " ".join(notes)]


def _format_position(score: float, low: float, high: float) -> str:
    position = "BELOW" if score < low else "ABOVE" if score > high else "inside"
    return f"{position} {low:.1f} to {high:.1f}"


def _format_interval_counts(experiment: Experiment, table: pd.DataFrame) -> str:
    """Format a row for each run in `table`, which holds rows of `against_authors`."""
    final_scores = claims.measure_runs(experiment).set_index(RUN_KEYS)[claims.FINAL]
    interval, rows = compute_final_score_interval(), []
    for _, evaluations in table.groupby("run"):
        first = evaluations.iloc[0]
        final = final_scores[tuple(first[RUN_KEYS])]
        counts = {
            "inside": f"{evaluations['inside'].sum()} of {len(evaluations)}",
            "below": int((evaluations["score"] < evaluations["low"]).sum()),
            "above": int((evaluations["score"] > evaluations["high"]).sum()),
            "final": "" if pd.isna(final) else f"{final:.1f}, {_format_position(final, *interval)}",
        }
        rows.append(first.to_dict() | counts)
    columns = {"run": "Run", "algorithm": "Algorithm", "seed": "Seed", "num_envs": "num_envs"}
    columns |= {"inside": "Evaluations inside", "below": "Below", "above": "Above"}
    return _markdown(pd.DataFrame(rows), columns | {"final": "Final score"})


def _beside_the_authors(experiment: Experiment) -> list[str]:
    if (table := against_authors(experiment)).empty:
        return []
    table = table.merge(_number_runs(experiment)[[*RUN_KEYS, "run", "num_envs"]])
    for prefix in ("", "own_"):
        ranges = table[["score", f"{prefix}low", f"{prefix}high"]].to_numpy()
        table[f"{prefix}position"] = [_format_position(*values) for values in ranges]
    table["published"] = [f"{m:.1f} ± {sd:.1f}" for m, sd in table[["mean", "sd"]].to_numpy()]
    columns = {"frames": "Frames", "run": "Run", "algorithm": "Algorithm", "num_envs": "num_envs"}
    columns |= {"score": "Ours", "games": "Games", "published": "Authors, mean ± sd"}
    columns |= {"position": f"Interval of all their {table['runs'].max()} runs"}
    columns |= {"own_position": f"Of their {table['own_runs'].max()} of this algorithm"}
    return [
        "## Breakout beside the authors' runs",
        f"Evaluations inside the 95% prediction interval of the authors' {table['runs'].max()} "
        f"runs, at every million frames: **{table['inside'].sum()} of {len(table)}.**",
        _format_interval_counts(experiment, table),
        _markdown(table[table["milestone"]], columns),
        "The interval is where one more run of theirs would score: the mean ± t × sd × √(1 + 1/n) "
        "of their n runs. About 1 evaluation in 20 of such a run would lie outside, but the "
        "evaluations of one run are correlated, so the count is no test. Their evaluations have "
        "125,000 steps, so a shorter one is noisier than the interval allows for.",
    ]


def _format_table(table: pd.DataFrame) -> str:
    return _markdown(table, {key: key.capitalize() for key in table})


def _format_verdicts(experiment: Experiment, listed: list[Claim]) -> str:
    verdicts = claims.judge(experiment, listed)
    names = {claim.text: ", ".join(list_differences(claim)) for claim in listed}
    return _format_table(verdicts.assign(differences=verdicts["claim"].map(names)))


def _claims(experiment: Experiment) -> list[str]:
    return [
        "## Claims",
        claims.MEASURES,
        "The column Differences names the [differences from the authors' runs]"
        "(#differences-from-the-authors-runs) that bear on a claim.",
        "### Breakout, on the authors' own runs",
        "These verdicts are on **their** published scores, 4 runs of each agent, and none of ours.",
        _format_table(claims.authors_claims()),
        "### Breakout, on our runs",
        _format_verdicts(experiment, claims.BREAKOUT),
        "### Montezuma's Revenge, on our runs",
        _format_verdicts(experiment, claims.MONTEZUMA),
        claims.OVERFLOW,
        "### Differences from the authors' runs",
        _format_table(build_differences_table(experiment.runs)),
        f"The authors' Breakout scores are the work of {PUBLISHED_CREDIT}.",
    ]


def render(
    experiment: Experiment, figures: Iterable[str], code: Code, *, stored: bool = False
) -> str:
    """Format the report.

    Args:
        experiment: The runs.
        figures: The file names of the figures beside the report.
        code: Today's code of the runs. The report counts those that were trained by other code.
        stored: The runs are those of the store, whose figures show only the longest.

    Returns:
        The report in Markdown.
    """
    scores = final_scores(experiment).merge(
        experiment.runs[[*CURVE_KEYS, "num_envs"]].drop_duplicates()
    )
    scores["step"] = scores["step"].where(scores["frames"].isna()).astype("Int64")
    columns = {"game": "Game", "algorithm": "Algorithm", "num_envs": "num_envs", "frames": "Frames"}
    columns |= {"step": "Steps", "runs": "Seeds", "mean": "Score", "low": "95% from", "high": "to"}
    columns |= {"random": "Random play, in the warm-up", "variant": "Variant"}
    atari = experiment.runs["game"].map(is_atari).any()
    missing_games = sorted(SCORE_FIGURES.keys() - set(experiment.runs["game"])) if stored else []
    sections = [
        "# Atari: section 5.2 of the thesis" if atari else "# Deep agents in Gymnasium tasks",
        *["This page is made from the stored runs. `particleq store` adds one."] * stored,
        _notes(experiment, code),
        *(f"![Scores]({quote(name)})" for name in figures),
        *(f"No run of `{game}` is stored, so it has no figure." for game in missing_games),
        *_format_runs_section(experiment, longest_only=stored),
        *_beside_the_authors(experiment),
        "## Scores at the last evaluation",
        _markdown(scores, columns) or "None yet.",
        *(_claims(experiment) if atari else []),
    ]
    return "\n\n".join(sections) + "\n"


def scores_table(experiment: Experiment) -> pd.DataFrame:
    """Build the table of every evaluation.

    Args:
        experiment: The runs.

    Returns:
        The evaluations, each with the `protocol`, `precision`, `commit`, `num_envs` and
        `eval_steps` of its run.
    """
    runs = experiment.runs.assign(
        commit=experiment.runs["commit"].map(" ".join),
        eval_steps=[settings["eval_steps"] for settings in experiment.runs["settings"]],
    )
    run_columns = ["protocol", "precision", "commit", "num_envs", "eval_steps"]
    table = experiment.curves.merge(runs[[*RUN_KEYS, *run_columns]])
    columns = ["game", "algorithm", "seed", "frames", "score", "best", "games", "step", "variant"]
    return table[[*columns, *run_columns]].round(3)


def write_stored_report(
    score_files: list[str], figures: list[str], report: StrPath, table: StrPath
) -> None:
    """Write the report and the table of the stored runs.

    Args:
        score_files: The `scores.parquet` of each run.
        figures: The paths of the figures, which lie beside `report`.
        report: The Markdown file to write.
        table: The CSV file to write.

    Raises:
        UserError: A file is corrupt, or two are of the same run and seed.
    """
    store_report(load_experiment(score_files), figures, {}, report, table, stored=True)


def write_report(
    curves: list[str], figures: list[str], code: Code, report: StrPath, table: StrPath
) -> None:
    store_report(load_experiment(curves), figures, code, report, table)


def store_report(
    experiment: Experiment,
    figures: Iterable[StrPath],
    code: Code,
    report: StrPath,
    table: StrPath,
    *,
    stored: bool = False,
) -> None:
    names = [Path(file).name for file in figures]
    storage.write_text(report, render(experiment, names, code, stored=stored))
    storage.write_text(table, scores_table(experiment).to_csv(index=False))
