#!/usr/bin/env python3
"""The E-step of a UBM, on one job's features. update_model.py sums the accumulators."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.models.gmm import Gmm
from eigenvox.options import Range
from eigenvox.store.accumulators import write_sums
from eigenvox.store.models import load_model
from eigenvox.tables.archives import provenance, read_arrays
from eigenvox.tables.statistics import checked_frames


def main(
    ubm: Annotated[Path, "the current model"],
    feats: Annotated[str, "rspecifier"],
    accumulator: Annotated[Path, "file to write"],
    *,
    subsample: Annotated[int, "use one frame in this many", Range(1)] = 1,
) -> None:
    stored = load_model(ubm, Gmm)
    stored.require(provenance(feats), feats)
    utterances = (checked_frames(key, frames, stored.model) for key, frames in log.progress(read_arrays(feats)))
    write_sums(accumulator, stored.model.accumulate(frames[::subsample] for frames in utterances), stored.identity)


if __name__ == "__main__":
    run(main)
