#!/usr/bin/env python3
"""Write a --data directory from a CSV file that lists recordings.

The header names the columns, in any order: file and speaker, and optionally channel (1, 2, A or B),
session and gender. A part of a file has a start and an end or duration in seconds, or a start and a stop in
samples. Headings such as filename, wav, spk_id and offset work too. Relative paths start from the CSV file.
Some speakers are held out for evaluation.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from protocol import SplitOptions, write_split
from sheet import listed_utterances, read_sheet

REQUIRED, OPTIONAL = ("file", "speaker"), ("channel", "session", "gender", "start", "end", "stop", "duration")


def main(
    csv: Annotated[Path, "the list of recordings"],
    out: Annotated[Path, "the directory to write"],
    *,
    options: SplitOptions,
) -> None:
    rows = list(read_sheet(csv, REQUIRED))
    if unused := sorted({name for _, row in rows for name in row} - {"", *REQUIRED, *OPTIONAL}):
        log.info(f"ignored the columns {', '.join(unused)}; the optional ones are {', '.join(OPTIONAL)}")
    write_split(csv, out, listed_utterances(csv, rows), options)


if __name__ == "__main__":
    run(main)
