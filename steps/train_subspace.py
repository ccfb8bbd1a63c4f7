#!/usr/bin/env python3
"""Train any subspace by EM from the model that init_subspace.py made, on statistics that you have grouped yourself.

It writes final.npz. After a crash, the same command resumes.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.ppca import Ppca
from eigenvox.models.subspace import Subspace
from eigenvox.options import Range
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import DictionarySettings, JobSettings
from eigenvox.store.manifest import MODEL
from eigenvox.store.models import Stored, load_model
from eigenvox.tables.text import read_table


def main(
    start: Annotated[Path, "the model to start from"],
    stats: Annotated[Path, "an scp of statistics, or of the observations of group_stats.py"],
    out: OutputDirectory,
    *,
    iters: Annotated[int, "EM iterations", Range(1, 1000)] = DictionarySettings.ivector_iters,
    jobs: JobSettings,
) -> Task:
    scp = table_in(stats, "stats.scp")

    def build(work: Workspace) -> None:
        entries = read_table(scp)
        stored: Stored[Subspace | Ppca | Diagonal] = load_model(start, Subspace, Ppca, Diagonal)
        rank = 1 if isinstance(stored.model, Diagonal) else stored.model.loadings.shape[2]
        estimate = sizes.ppca_iteration if isinstance(stored.model, Ppca) else sizes.fa_iteration
        loops.train_subspace(
            work, entries, start, iters, estimate(sizes.Shape(*stored.model.shape), rank, len(entries))
        )

    return Task(out, [start, scp], [MODEL], {"iters": iters}, build, jobs)


if __name__ == "__main__":
    run_step(main)
