#!/usr/bin/env python3
"""Merge Kaldi data directories, with every table and CTM. A key with two different values is an error."""

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.io.datadir import combine, read_data_dir, refuse_overwrite, write_data_dir


def main(
    *directories: Annotated[Path, "two or more directories to merge, and last the one to write"],
) -> None:
    *sources, out = directories
    # With the output forgotten, the last input would be taken for it.
    if len(sources) < 2:
        raise EigenvoxError("name two or more directories to merge, and then the one to write")
    refuse_overwrite(sources, [out])
    combined, partial = combine({path: read_data_dir(path) for path in sources})
    write_data_dir(out, combined)
    for name in partial:
        log.info(f"left out {name}, which covers only some of the directories")
    log.info(f"wrote {len(combined.utterances)} utterances to {out}")


if __name__ == "__main__":
    run(main)
