"""Do pseudo-counts behave like counts? The Freeway experiment of Bellemare et al. (2016).

The density model watches a chicken that waits by the road and then walks across, again
and again. Each frame of either event gets its pseudo-count as the model sees it. An event
that is not happening has no such frames, so the model is also probed with some from another
game, from which it does not learn.
"""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from ale_py import Action
from numpy.typing import NDArray

from particleq import storage
from particleq.deep.games import FRAMES_PER_STEP
from particleq.deep.games.atari import Atari
from particleq.deep.hyperparameters import DeepSettings
from particleq.deep.learners.cts import CTS
from particleq.deep.learners.pseudo_counts import SCREEN, pseudo_count, quantise
from particleq.storage import StrPath

KIND = "freeway_counts"
HEIGHT_ADDRESS = 14
"""The byte of RAM that holds how far the chicken has come."""
START_HEIGHT, FAR_SIDE_HEIGHT = 6, 173
"""A step is 4 high and the chicken scores at 177, so each crossing has one step on the far side."""
PROBES = 20


class Sight(NamedTuple):
    image: NDArray[np.uint8]
    event: str | None
    game_over: bool


def watch(game: Atari, action: Action) -> Iterator[Sight]:
    """Hold `action` through one game after another."""
    while True:
        observation, _, over, *_ = game.step(game.actions.index(action))
        height = game.ale.getRAM()[HEIGHT_ADDRESS]
        event = "crossing" if height >= FAR_SIDE_HEIGHT else None
        if over:
            game.reset()
        yield Sight(quantise(observation[-1]), "start" if height == START_HEIGHT else event, over)


def _new_game(seed: int) -> Atari:
    game = Atari("freeway", DeepSettings())
    game.reset(seed=seed)
    return game


def probes(action: Action, event: str, seed: int) -> list[NDArray[np.uint8]]:
    """Frames of `event`, spread over one game of holding `action`."""
    sights = takewhile(lambda sight: not sight.game_over, watch(_new_game(seed), action))
    images = [sight.image for sight in sights if sight.event == event]
    return [images[index] for index in np.linspace(0, len(images) - 1, PROBES, dtype=int)]


def measure(wait_frames: int, up_frames: int, probe_every: int, seed: int) -> pd.DataFrame:
    """The `pseudo_count` of an `event` at each `frame` where it was `seen`, or else probed."""
    asked = {
        "start": probes(Action.NOOP, "start", seed + 1),
        "crossing": probes(Action.UP, "crossing", seed + 1),
    }
    game, model, rows = _new_game(seed), CTS(SCREEN), []
    for action, frames in [(Action.NOOP, wait_frames), (Action.UP, up_frames)]:
        for sight in islice(watch(game, action), frames // FRAMES_PER_STEP):
            count = pseudo_count(model.learn(sight.image))
            frame = model.images * FRAMES_PER_STEP
            if sight.event:
                rows.append((frame, sight.event, True, count))
            if frame % probe_every == 0:
                rows += [
                    (frame, event, False, pseudo_count(model.probe(image)))
                    for event, images in asked.items()
                    for image in images
                ]
    return pd.DataFrame(rows, columns=["frame", "event", "seen", "pseudo_count"])


def store(settings: dict[str, int], path: StrPath) -> None:
    about = {"settings": settings, "versions": storage.versions("ale-py", "numba")}
    storage.write_table(path, measure(**settings), KIND, about)
