"""The section `deep_explorers.freeway` of the configuration."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from particleq.deep.games import FRAMES_PER_STEP
from particleq.errors import UserError
from particleq.schema import Section

Frames = Annotated[int, Field(gt=0, multiple_of=FRAMES_PER_STEP)]


class Freeway(Section):
    """The chicken waits, and then holds UP."""

    wait_frames: Frames
    up_frames: Frames
    probe_every: Frames
    seed: NonNegativeInt

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.wait_frames % self.probe_every or self.up_frames % self.probe_every:
            raise UserError("wait_frames and up_frames must be multiples of probe_every")
        return self
