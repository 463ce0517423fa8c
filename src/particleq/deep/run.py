"""Trains a run in its folder, so that the same call always resumes."""

from pathlib import Path

import filelock
import pandas as pd

from particleq import storage
from particleq.deep import results
from particleq.deep.devices import pick_device
from particleq.deep.runner import open_runner
from particleq.deep.settings import Run
from particleq.errors import UserError
from particleq.fields import user_path
from particleq.storage import StrPath

LOCK_SECONDS = 15
"""The wait for a trainer that is still saving, as after its workflow was killed."""


class Interrupted(UserError):
    """The run was asked to stop, and has saved its state."""


def train(
    run: Run,
    folder: StrPath,
    *,
    device: str = "auto",
    threads: int = 1,
    checkpoint_minutes: float = 10,
    progress: bool = False,
    despite_edits: bool = False,
) -> pd.DataFrame:
    """Start or continue `run` in `folder`, and return its evaluations.

    A run of a user's agent that has been edited since is refused, or with `despite_edits` goes on
    and records the edit.

    `threads` is the number of cores to use. With more than one, an Atari game or `num_envs` above 1
    starts worker processes, so a script must call this under `if __name__ == "__main__"`.
    """
    folder = user_path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".lock", timeout=LOCK_SECONDS):
            run, precision = results.as_stored(folder, run, despite_edits=despite_edits)
            if _is_finished(run, folder):
                results.claim(folder, run, precision)
            else:
                options = pick_device(device), precision, threads
                with open_runner(run, folder, *options, progress=progress) as runner:
                    if not runner.complete(60 * checkpoint_minutes):
                        step = runner.learner.step
                        raise Interrupted(
                            f"Stopped and saved at step {step}. The same command resumes."
                        )
            scores, about = storage.read_table(folder / results.SCORES, results.SCORES_KIND)
            final = folder / results.final_scores_name(run.settings.steps)
            about["run"] = run.model_dump(mode="json")
            scores = scores[scores["step"] <= run.settings.steps]
            storage.write_table(final, scores, results.SCORES_KIND, about)
    except filelock.Timeout:
        raise UserError(f"Another process is training in {folder}.") from None
    except OSError as error:
        raise UserError(
            f"Cannot write in {folder}: {error}. Once that is mended, the same command "
            "resumes from the last checkpoint."
        ) from None
    return results.load_scores(final)


def _is_finished(run: Run, folder: Path) -> bool:
    if not (folder / results.SCORES).exists():
        return False
    scores, about = storage.read_arrow(folder / results.SCORES, results.SCORES_KIND)
    settings = run.settings
    # Evaluations may lag behind training.
    is_evaluated = not settings.eval_steps or len(scores) > settings.steps // settings.epoch_steps
    beyond = about["step"] > settings.steps and (is_evaluated or about["finished"])
    reached = about["solved"] or about["step"] == run.settings.steps
    if beyond or (about["finished"] and reached):
        return True
    if about["finished"] and not any(folder.glob("checkpoints/state-*")):
        raise UserError(
            f"The run in {folder} finished at step {about['step']}, and its checkpoints are gone, "
            "so it cannot continue. Restore its step budget, or move the folder away."
        )
    return False
