#!/usr/bin/env python3
"""Embeddings of a data directory's audio from a network or your own extractor, by extract_embeddings.py in parallel.

It writes embeddings.scp, and utt2num_frames with each utterance's speech frames.

  make_embeddings.py --network=NETWORK DATA OUT
  make_embeddings.py EXTRACTOR PROBE DATA OUT

EXTRACTOR is the Python file that defines embed(samples, rate), and PROBE is the output of make_probe.py.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.options import Range, flags
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import Utterances, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import FeatureSettings, JobSettings
from eigenvox.store.manifest import MODEL
from eigenvox.tables.features import NONSPEECH
from eigenvox.tables.text import write_table


def main(
    *paths: Annotated[Path, "[EXTRACTOR PROBE] DATA OUT"],
    network: Annotated[Path | None, "the output of import_network.py"] = None,
    utterances: Utterances = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    nonspeech: Annotated[Path | None, "the output of make_nonspeech.py: stretches to skip"] = None,
    settings: FeatureSettings,
    jobs: JobSettings,
) -> Task:
    if len(paths) != (2 if network else 4):
        raise EigenvoxError("expected --network=NETWORK DATA OUT, or EXTRACTOR PROBE DATA OUT")
    *extractor, data, out = paths
    part, options = Part(data), vars(settings) | {"channel": channel}
    skipped = nonspeech and table_in(nonspeech, NONSPEECH)

    def build(work: Workspace) -> None:
        wanted = only(part.seconds, utterances)
        cost = (sizes.network if network else sizes.extraction)(sum(wanted.values()), part.longest_recording)
        split = work.split(part.weights(key for key in part.by_recording if key in wanted), cost)
        words = flags(options | {"write_num_frames": split.path("utt2num_frames")})
        words += [f"--nonspeech={skipped}"] if skipped else []
        words += [f"--network={network}"] if network else map(str, extractor)
        loops.fill_table(work, split, "embeddings", ["extract_embeddings.py", *words, *split.audio(part)])
        write_table(out / "utt2num_frames", split.merged("utt2num_frames"))

    embedder = [network / MODEL] if network else [extractor[0], extractor[1] / MODEL]
    reads = [*embedder, data / "wav.scp", utterances, skipped]
    return Task(out, reads, ["embeddings.scp", "utt2num_frames"], options, build, jobs, [data / "segments"])


if __name__ == "__main__":
    run_step(main)
