"""The evaluations of deep runs as tables, in Atari games or Gymnasium tasks."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from particleq.analysis.intervals import mean_interval
from particleq.deep import results
from particleq.deep.games import FRAMES_PER_STEP, family_of, is_atari
from particleq.deep.hyperparameters import PROTOCOLS
from particleq.deep.registry import ALGORITHMS
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.fields import user_path
from particleq.storage import StrPath
from particleq.variants import variant_name

RUN_KEYS = ["game", "algorithm", "variant", "seed"]
CURVE_KEYS = RUN_KEYS[:3]
"""Only runs that agree in these columns are seeds of one curve."""
MILLION = 10**6
SCHEDULE_SETTINGS = {"steps", "epoch_steps", "eval_steps"}
_STATED_SETTINGS = {"precision", "num_envs", "eval_environments"}
"""Any value of these is a stated difference from the authors' runs, and no reduction."""
_AUTHORS_VALUES = {
    "max_game_steps": 100_000,
    "terminal_on_truncation": True,
    "eval_drop_unfinished": True,
    "huber_threshold": None,
    "output_bias_init": "glorot",
    "double_targets": False,
}
"""Values other than the defaults that the authors' runs had, or may have had."""


class Experiment(NamedTuple):
    """A `variant` names the settings in which an algorithm's runs of one game differ."""

    curves: pd.DataFrame
    """One row per evaluation: `RUN_KEYS`, `step`, `score`, `best`, `games`, Atari's `frames`."""
    runs: pd.DataFrame
    """One row per run: its `protocol`, `precision`, `hardware`, `commit`, and how far it got.

    `overrides` holds the `settings` that differ from its protocol's, and `reductions` those of
    them that make it another experiment. `num_envs`, and values that the authors may have used,
    are no reductions. With `thesis_settings` a run has no reductions, and with `full_protocol` it
    also has the thesis's length and evaluation schedule. `last_step` is that of its last
    evaluation.
    """

    def of_game(self, game: str) -> Experiment:
        return Experiment(*(table[table["game"] == game] for table in self))

    @property
    def random_score(self) -> float:
        """The mean score of the games that warm-ups played at random; NaN without any."""
        return float(self.runs["random_scores"].explode().astype(float).mean())

    @property
    def hardware(self) -> str:
        return self._all("hardware")

    @property
    def making(self) -> str:
        """The protocol, the precision and the hardware, in words."""
        return f"protocol {self._all('protocol')}, {self._all('precision')}, on {self.hardware}"

    def _all(self, column: str) -> str:
        return " and ".join(sorted(set(self.runs[column].explode())))


def load_experiment(paths: Iterable[StrPath]) -> Experiment:
    """Load runs, finished or not, from their folders or their curves' files."""
    files = list(dict.fromkeys(user_path(path).resolve() for path in paths))
    if not files:
        raise UserError("There are no runs to load.")
    curves = [results.load_scores(file) for file in files]
    runs = pd.DataFrame(map(_describe, files, curves, strict=True))
    runs.insert(2, "variant", _variants(runs))
    if (again := runs.duplicated(RUN_KEYS, keep=False)).any():
        twins = runs[again].merge(runs[again].head(1)[RUN_KEYS])["path"]
        raise UserError(f"{twins[0]} and {twins[1]} are the same run and seed. Load only one.")
    for curve, variant in zip(curves, runs["variant"], strict=True):
        curve.attrs, curve["variant"] = {}, variant
    table = pd.concat(curves, ignore_index=True)
    frames = (table["step"] * FRAMES_PER_STEP).astype("Int64").where(table["game"].map(is_atari))
    table["frames"] = frames if frames.hasnans else frames.astype("int64")
    return Experiment(table, runs)


