#!/usr/bin/env python3
"""Merge Kaldi data directories, with every table and CTM. A key with two different values is an error."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.store.directories import new_directory
from eigenvox.tables.datadir import combine, read_data_dir, refuse_overwrite, write_data_dir


def main(
    *directories: Annotated[Path, "the directories to merge, and last the one to write"],
    overwrite: Annotated[bool, "replace an unedited output that this script made from other directories"] = False,
) -> None:
    *sources, out = directories
    if not sources:
        raise EigenvoxError("name the directories to merge, and then the one to write")
    refuse_overwrite(sources, [out])
    combined, partial = combine({path: read_data_dir(path) for path in sources})
    # Kaldi's combine_data.sh takes the output first, so out of habit the last name may be an input.
    with new_directory(out, sources, any_inputs=overwrite) as folder:
        write_data_dir(folder, combined)
    for name in partial:
        log.info(f"left out {name}, which covers only some of the directories")
    log.info(f"wrote {len(combined.utterances)} utterances to {out}")


if __name__ == "__main__":
    run(main)
