"""The one way to write an output: whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from eigenvox.errors import EigenvoxError


@contextmanager
def atomic(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """Write under a name of our own, then rename, so that two copies of one job cannot mix their bytes."""
    if path.is_char_device() or path.is_fifo() or path.parent == Path("/dev"):
        with path.open("wb") as stream:
            yield stream
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        if mode is not None:  # before it holds anything
            partial.touch(0o600)
        with partial.open("wb") as stream:
            yield stream
        if mode is not None:
            partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def partial_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")


def copy_file(source: Path, path: Path) -> None:
    with source.open("rb") as original, atomic(path) as stream:
        shutil.copyfileobj(original, stream)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as stream:
        stream.write(text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, default=str) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise EigenvoxError(f"{path} is not valid JSON: {error}") from None


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
