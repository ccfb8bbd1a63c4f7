"""A matrix whose columns are each zero outside a few neighbouring rows, as those of a filter bank are."""

import numpy as np

from eigenvox.arrays import Array

BLOCK_COLUMNS = 16  # They fill a vector register. Fewer would skip more zeros, and multiply more slowly.


class Banded:
    def __init__(self, matrix: Array) -> None:
        self.width, self.blocks = matrix.shape[1], []
        for first in range(0, self.width, BLOCK_COLUMNS):
            columns = slice(first, first + BLOCK_COLUMNS)
            used = np.flatnonzero(matrix[:, columns].any(axis=1))
            rows = slice(min(used, default=0), max(used, default=0) + 1)
            self.blocks.append((rows, columns, np.ascontiguousarray(matrix[rows, columns], np.float32)))

    def apply(self, vectors: Array, out: Array | None = None) -> Array:
        """vectors @ matrix, in a half to a fifth of the operations."""
        out = np.empty((len(vectors), self.width), np.float32) if out is None else out
        for rows, columns, block in self.blocks:
            np.matmul(vectors[:, rows], block, out=out[:, columns])
        return out
