"""Batches of Baum-Welch statistics. One utterance's are a (C, 1 + F) matrix: N, then s."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.sizes import BATCH


class Stats(NamedTuple):
    counts: Array  # N, (batch, C, 1); with a diagonal term integrated out, (batch, C, F)
    sums: Array  # s, (batch, C, F)

    @classmethod
    def stack(cls, matrices: Sequence[Array]) -> Stats:
        stacked = np.stack(matrices, dtype=np.float32)
        return cls(stacked[:, :, :1].copy(), stacked[:, :, 1:].copy())

    def matrices(self) -> Array:
        return np.concatenate(self, axis=2)

    def centred_on(self, offsets: Array) -> Stats:
        """The statistics about the UBM's means moved by `offsets`."""
        return Stats(self.counts, self.sums - self.counts * offsets)

    def map_offsets(self, relevance: float) -> Array:
        return self.sums / (self.counts + np.float32(relevance))


def flat(supervectors: Array) -> Array:
    """From (batch, C, F) to (batch, CF)."""
    return supervectors.reshape(len(supervectors), -1)


def batches(keyed: Iterable[tuple[str, Array]], size: int = BATCH) -> Iterator[tuple[list[str], Stats]]:
    """Fresh memory is slow, so each batch overwrites the one before."""
    entries = iter(keyed)
    if (first := next(entries, None)) is None:
        return
    count, width = first[1].shape
    counts, sums = np.empty((size, count, 1), np.float32), np.empty((size, count, width - 1), np.float32)
    entries = chain([first], entries)
    while True:
        keys = []
        for row, (key, matrix) in enumerate(islice(entries, size)):
            counts[row], sums[row] = matrix[:, :1], matrix[:, 1:]
            keys.append(key)
        if not keys:
            return
        yield keys, Stats(counts[: len(keys)], sums[: len(keys)])
