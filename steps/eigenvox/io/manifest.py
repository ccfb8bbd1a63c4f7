"""model.json, which says what a model directory holds. Its paths are relative, so the directory can move."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from eigenvox.errors import EigenvoxError
from eigenvox.io.files import read_json, write_json
from eigenvox.io.versions import FORMAT, require_format

MANIFEST = "model.json"
CALIBRATION = "calibration.npz"
MODEL = "final.npz"
VECTORS = "vectors.ark"
SPEAKERS = "speakers"
SCORED_BY = "store/scored_by.json"  # in an experiment: the identity of the --model that made its scores
PART_FILES = (MODEL, VECTORS, f"{VECTORS}.json", SPEAKERS)


@dataclass(frozen=True)
class Manifest:
    identity: str  # of the trained parts: enrolments depend on those, and not on the calibration
    input: str  # "audio", or "feats.scp"
    calibrated: bool
    settings: dict[str, dict[str, str]]  # by system, in the order of the calibration's weights
    parts: dict[str, dict[str, dict[str, str]]]  # a directory for each system, partition and role

    @classmethod
    def read(cls, directory: Path) -> "Manifest":
        path = directory / MANIFEST
        if not path.is_file():
            raise EigenvoxError(
                f"{directory} is not a model directory, such as exp/default/model: it has no {MANIFEST}"
            )
        content = read_json(path)
        try:
            require_format(content.pop("format"), path)
            return cls(**content)
        except (AttributeError, KeyError, TypeError) as error:
            raise EigenvoxError(f"{path} is damaged: {error}") from None

    def write(self, directory: Path) -> None:
        write_json(directory / MANIFEST, {"format": FORMAT, **vars(self)})


@contextmanager
def new_model_directory(directory: Path) -> Iterator[Path]:
    """A directory to fill, which then takes the place of an earlier model, but of nothing else."""
    if directory.exists() and any(directory.iterdir()) and not (directory / MANIFEST).exists():
        raise EigenvoxError(f"{directory} holds something other than a model: move it away")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f".{directory.name}.", directory.parent) as scratch:
        fresh = Path(scratch, "new")
        fresh.mkdir()
        yield fresh
        if directory.exists():
            shutil.move(directory, Path(scratch, "old"))
        fresh.rename(directory)
