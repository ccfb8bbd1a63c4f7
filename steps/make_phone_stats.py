#!/usr/bin/env python3
"""Statistics of each phone class of each utterance, by compute_phone_stats.py in parallel. It writes stats.scp."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import OutputDirectory, UbmDirectory, Utterances, frame_counts, only, ubm_shape
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, PartSettings, StatsSettings
from eigenvox.store.manifest import MODEL
from eigenvox.tables.text import read_table


def main(
    ubm: UbmDirectory,
    features: Annotated[Path, "holds feats.scp and vad.scp"],
    phones: Annotated[Path, "holds phones.ctm"],
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    phone_map: Annotated[Path, "the file that groups phone labels into classes"] = PartSettings.phone_map,
    settings: StatsSettings,
    jobs: JobSettings,
) -> Task:
    model, ctm = table_in(ubm, MODEL), table_in(phones, "phones.ctm")
    scps = [features / "feats.scp", features / "vad.scp"]

    def build(work: Workspace) -> None:
        frames = only(frame_counts(scps[0]), utterances)
        split = work.split(frames, sizes.posteriors(ubm_shape(model), frames.values()))
        tables = [f"scp:{split.table(scp.name, read_table(scp))}" for scp in scps]
        command = ["compute_phone_stats.py", vars(settings), model, *tables, split.ctm(ctm.name, ctm), phone_map]
        loops.fill_table(work, split, "stats", command)
        aligned = len({key.rpartition(":")[0] for key in read_table(out / "stats.scp")})
        if aligned < len(frames):
            work.notices.append(f"P is trained on the {aligned} of {len(frames)} utterances that have phones.")

    return Task(out, [model, *scps, ctm, phone_map, utterances], ["stats.scp"], vars(settings), build, jobs)


if __name__ == "__main__":
    run_step(main)
