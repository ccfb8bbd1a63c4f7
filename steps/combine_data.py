#!/usr/bin/env python3
"""Merge Kaldi data directories, with every table and CTM. A key with two different values is an error."""

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.io.datadir import combine, read_data_dir, refuse_overwrite, write_data_dir


def main(
    *directories: Annotated[Path, "the directories to merge, and last the one to write"],
    overwrite: Annotated[bool, "replace the tables of an output that exists"] = False,
) -> None:
    *sources, out = directories
    # Kaldi's combine_data.sh takes the output first, so out of habit the last name may be an input.
    if not overwrite and any(out.glob("*")):
        raise EigenvoxError(f"the output, {out}, is not empty: name a new one last, or add --overwrite true")
    if not sources:
        raise EigenvoxError("name the directories to merge, and then the one to write")
    refuse_overwrite(sources, [out])
    combined, partial = combine({path: read_data_dir(path) for path in sources})
    write_data_dir(out, combined)
    for name in partial:
        log.info(f"left out {name}, which covers only some of the directories")
    log.info(f"wrote {len(combined.utterances)} utterances to {out}")


if __name__ == "__main__":
    run(main)
