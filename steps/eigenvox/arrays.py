"""The array types of every signature."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Sums = dict[str, Array]  # an accumulator: those of several jobs add, name by name
