#!/usr/bin/env python3
"""Encode statistics, or with --ubm features, as i-vectors. Every encoding works with every dictionary."""

import bootstrap

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.cli import run
from eigenvox.models.dictionary import encoder
from eigenvox.models.ppca import Ppca
from eigenvox.models.stats import batches
from eigenvox.models.subspace import Subspace
from eigenvox.settings import EncodingSettings, StatsSettings
from eigenvox.store.models import Stored
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.statistics import UBM_HELP, StatsTable


def main(
    dictionary: Annotated[Path, "an FA or PPCA dictionary"],
    stats: Annotated[str, "rspecifier"],
    ivectors: Annotated[str, "wspecifier"],
    *,
    ubm: Annotated[Path | None, UBM_HELP] = None,
    settings: EncodingSettings,
    stats_settings: StatsSettings,
) -> None:
    table = StatsTable(stats, ubm, stats_settings)
    stored: Stored[Subspace | Ppca] = table.load(dictionary, Subspace, Ppca)
    encode = encoder(stored.model, settings)
    with write_arrays(ivectors, {**table.origin, "dictionary": stored.identity, **asdict(settings)}) as write:
        for keys, batch in batches(table):
            for key, ivector in zip(keys, encode(batch).astype(np.float32), strict=True):
                write(key, ivector)


if __name__ == "__main__":
    run(main)
