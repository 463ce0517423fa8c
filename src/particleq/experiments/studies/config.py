"""The section `studies` of the configuration."""

from typing import Any

from particleq.fields import Names
from particleq.schema import Section

DIFFERENCES = "protocol_differences"


class Studies(Section):
    protocol: str
    algorithms: Names
    differences_from: str | None
    """Each setting in which this protocol differs from `protocol` is switched alone."""
    sweeps: dict[str, list[Any]]
