"""Accumulator files: a line of JSON, then raw arrays, so that they can be summed a piece at a time."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eigenvox.arrays import Sums
from eigenvox.errors import EigenvoxError
from eigenvox.store.files import atomic

PIECE = 2**18


def write_sums(path: Path, sums: Sums, model_identity: str) -> None:
    with atomic(path) as stream:
        stream.write(_header(sums, model_identity))
        for array in sums.values():
            stream.write(array.reshape(-1).data)


def add_sums(total: Sums, paths: Sequence[Path], model_identity: str) -> Sums:
    """Add the files to `total`, which starts as the model's accumulator of nothing."""
    header = _header(total, model_identity)
    for path in paths:
        with path.open("rb") as stream:
            if stream.read(len(header)) != header:
                raise EigenvoxError(f"{path} is not an accumulator of this model")
            for values in (array.reshape(-1) for array in total.values()):
                buffer = np.empty(min(PIECE, len(values)), values.dtype)
                for start in range(0, len(values), PIECE):
                    piece = buffer[: len(values) - start]
                    if stream.readinto(piece.data) != piece.nbytes:
                        raise EigenvoxError(f"{path} is cut short")
                    values[start : start + PIECE] += piece
    return total


def _header(sums: Sums, model_identity: str) -> bytes:
    layout = {name: [array.dtype.str, array.shape] for name, array in sums.items()}
    return json.dumps({"model": model_identity, "arrays": layout}).encode() + b"\n"
