#!/usr/bin/env python3
"""Baum-Welch statistics of each utterance, by compute_stats.py in parallel. It writes stats.scp."""

import bootstrap

from eigenvox import sizes
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import (
    FeatureDirectory,
    OutputDirectory,
    UbmDirectory,
    Utterances,
    frame_counts,
    only,
    ubm_shape,
)
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, StatsBits, StatsSettings
from eigenvox.store.manifest import MODEL
from eigenvox.tables.text import read_table


def main(
    ubm: UbmDirectory,
    features: FeatureDirectory,
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    bits: StatsBits = "32",
    settings: StatsSettings,
    jobs: JobSettings,
) -> Task:
    model, scp = table_in(ubm, MODEL), table_in(features, "feats.scp")
    options = vars(settings) | {"bits": bits}

    def build(work: Workspace) -> None:
        frames = only(frame_counts(scp), utterances)
        split = work.split(frames, sizes.posteriors(ubm_shape(model), frames.values()))
        table = f"scp:{split.table('feats.scp', read_table(scp))}"
        loops.fill_table(work, split, "stats", ["compute_stats.py", options, model, table])

    return Task(out, [model, scp, utterances], ["stats.scp"], options, build, jobs)


if __name__ == "__main__":
    run_step(main)
