#!/usr/bin/env python3
"""Baum-Welch statistics: for each utterance a row for each Gaussian, holding N and then s."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.settings import StatsBits, StatsSettings
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.statistics import StatsTable


def main(
    ubm: Annotated[Path, "model"],
    feats: Annotated[str, "rspecifier"],
    stats: Annotated[str, "wspecifier"],
    *,
    bits: StatsBits = "32",
    settings: StatsSettings,
) -> None:
    table = StatsTable(feats, ubm, settings)
    with write_arrays(stats, table.origin, int(bits)) as write:
        for key, matrix in table:
            write(key, matrix)


if __name__ == "__main__":
    run(main)
