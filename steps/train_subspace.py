#!/usr/bin/env python3
"""Train T, V, U, P, D or a PPCA dictionary outside an experiment: acc_subspace.py through $cmd and
update_model.py, in turn, from the model that init_subspace.py made.

It writes DIRECTORY/final.npz. After a crash, the same command goes on.
"""

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.cli import run
from eigenvox.io.models import Stored, load_model
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.ppca import Ppca
from eigenvox.models.subspace import Subspace
from eigenvox.options import Range
from eigenvox.recipe import loops
from eigenvox.recipe.alone import Table, make_alone
from eigenvox.recipe.workspace import Workspace
from eigenvox.settings import DictionarySettings, JobSettings


def main(
    start: Annotated[Path, "the model to start from"],
    stats_scp: Annotated[Path, "statistics, or the observations of group_stats.py"],
    directory: Annotated[Path, "for the model and its logs"],
    *,
    iters: Annotated[int, "EM iterations", Range(1, 1000)] = DictionarySettings.ivector_iters,
    jobs: JobSettings,
) -> None:
    stats = Table(stats_scp)
    stored: Stored[Subspace | Ppca | Diagonal] = load_model(start, Subspace, Ppca, Diagonal)
    rank = 1 if isinstance(stored.model, Diagonal) else stored.model.loadings.shape[2]
    estimate = sizes.ppca_iteration if isinstance(stored.model, Ppca) else sizes.fa_iteration

    def build(work: Workspace) -> None:
        loops.train_subspace(work, stats.entries, start, iters)

    cost = estimate(sizes.Shape(*stored.model.shape), rank, len(stats.entries))
    make_alone(directory, {"iters": iters, "#start": stored.identity, "#stats": stats.digest}, build, cost, jobs)


if __name__ == "__main__":
    run(main)
