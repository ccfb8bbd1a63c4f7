"""An enrolled speaker, as a file."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import ClassVar

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.io.models import load_model, save_model


@dataclass(frozen=True)
class Enrolment:
    kind: ClassVar[str] = "speaker's enrolment"

    vector: Array  # the systems' model vectors, end to end
    speech_seconds: float
    gender: str  # of the models that made it, or "pooled"
    model_identity: str

    def save(self, path: str | PathLike[str]) -> None:
        """Replaces an enrolment, and no other file: a forgotten argument must not cost a recording."""
        if Path(path).exists():
            try:
                Enrolment.load(path)
            except EigenvoxError:
                raise EigenvoxError(f"{path} exists and is not an enrolment: name another file") from None
        save_model(Path(path), self, {})

    @staticmethod
    def load(path: str | PathLike[str]) -> "Enrolment":
        return load_model(Path(path), Enrolment).model
