"""Model files: a NumPy .npz archive of the model's fields, with a header.json in it.

The header holds the format version, the kind of model, and its origin: the front-end settings and the
identities of the models that it was trained on. Tables carry an origin too, and the two must agree.
"""

import dataclasses
import hashlib
import json
import zipfile
import zlib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import atomic
from eigenvox.store.versions import FORMAT, FORMAT_1_FIELDS, require_format

HEADER = "header.json"

Origin = dict[str, Any]
Model = TypeVar("Model", covariant=True)


@dataclasses.dataclass(frozen=True)
class Stored(Generic[Model]):
    model: Model
    origin: Origin
    identity: str  # changes with any byte of the model
    path: Path

    def require(self, origin: Origin, source: object) -> None:
        require_same_origin(self.origin, self.path, origin, source)


def save_model(path: Path, model: Any, origin: Origin, mode: int | None = None) -> None:
    arrays = {name: value for name in _fields(model) if (value := getattr(model, name)) is not None}
    header = {"format": FORMAT, "kind": model.kind, "arrays": list(arrays), "origin": origin}
    with atomic(path, mode) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1))
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)


def load_model(path: Path, *kinds: type[Model], without: Container[str] = ()) -> Stored[Model]:
    classes: dict[str, Any] = {kind.kind: kind for kind in kinds}  # type: ignore[attr-defined]
    stream = path.open("rb")
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            header = json.loads(archive.read(HEADER))
            require_format(header["format"], path)
            if header["kind"] not in classes:
                raise EigenvoxError(f"{path} holds a {header['kind']}, not a {' or '.join(classes)}")
            kind = classes[header["kind"]]
            unstored = FORMAT_1_FIELDS.get(header["kind"], {}) if header["format"] == 1 else {}
            model = kind(
                **dict.fromkeys(_fields(kind))
                | unstored
                | {name: _read(archive, name) for name in header["arrays"] if name not in without}
            )
            checksums = str([(member.filename, member.CRC) for member in archive.infolist()])
            return Stored(model, header["origin"], hashlib.sha256(checksums.encode()).hexdigest()[:12], path)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise EigenvoxError(f"{path} is not a whole eigenvox model: {error}") from None


def require_same_origin(ours: Mapping[str, Any], name: object, theirs: Mapping[str, Any], other: object) -> None:
    """Only what both state can be compared: Kaldi's tables state nothing."""
    differences = [f"{key}: {ours[key]} and {theirs[key]}" for key in ours if theirs.get(key, ours[key]) != ours[key]]
    if differences:
        raise EigenvoxError(f"{name} and {other} were made differently:{listing(differences)}")


def _fields(model: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(model)]


def _read(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
    return array if array.ndim else array.item()
