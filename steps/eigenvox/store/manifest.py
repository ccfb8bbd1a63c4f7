"""model.json, which says what a model directory holds. Its paths are relative, so the directory can move."""

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from eigenvox.errors import EigenvoxError
from eigenvox.store.files import copy_file, digest, file_digest, read_json, write_json
from eigenvox.store.versions import FORMAT, FORMAT_1_SETTINGS, FORMAT_2_SETTINGS, require_format

MANIFEST = "model.json"
CALIBRATION = "calibration.npz"
MODEL = "final.npz"
VECTORS = "vectors.ark"
SPEAKERS = "speakers"
PART_FILES = (MODEL, VECTORS, f"{VECTORS}.json", SPEAKERS)
EARLIER_MODELS = "earlier_models"  # beside a model that retraining has replaced
RESTORE = "copy the model again from where it was trained"


@dataclass(frozen=True)
class Manifest:
    identity: str  # enrolments carry it, and a recalibrated or adapted copy keeps it
    input: str  # "audio", or the table that the model was trained on instead
    calibrated: bool
    systems: list[str]  # in the order of the calibration's weights
    settings: dict[str, dict[str, str]]  # by system
    parts: dict[str, dict[str, dict[str, str]]]  # a directory for each system, gender and role
    checksums: dict[str, str] = field(default_factory=dict)  # of every other file
    format: int = FORMAT
    adapted: bool = False  # to a site

    @classmethod
    def read(cls, directory: Path) -> Manifest:
        """Also checks that every file is the one that the model was published with."""
        path = directory / MANIFEST
        if not path.is_file():
            raise EigenvoxError(
                f"{directory} is not a model directory, such as exp/default/model: it has no {MANIFEST}"
            )
        content = read_json(path)
        try:
            require_format(content["format"], path)
            if content["format"] == 1:
                return cls._from_format_1(content, directory)
            if content.pop("checksum") != digest(content):
                raise EigenvoxError(f"{path} has been changed: {RESTORE}")
            manifest = cls(**content)
        except (AttributeError, KeyError, TypeError) as error:
            raise EigenvoxError(f"{path} is damaged ({error}): {RESTORE}") from None
        for name, wanted in manifest.checksums.items():
            if not (directory / name).is_file() or checksum(directory / name) != wanted:
                raise EigenvoxError(f"{directory / name} is missing, damaged or from another model: {RESTORE}")
        return manifest._with_unstored(FORMAT_2_SETTINGS) if manifest.format == 2 else manifest

    def write(self, directory: Path) -> None:
        """Seal the files that are in the directory now."""
        files = [*self.part_files(directory), *([directory / CALIBRATION] if self.calibrated else [])]
        checksums = {file.relative_to(directory).as_posix(): checksum(file) for file in files}
        content = vars(replace(self, checksums=checksums, format=FORMAT))
        write_json(directory / MANIFEST, content | {"checksum": digest(content)})

    def write_copy(self, source: Path, directory: Path) -> None:
        """Seal a directory that holds some new parts, after copying the others from the model in `source`."""
        for file in self.part_files(source):
            copy_file(file, directory / file.relative_to(source))
        if Manifest.read(source).identity != self.identity:
            raise EigenvoxError(f"{source} has been replaced since it was opened: open it again")
        self.write(directory)

    def part_files(self, directory: Path) -> list[Path]:
        folders = {folder for genders in self.parts.values() for roles in genders.values() for folder in roles.values()}
        return [
            file for folder in sorted(folders) for name in PART_FILES if (file := directory / folder / name).exists()
        ]

    @classmethod
    def _from_format_1(cls, content: dict[str, Any], directory: Path) -> Manifest:
        """Format 1 has one checksum for all its parts, and keeps the order of its systems only as the order of keys."""
        manifest = cls(**content, systems=list(content["settings"]))
        if len(manifest.systems) > 1 and next(iter(content)) != "format":
            raise EigenvoxError(f"{directory / MANIFEST} has format 1, and its keys have been reordered: {RESTORE}")
        files = manifest.part_files(directory)
        if digest([manifest.settings, sorted(map(file_digest, files))]) != manifest.identity:
            names = ", ".join([MANIFEST, *(str(file.relative_to(directory)) for file in files)])
            raise EigenvoxError(f"one of these files of {directory} is damaged, or one is missing: {names}; {RESTORE}")
        return manifest._with_unstored(FORMAT_1_SETTINGS | FORMAT_2_SETTINGS)

    def _with_unstored(self, unstored: dict[str, str]) -> Manifest:
        return replace(self, settings={name: unstored | stored for name, stored in self.settings.items()})


def earlier_model(directory: Path, identity: str) -> Path | None:
    """The model with this identity, if retraining has moved it aside."""
    manifests = sorted((directory.parent / EARLIER_MODELS).glob(f"*/{MANIFEST}"), reverse=True)
    return next((path.parent for path in manifests if f'"{identity}"'.encode() in path.read_bytes()), None)


def checksum(path: Path) -> str:
    """The size and CRC-32, which is quick enough to check whenever a model is opened."""
    total = 0
    with path.open("rb") as stream:
        while piece := stream.read(2**20):
            total = zlib.crc32(piece, total)
        return f"{stream.tell()}-{total:08x}"
