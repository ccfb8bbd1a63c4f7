#!/usr/bin/env python3
"""The directions of channels and of voices in one system's vectors, by train_channel_space.py. It writes final.npz."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import labelled
from eigenvox.recipe.step.inputs import OutputDirectory, first_shape
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import ChannelSpaceSettings, JobSettings, VectorSettings
from eigenvox.store.manifest import MODEL
from eigenvox.systems import KINDS
from eigenvox.tables.text import read_table


def main(
    pairs: Annotated[Path, "lines of `copy original`, where the copy came through a channel"],
    observations: Annotated[Path, "holds their ivector.scp or stats.scp; or with --part ubm=DIR, feats.scp"],
    cohort: Annotated[Path, "holds the cohort's model vectors"],
    out: OutputDirectory,
    *,
    part: Annotated[tuple[str, ...], "ROLE=DIRECTORY of a trained part; may repeat"] = (),
    settings: VectorSettings,
    space: ChannelSpaceSettings,
    jobs: JobSettings,
) -> Task:
    parts, speakers = labelled(part), table_in(cohort, "vectors.scp")
    scp = table_in(observations, "feats.scp" if "ubm" in parts else KINDS[settings.method].table)
    options = vars(settings) | vars(space)

    def build(work: Workspace) -> None:
        cost = sizes.channel_space(first_shape(speakers)[0], len(read_table(pairs)) + len(read_table(speakers)))
        words = [options, {"part": part}, pairs, f"scp:{scp}", f"scp:{speakers}"]
        work.run(["train_channel_space.py", *words, out / MODEL], out / MODEL, cost)

    reads = [pairs, scp, speakers, *(directory / MODEL for directory in parts.values())]
    return Task(out, reads, [MODEL], options | {"roles": list(parts)}, build, jobs)


if __name__ == "__main__":
    run_step(main)
