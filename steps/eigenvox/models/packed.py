"""Symmetric matrices as flat triangles, in LAPACK's rectangular full packed (RFP) layout.

A weighted sum of triangles is a matrix product at half the cost of full matrices, and LAPACK factorises
and inverts RFP at full speed, so nothing is ever unpacked. Functions named `..._in_place` take float32 rows.
"""

import numpy as np
import scipy  # loads scipy.linalg on first use, which steps that only read a model never make

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError


def size(rank: int) -> int:
    return rank * (rank + 1) // 2


def diagonal_places(rank: int) -> Array:
    return np.flatnonzero(scipy.linalg.lapack.strttf(np.eye(rank, dtype=np.float32))[0])


def unpack(triangle: Array, rank: int) -> Array:
    upper = np.triu(scipy.linalg.lapack.dtfttr(rank, triangle)[0])
    return upper + np.triu(upper, 1).T


def gram_in_place(rows: Array, triangle: Array, keep: float = 0) -> None:
    """triangle = rowsᵀ rows + keep * triangle."""
    scipy.linalg.lapack.ssfrk(rows.shape[1], len(rows), 1, rows.T, keep, triangle, overwrite_c=True)


def solve_in_place(triangle: Array, vector: Array) -> None:
    """Leave the Cholesky factor in `triangle`, and triangle⁻¹ vector in `vector`."""
    if scipy.linalg.lapack.spftrf(len(vector), triangle, overwrite_a=True)[1]:
        raise EigenvoxError("a precision matrix is not positive definite: are these statistics?")
    scipy.linalg.lapack.spftrs(len(vector), triangle, vector[:, None], overwrite_b=True)


def invert_in_place(factor: Array, rank: int) -> None:
    scipy.linalg.lapack.spftri(rank, factor, overwrite_a=True)


def solve_rows(triangle: Array, rows: Array) -> Array | None:
    """rows triangle⁻¹ in float64, or None where the triangle is singular."""
    factor, singular = scipy.linalg.lapack.dpftrf(rows.shape[1], triangle)
    return None if singular else scipy.linalg.lapack.dpftrs(rows.shape[1], factor, rows.T)[0].T


def add_product_in_place(total: Array, left: Array, right: Array) -> None:
    """total += leftᵀ right, without a temporary as large as the total."""
    scipy.linalg.blas.sgemm(1, right.T, left.T, 1, total.T, trans_b=True, overwrite_c=True)
