"""Several systems' scores for one trial list."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.io.trials import Trials, read_scores


def read_systems(paths: Sequence[Path], trials: Trials) -> Array:
    """(trials, systems)."""
    if not paths:
        raise EigenvoxError("name at least one score file, and then the output")
    return np.column_stack([read_scores(path, trials) for path in paths])
