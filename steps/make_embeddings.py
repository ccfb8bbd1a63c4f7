#!/usr/bin/env python3
"""Embeddings of a data directory's audio from your own extractor, by extract_embeddings.py in parallel.

It writes embeddings.scp, and utt2num_frames with each utterance's speech frames.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import Range, flags
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory, Utterances, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import FeatureSettings, JobSettings
from eigenvox.store.manifest import MODEL
from eigenvox.tables.features import NONSPEECH
from eigenvox.tables.text import write_table


def main(
    extractor: Annotated[Path, "the Python file that defines embed(samples, rate)"],
    probe: Annotated[Path, "the output of make_probe.py"],
    data: DataDirectory,
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    nonspeech: Annotated[Path | None, "the output of make_nonspeech.py: stretches to skip"] = None,
    settings: FeatureSettings,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), vars(settings) | {"channel": channel}
    skipped = nonspeech and table_in(nonspeech, NONSPEECH)

    def build(work: Workspace) -> None:
        wanted = only(part.seconds, utterances)
        cost = sizes.extraction(sum(wanted.values()), part.longest_recording)
        split = work.split(part.weights(key for key in part.by_recording if key in wanted), cost)
        words = flags(options | {"write_num_frames": split.path("utt2num_frames")})
        words += [f"--nonspeech={skipped}"] if skipped else []
        loops.fill_table(
            work, split, "embeddings", ["extract_embeddings.py", *words, extractor, probe, *split.audio(part)]
        )
        write_table(out / "utt2num_frames", split.merged("utt2num_frames"))

    reads = [extractor, probe / MODEL, data / "wav.scp", utterances, skipped]
    return Task(out, reads, ["embeddings.scp", "utt2num_frames"], options, build, jobs, [data / "segments"])


if __name__ == "__main__":
    run_step(main)
