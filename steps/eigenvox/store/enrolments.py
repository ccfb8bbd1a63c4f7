"""An enrolled speaker, as a file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.store.models import load_model, save_model
from eigenvox.store.writers import sole_writer

OWNER_ONLY = 0o600  # An enrolment is a voice print.


@dataclass(frozen=True)
class Enrolment:
    kind: ClassVar[str] = "speaker's enrolment"

    vector: Array  # the systems' model vectors, end to end
    speech_seconds: float
    gender: str  # of the models that made it, or "pooled"
    model_identity: str
    # What each system observed of the recordings, so that more can be added. Format 1 has neither.
    observed: Array | None = None  # the values, end to end
    shapes: Array | None = None  # for each system: observations, rows (0 for a vector) and columns
    # What scoring would otherwise compute for each enrolment on each call. Adaptation puts it out of date.
    sketch: Array | None = None
    model_state: str | None = None
    fingerprints: Array | None = None  # of the recordings, so that none counts twice. Formats 1 and 2 have none.

    @classmethod
    def of(cls, vector: Array, seconds: float, gender: str, identity: str, observations: Sequence[Array]) -> Enrolment:
        """`observations` has a stack of them for each system."""
        shapes = np.array(
            [stack.shape if stack.ndim == 3 else (len(stack), 0, stack.shape[1]) for stack in observations]
        )
        observed = np.concatenate([stack.ravel() for stack in observations], dtype=np.float32)
        return cls(vector, seconds, gender, identity, observed, shapes)

    @property
    def observations(self) -> list[Array]:
        if self.observed is None or self.shapes is None:
            raise EigenvoxError(
                "this enrolment has format 1, so it holds nothing of its recordings: enrol them all with --replace"
            )
        shapes = [tuple(filter(None, shape)) for shape in self.shapes.tolist()]
        pieces = np.split(self.observed, np.cumsum(list(map(math.prod, shapes)))[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def save(self, path: str | PathLike[str], replace: bool = False) -> None:
        """A new file is readable by its owner alone, and a replaced one keeps its mode."""
        write_enrolment(Path(path), lambda: self, replace)

    @staticmethod
    def load(path: str | PathLike[str]) -> Enrolment:
        return load_model(Path(path), Enrolment).model


def write_enrolment(path: Path, make: Callable[[], Enrolment], replace: bool) -> Enrolment:
    """No other process changes the file while `make` runs, so `make` may build on it."""
    target = path.resolve()
    with sole_writer(target):
        require_room(path, replace)
        enrolment = make()
        save_model(target, enrolment, {}, path.stat().st_mode & 0o777 if path.exists() else OWNER_ONLY)
    return enrolment


def load_for_scoring(path: Path) -> Enrolment:
    """Without the observations, which scoring does not need."""
    return load_model(path, Enrolment, without=("observed", "shapes", "fingerprints")).model


def require_room(path: Path, replace: bool) -> None:
    """Only an enrolment is ever replaced, so a forgotten argument cannot cost a recording."""
    if not path.exists():
        return
    try:
        load_for_scoring(path)
    except EigenvoxError:
        raise EigenvoxError(f"{path} exists and is not an enrolment: name another file") from None
    if not replace:
        raise EigenvoxError(
            f"{path} exists. Give --add to add these recordings to it, or --replace to start again "
            "(in Python, save it with replace=True)."
        )
