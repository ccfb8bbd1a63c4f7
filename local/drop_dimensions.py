#!/usr/bin/env python3
"""An example of a step of your own: remove the leading dimensions of every i-vector or feature frame.

It knows nothing of experiments. It reads a table from one directory and writes one of the same name to another.
docs/experiments.md shows the line that puts it into run.sh.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.options import Range
from eigenvox.tables.archives import read_arrays, write_arrays


def main(
    source: Annotated[Path, "the directory to read"],
    out: Annotated[Path, "the directory to write"],
    *,
    table: Annotated[str, "the table's name: feats or ivector"] = "feats",
    count: Annotated[int, "how many dimensions to remove; the first of a frame is C0", Range(0)] = 1,
) -> None:
    with write_arrays(f"ark,scp:{out / table}.ark,{out / table}.scp") as write:
        for key, array in read_arrays(f"scp:{source / table}.scp"):
            write(key, array[..., count:])


if __name__ == "__main__":
    run(main)
