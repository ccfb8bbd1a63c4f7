#!/usr/bin/env python3
"""An i-vector for each utterance, by extract_ivectors.py in parallel. It writes ivector.scp."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.models.ppca import Ppca
from eigenvox.models.subspace import Subspace
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import OutputDirectory, Utterances, frame_counts, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import EncodingSettings, JobSettings, StatsSettings
from eigenvox.store.manifest import MODEL
from eigenvox.store.models import Stored, load_model
from eigenvox.tables.text import read_table


def main(
    dictionary: Annotated[Path, "holds the dictionary's final.npz"],
    stats: Annotated[Path, "holds stats.scp; or with --ubm, feats.scp"],
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    ubm: Annotated[Path | None, "make the statistics from features with this UBM, without storing them"] = None,
    settings: EncodingSettings,
    stats_settings: StatsSettings,
    jobs: JobSettings,
) -> Task:
    model, ubm_model = table_in(dictionary, MODEL), ubm and table_in(ubm, MODEL)
    scp = table_in(stats, "feats.scp" if ubm else "stats.scp")
    options = vars(settings) | (vars(stats_settings) if ubm else {})

    def build(work: Workspace) -> None:
        entries = only(read_table(scp), utterances)
        stored: Stored[Subspace | Ppca] = load_model(model, Subspace, Ppca)
        gaussians, dim, rank = stored.model.loadings.shape
        del stored
        shape = sizes.Shape(gaussians, dim)
        weights = only(frame_counts(scp), utterances) if ubm else dict.fromkeys(entries, 1)
        cost = sizes.factors(shape, rank, len(entries))
        split = work.split(weights, sizes.from_features(cost, shape, weights.values()) if ubm else cost)
        table = f"scp:{split.table('input.scp', entries)}"
        loops.fill_table(work, split, "ivector", ["extract_ivectors.py", options, {"ubm": ubm_model}, model, table])

    return Task(out, [model, scp, ubm_model, utterances], ["ivector.scp"], options, build, jobs)


if __name__ == "__main__":
    run_step(main)
