"""Write a directory whole or not at all, and never over anything that the same command did not write."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import file_digest, read_json, write_json

RECORD = ".prepared"  # names the script and inputs that made a directory, and holds a digest of each file
ADVICE = "name a new directory, or delete this one yourself"


@contextmanager
def new_directory(out: Path, inputs: Iterable[Path] = (), any_inputs: bool = False) -> Iterator[Path]:
    """Yield an empty directory to fill, which then takes the place of `out`.

    `out` must be absent, empty, or the unedited output of the running script. It must also have been made from
    the same `inputs`, unless `any_inputs`, so that swapped arguments cannot destroy an earlier step's output.
    """
    out = out.resolve()
    sources = sorted({_escaped(os.path.relpath(path.resolve(), out)) for path in inputs})
    origin = {"script": Path(sys.argv[0]).name, "inputs": sources}
    _refuse_unless_ours(out, origin, any_inputs)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", suffix=".partial", dir=out.parent) as scratch:
        fresh = Path(scratch, "new")
        fresh.mkdir()
        yield fresh
        write_json(fresh / RECORD, origin | {"files": _digests(fresh)})
        _refuse_unless_ours(out, origin, any_inputs)
        if out.exists():
            out.rename(Path(scratch, "old"))
        fresh.rename(out)


def _refuse_unless_ours(out: Path, origin: dict[str, Any], any_inputs: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        record = read_json(out / RECORD)
        script, inputs, written = record["script"], record["inputs"], dict(record["files"])
    except EigenvoxError, OSError, LookupError, TypeError, ValueError:
        script = None
    if script != origin["script"]:
        raise EigenvoxError(f"the output, {out}, exists and was not made by this script: {ADVICE}")
    if inputs != origin["inputs"] and not any_inputs:
        earlier = ", ".join(os.path.normpath(out / unquote(name)) for name in inputs)
        raise EigenvoxError(f"the output, {out}, was made from other inputs ({earlier}): {ADVICE}")
    if changed := [unquote(name) for name, digest in _digests(out).items() if written.get(name) != digest]:
        raise EigenvoxError(f"the output, {out}, holds files that were added or edited: {ADVICE}{listing(changed)}")


def _digests(folder: Path) -> dict[str, str]:
    """The files that Finder leaves in every folder that it shows are nobody's work."""
    paths = (path for path in sorted(folder.rglob("*")) if path != folder / RECORD and path.name != ".DS_Store")
    return {_escaped(path.relative_to(folder)): file_digest(path) if path.is_file() else "" for path in paths}


def _escaped(path: str | Path) -> str:
    """A file name need not be UTF-8, but the record is."""
    return quote(os.fsencode(path))
