#!/usr/bin/env python3
"""Turn statistics into JFA test vectors or, with --spk2utt, into model vectors. A score is the product of the two.

Tests depend on --remove alone, so systems can share them.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.cli import run
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.jfa import Jfa
from eigenvox.models.stats import batches
from eigenvox.settings import JfaModelSettings, StatsSettings
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.statistics import UBM_HELP, StatsTable
from eigenvox.tables.text import read_groups


def main(
    stats: Annotated[str, "rspecifier"],
    vectors: Annotated[str, "wspecifier"],
    *,
    spk2utt: Annotated[Path | None, "each model's utterances, whose statistics are pooled"] = None,
    keep: Annotated[tuple[Path, ...], "a subspace to keep; may repeat"] = (),
    remove: Annotated[tuple[Path, ...], "a subspace to remove; may repeat"] = (),
    trained_diagonal: Annotated[Path | None, "D, for --diagonal jfa"] = None,
    ubm: Annotated[Path | None, UBM_HELP] = None,
    settings: JfaModelSettings,
    stats_settings: StatsSettings,
) -> None:
    table = StatsTable(stats, ubm, stats_settings)
    trained = table.load(trained_diagonal, Diagonal).model if trained_diagonal else None
    jfa = Jfa(table.subspace(keep), table.subspace(remove), trained, settings)
    entries = log.progress(table.pooled(read_groups(spk2utt))) if spk2utt else table
    with write_arrays(vectors, table.origin) as write:
        for keys, batch in batches(entries):
            made = jfa.models(batch) if spk2utt else jfa.tests(batch)
            for key, vector in zip(keys, made.astype(np.float32, copy=False), strict=True):
                write(key, vector)


if __name__ == "__main__":
    run(main)
