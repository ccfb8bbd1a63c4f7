#!/usr/bin/env python3
"""Train the i-vector dictionary T by FA or PPCA: acc_subspace.py in parallel and update_model.py, in turn.

It writes final.npz. After a crash, the same command resumes.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.observations import capped_rank
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import OutputDirectory, StatsDirectory, UbmDirectory, Utterances, only, ubm_shape
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import DictionarySettings, JobSettings
from eigenvox.store.manifest import MODEL
from eigenvox.tables.text import read_table


def main(
    ubm: UbmDirectory,
    stats: StatsDirectory,
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    start: Annotated[Path | None, "a dictionary to start from, such as PPCA's; without it, a random one"] = None,
    settings: DictionarySettings,
    jobs: JobSettings,
) -> Task:
    model, scp, first = table_in(ubm, MODEL), table_in(stats, "stats.scp"), start and table_in(start, MODEL)
    if settings.dictionary == "fa_from_ppca" and not start:
        raise EigenvoxError("--dictionary fa_from_ppca needs a PPCA dictionary as --start")

    def build(work: Workspace) -> None:
        entries, shape = only(read_table(scp), utterances), ubm_shape(model)
        most = min(len(entries) - 1, shape.gaussians * shape.dim)
        rank, work.notices = capped_rank("T", settings.ivector_dim, most, f"{len(entries)} utterances")
        kind, estimate = ("ppca", sizes.ppca_iteration) if settings.dictionary == "ppca" else ("fa", sizes.fa_iteration)
        options = {"kind": kind, "rank": rank, "seed": settings.seed, "ppca_relevance": settings.ppca_relevance}
        cost = estimate(shape, rank, len(entries))
        loops.train_subspace(work, entries, ["init_subspace.py", options, first or model], settings.ivector_iters, cost)

    return Task(out, [model, scp, utterances, first], [MODEL], vars(settings), build, jobs)


if __name__ == "__main__":
    run_step(main)
