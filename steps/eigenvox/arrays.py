"""The array types of every signature, and buffers that threads do not share."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Sums = dict[str, Array]  # an accumulator: those of several jobs add, name by name


class Samples(Protocol):
    """Audio that slices like an array. A long recording stays on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Array: ...


class per_thread[Value]:
    """Like cached_property, but each thread gets its own value. It is for buffers that every call overwrites."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self.make = make

    def __get__(self, owner: Any, kind: type | None = None) -> Value:
        values = vars(vars(owner).setdefault("_per_thread", threading.local()))
        if self.make.__name__ not in values:
            values[self.make.__name__] = self.make(owner)
        return values[self.make.__name__]
