#!/usr/bin/env python3
"""The E-step of T, V, U, P, D or a PPCA dictionary, on one job's statistics. update_model.py sums the accumulators."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.ppca import Ppca
from eigenvox.models.stats import batches
from eigenvox.models.subspace import Subspace
from eigenvox.store.accumulators import write_sums
from eigenvox.store.models import Stored
from eigenvox.tables.statistics import StatsTable


def main(
    model: Annotated[Path, "the current model"],
    stats: Annotated[str, "rspecifier"],
    accumulator: Annotated[Path, "file to write"],
) -> None:
    table = StatsTable(stats)
    stored: Stored[Subspace | Ppca | Diagonal] = table.load(model, Subspace, Ppca, Diagonal)
    write_sums(accumulator, stored.model.accumulate(batch for _, batch in batches(table)), stored.identity)


if __name__ == "__main__":
    run(main)
