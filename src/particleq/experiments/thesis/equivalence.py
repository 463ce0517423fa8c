"""When a curve of ours counts as the authors' curve."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

MARGIN = 0.05
"""A share of the way from random play to the best policy.

The claims call a task solved within a tenth of the best score. Half of that cannot turn an agent
at the optimum into one that fails, and is a twentieth of the height of a figure. It was fixed
before any run of the target `replication`, and is no setting, so that it is never fitted to one.
"""

SIZE_VERDICTS = EQUIVALENT, UNDECIDED, DIFFERENT = "equivalent", "undecided", "different"


def size_verdicts(low: ArrayLike, high: ArrayLike) -> NDArray[np.str_]:
    """Whether each 95% interval of a difference lies within the margin, beyond it, or across it."""
    low, high = np.asarray(low), np.asarray(high)
    within, beyond = (low > -MARGIN) & (high < MARGIN), (low > MARGIN) | (high < -MARGIN)
    return np.select([within, beyond], [EQUIVALENT, DIFFERENT], UNDECIDED)
