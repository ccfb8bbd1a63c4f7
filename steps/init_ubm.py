#!/usr/bin/env python3
"""Grow a diagonal UBM by splitting and EM, on a random sample of frames."""

import bootstrap

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.models.ubm_growth import grow_ubm, sample_frames
from eigenvox.settings import UbmSettings
from eigenvox.store.models import save_model
from eigenvox.tables.archives import provenance, read_arrays


def main(feats: Annotated[str, "rspecifier"], ubm: Annotated[Path, "model to write"], *, settings: UbmSettings) -> None:
    def utterances() -> Iterator[Array]:
        dim = 0
        for key, frames in read_arrays(feats):
            if len(frames):
                dim = dim or frames.shape[-1]
                if frames.shape[1:] != (dim,):
                    raise EigenvoxError(f"{key} has the shape {frames.shape}, not {dim} columns")
                yield frames

    if not settings.num_gauss:
        raise EigenvoxError("--num-gauss 0 is for run.sh, which knows the data: name a number")
    frames = sample_frames(utterances(), settings.num_gauss * settings.ubm_init_frames, settings.seed)
    if not len(frames):
        raise EigenvoxError(f"{feats} holds no frames")
    gmm, objectives = grow_ubm(frames, settings)
    for objective in objectives:
        log.objective(objective)
    save_model(ubm, gmm, provenance(feats))


if __name__ == "__main__":
    run(main)
