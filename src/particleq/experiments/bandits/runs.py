"""The job that plays each strategy."""

import pandas as pd

from particleq import bandits
from particleq.experiments.bandits.config import Bandits
from particleq.storage import StrPath, write_table

KIND = "bandit_regrets"


def store(settings: Bandits, path: StrPath) -> None:
    runs = pd.concat(bandits.play(name, **settings.model_dump()) for name in bandits.STRATEGIES)
    write_table(path, runs, KIND, {})