def _describe(path: Path, curve: pd.DataFrame) -> dict[str, Any]:
    about = curve.attrs
    run = Run.stored(about["run"])
    settings, protocol = run.settings.model_dump(mode="json"), _protocol(run)
    comparable = is_atari(run.game) and run.algorithm in ALGORITHMS and protocol in PROTOCOLS
    overrides = {}
    if comparable:
        defaults = Run.of(run.game, run.algorithm, run.seed, protocol).settings
        overrides = {
            key: settings[key]
            for key, default in defaults.model_dump(mode="json").items()
            if settings[key] != default
        }
    reductions = {
        key: value
        for key, value in overrides.items()
        if key not in SCHEDULE_SETTINGS | _STATED_SETTINGS
        and (key, value) not in _AUTHORS_VALUES.items()
    }
    thesis_settings = comparable and not reductions
    last_step = int(curve["step"].max()) if len(curve) else 0
    complete = last_step == run.settings.steps

    def made_with(key: str) -> list[str]:
        return list(dict.fromkeys(entry.get(key, "unrecorded") for entry in about["made_with"]))

    return {
        "game": run.game,
        "algorithm": run.algorithm,
        "seed": run.seed,
        "label": run.label,
        "path": str(path),
        "settings": {key: value for key, value in settings.items() if key != "steps"},
        "protocol": protocol,
        "precision": about.get("precision") or settings["precision"].replace("auto", "unrecorded"),
        "overrides": {key: value for key, value in overrides.items() if key != "steps"},
        "reductions": reductions,
        "num_envs": settings.get("num_envs", settings.get("actors", 1)),
        "last_step": last_step,
        "thesis_settings": thesis_settings,
        "full_protocol": complete and thesis_settings and SCHEDULE_SETTINGS.isdisjoint(overrides),
        "finished": complete or about["finished"],
        "diverged_at": about.get("diverged_at"),
        "random_scores": about["random_scores"],
        **{key: made_with(key) for key in ("hardware", "code", "commit")},
        "minutes": sum(about["seconds"].values()) / 60,
    }


def _protocol(run: Run) -> str:
    """The name of the bundle that the run's settings follow."""
    settings = run.settings.model_dump(exclude=set(family_of(run.game).unused))
    switches = {key: value for bundle in PROTOCOLS.values() for key, value in bundle.items()}
    switched = {key for key in switches.keys() & settings.keys() if settings[key] == switches[key]}
    for name, bundle in PROTOCOLS.items():
        if switched == bundle.keys() & settings.keys():
            return name
    return "mixed"


def _variants(runs: pd.DataFrame) -> pd.Series:
    """Only runs with equal settings are seeds of one experiment. Their budgets may differ."""
    names = pd.Series("", runs.index)
    for _, alike in runs.groupby(["game", "algorithm"]):
        rows = list(alike["settings"])
        keys = dict.fromkeys(key for row in rows for key in row)
        varied = [key for key in keys if any(row.get(key) != rows[0].get(key) for row in rows)]
        points = [{key: row.get(key) for key in varied} for row in rows]
        if len(set(zip(map(repr, points), alike["seed"], strict=True))) < len(points):
            # One seed was trained twice, as a toy scale does after an edit to the trainer.
            for point, code in zip(points, alike["code"], strict=True):
                point["code"] = code[0][:8]
        names[alike.index] = list(map(variant_name, points))
    return names


def select_longest_variants(runs: pd.DataFrame) -> pd.DataFrame:
    """Select, for each game and algorithm, the variants whose longest run is the longest of all.

    Args:
        runs: Rows of `Experiment.runs`.

    Returns:
        The rows of those variants, their shorter seeds included.
    """
    variant_steps = runs.groupby(CURVE_KEYS)["last_step"].transform("max")
    return runs[variant_steps == runs.groupby(["game", "algorithm"])["last_step"].transform("max")]


def format_length(game: str, steps: int) -> str:
    """Format a training length in the unit of the game.

    Args:
        game: An Atari game or a Gymnasium id.
        steps: The number of agent steps.

    Returns:
        For example `2.25M frames` or `60,000 steps`.
    """
    family = family_of(game)
    length = steps * family.frames_per_step
    return f"{f'{length / MILLION:g}M' if length >= MILLION else f'{length:,}'} {family.unit}"


def get_size_label(runs: pd.DataFrame) -> str:
    """Say how runs of one game fall short of the thesis's experiment.

    Args:
        runs: At least one row of `Experiment.runs`.

    Returns:
        `full`; `partial` for the thesis's settings with another length or evaluation schedule;
        `reduced` for other settings; or an empty string in a Gymnasium task.
    """
    if not is_atari(runs["game"].iloc[0]):
        return ""
    if not runs["thesis_settings"].all():
        return "reduced"
    return "full" if runs["full_protocol"].all() else "partial"


def format_seed_count(count: int) -> str:
    """Format a number of seeds.

    Args:
        count: The number of seeds.

    Returns:
        For example `1 seed` or `4 seeds`.
    """
    return f"{count} seed{'s' * (count != 1)}"


def summarise(curves: pd.DataFrame) -> pd.DataFrame:
    """The mean over seeds and its 95% interval, at each evaluation."""
    return mean_interval(curves, ["game", "algorithm", "variant", "step", "frames"], "score")
