#!/usr/bin/env python3
"""Write a training directory from a list of telephone calls, such as Switchboard's or an earlier SRE's.

A line is `file channel speaker gender [session]`, with a channel of A, B, 1 or 2. Relative paths start from
the list. U-law files compressed with shorten are read through sph2pipe.
"""

import bootstrap

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from corpus import refuse_case_variants, write_train
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.store.directories import new_directory
from eigenvox.tables.text import read_lines
from sheet import Row, listed_utterances

LINE = re.compile(
    r"(?P<file>.+?\.sph)\s+(?P<channel>\S+)\s+(?P<speaker>\S+)\s+(?P<gender>\S+)(\s+(?P<session>\S+))?", re.IGNORECASE
)


def main(calls: Annotated[Path, "the list"], out: Annotated[Path, "the Kaldi data directory to write"]) -> None:
    utterances = listed_utterances(calls, read_calls(calls))
    if not utterances:
        raise EigenvoxError(f"{calls} lists no recording")
    refuse_case_variants(utterances)
    with new_directory(out, [calls]) as folder:
        write_train(folder, utterances)


def read_calls(path: Path) -> Iterator[Row]:
    for number, line in read_lines(path):
        if not line.startswith("#"):
            if not (match := LINE.fullmatch(line)):
                raise EigenvoxError(f"{path}:{number}: expected `file.sph channel speaker gender [session]`")
            yield number, match.groupdict("")


if __name__ == "__main__":
    run(main)
