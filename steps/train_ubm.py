#!/usr/bin/env python3
"""Train a UBM outside an experiment: init_ubm.py, then acc_ubm.py through $cmd and update_model.py, in turn.

It writes DIRECTORY/final.npz. After a crash, the same command goes on.
"""

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.cli import run
from eigenvox.io.archives import read_arrays
from eigenvox.recipe import loops
from eigenvox.recipe.alone import Table, make_alone
from eigenvox.recipe.workspace import Workspace
from eigenvox.settings import JobSettings, UbmTrainingSettings


def main(
    feats_scp: Annotated[Path, "features; utt2num_frames beside it saves reading them once more"],
    directory: Annotated[Path, "for the model and its logs"],
    *,
    settings: UbmTrainingSettings,
    jobs: JobSettings,
) -> None:
    feats = Table(feats_scp)
    frames = feats.frames or {key: len(matrix) for key, matrix in read_arrays(f"scp:{feats_scp}")}
    dim = feats.first.shape[-1]

    def build(work: Workspace) -> None:
        loops.train_ubm(work, feats.entries, frames, settings, dim)

    cost = sizes.ubm_growth(sizes.Shape(settings.num_gauss, dim), settings.ubm_init_frames, settings.ubm_init_iters)
    make_alone(directory, vars(settings) | {"#features": feats.digest}, build, cost, jobs)


if __name__ == "__main__":
    run(main)
