"""Enrolments and models in service are written by one process at a time, and whole or not at all."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigenvox.errors import EigenvoxError
from eigenvox.store.files import partial_beside


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait for other writers in the path's folder, and then clear what a killed one left of this path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        is_leftover = re.compile(rf"\.{re.escape(path.name)}\.\w{{8,12}}\.partial").fullmatch
        for leftover in [entry for entry in path.parent.iterdir() if is_leftover(entry.name)]:
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        yield
    finally:
        os.close(folder)


def require_new(directory: Path) -> None:
    if directory.exists():
        raise EigenvoxError(f"{directory} exists: name a new directory")


@contextmanager
def new_model(directory: Path) -> Iterator[Path]:
    """Yield a directory to fill, which then becomes `directory`."""
    with sole_writer(directory):
        require_new(directory)
        partial = partial_beside(directory)
        partial.mkdir()
        try:
            yield partial
            partial.rename(directory)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
