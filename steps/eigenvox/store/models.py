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
from typing import Any

import numpy as np

from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import atomic
from eigenvox.store.versions import FORMAT, UNSTORED_FIELDS, require_format

HEADER = "header.json"

Origin = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Stored[Model]:
    model: Model
    origin: Origin
    identity: str  # changes with any byte of the model
    path: Path

    def require(self, origin: Origin, source: object) -> None:
        require_same_origin(self.origin, self.path, origin, source)


def save_model(path: Path, model: Any, origin: Origin, mode: int | None = None) -> None:
    with atomic(path, mode) as stream, zipfile.ZipFile(stream, "w") as archive:
        _write(archive, "", model, origin)


def load_model[Model](path: Path, *kinds: type[Model], without: Container[str] = ()) -> Stored[Model]:
    stream = path.open("rb")
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            classes: dict[str, Any] = {kind.kind: kind for kind in kinds}  # type: ignore[attr-defined]

            def read(folder: str) -> tuple[Any, Origin]:
                header = json.loads(archive.read(folder + HEADER))
                require_format(header["format"], path)
                if header["kind"] not in classes:
                    raise EigenvoxError(f"{path} holds a {header['kind']}, not a {' or '.join(classes)}")
                kind = classes[header["kind"]]
                required = (field.name for field in dataclasses.fields(kind) if field.default is dataclasses.MISSING)
                values = dict.fromkeys(required) | UNSTORED_FIELDS.get((header["format"], header["kind"]), {})
                values |= {name: _read(archive, folder + name) for name in header["arrays"] if name not in without}
                values |= {name: read(f"{folder}{name}/")[0] for name in header.get("models", ())}
                return kind(**values), header["origin"]

            checksums = str([(member.filename, member.CRC) for member in archive.infolist()])
            return Stored(*read(""), hashlib.sha256(checksums.encode()).hexdigest()[:12], path)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise EigenvoxError(f"{path} is not a whole eigenvox model: {error}") from None


def require_same_origin(ours: Mapping[str, Any], name: object, theirs: Mapping[str, Any], other: object) -> None:
    """Only what both state can be compared: Kaldi's tables state nothing."""
    differences = [f"{key}: {ours[key]} and {theirs[key]}" for key in ours if theirs.get(key, ours[key]) != ours[key]]
    if differences:
        raise EigenvoxError(f"{name} and {other} were made differently:{listing(differences)}")


def _write(archive: zipfile.ZipFile, folder: str, model: Any, origin: Origin) -> None:
    """A field that is itself a model gets a folder in the archive."""
    names = (field.name for field in dataclasses.fields(model))
    values = {name: value for name in names if (value := getattr(model, name)) is not None}
    models = [name for name, value in values.items() if dataclasses.is_dataclass(value)]
    arrays = [name for name in values if name not in models]
    header = {"format": FORMAT, "kind": model.kind, "arrays": arrays, "models": models, "origin": origin}
    archive.writestr(zipfile.ZipInfo(folder + HEADER), json.dumps(header, indent=1))
    for name in arrays:
        with archive.open(f"{folder}{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.asarray(values[name]), allow_pickle=False)
    for name in models:
        _write(archive, f"{folder}{name}/", values[name], {})


def _read(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
    return array if array.ndim else array.item()
