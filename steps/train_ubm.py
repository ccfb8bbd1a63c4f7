#!/usr/bin/env python3
"""Train a diagonal UBM: init_ubm.py grows it on a sample, then acc_ubm.py and update_model.py refine it in turn.

It writes final.npz. After a crash, the same command resumes.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import OutputDirectory, Utterances, first_shape, frame_counts, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, UbmSettings, UbmTrainingSettings, values_of
from eigenvox.store.manifest import MODEL
from eigenvox.tables.text import read_table, write_table

READ_FOR_A_SAMPLE = 20  # The sample is drawn from at most about this many times its size.
WIDEST_STRIDE = 10  # Frames this far apart say little about each other, so beyond it whole utterances are left out.


def main(
    features: Annotated[Path, "a feats.scp or its directory; it is faster with utt2num_frames"],
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    kaldi_ubm: Annotated[Path | None, "a .dubm file to convert, in place of training"] = None,
    settings: UbmTrainingSettings,
    jobs: JobSettings,
) -> Task:
    scp = table_in(features, "feats.scp")

    def convert(work: Workspace) -> None:
        work.run(["import_ubm.py", f"--feats=scp:{scp}", kaldi_ubm, out / MODEL], out / MODEL, sizes.Cost())

    def train(work: Workspace) -> None:
        feats, frames = read_table(scp), only(frame_counts(scp), utterances)
        keys, total = list(frames), sum(frames.values())
        shape = sizes.Shape(max(settings.num_gauss, 1), first_shape(scp)[-1])
        sample = keys[:: max(1, int(total / (shape.gaussians * settings.ubm_init_frames * READ_FOR_A_SAMPLE)))]
        write_table(out / "sample.scp", {key: feats[key] for key in sample})
        start = ["init_ubm.py", values_of(settings, UbmSettings), f"scp:{out / 'sample.scp'}"]
        growth = sizes.ubm_growth(shape, settings.ubm_init_frames, settings.ubm_init_iters)

        stride = max(1, round(total / (shape.gaussians * settings.ubm_frames)))
        subsample = min(stride, WIDEST_STRIDE)
        used = {key: frames[key] for key in keys[:: stride // subsample]}
        split = work.split(used, sizes.ubm_iteration(shape, total, settings.ubm_frames))
        accumulate = ["acc_ubm.py", f"--subsample={subsample}"]
        table = f"scp:{split.table('feats.scp', feats)}"
        loops.train(work, split, start, lambda ubm: [*accumulate, ubm, table], settings.ubm_iters, growth)

    if kaldi_ubm:
        return Task(out, [scp, kaldi_ubm], [MODEL], {}, convert, jobs)
    return Task(out, [scp, utterances], [MODEL, "sample.scp"], vars(settings), train, jobs)


if __name__ == "__main__":
    run_step(main)
