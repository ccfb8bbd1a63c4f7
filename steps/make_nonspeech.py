#!/usr/bin/env python3
"""Find tones, music and pulsing noise in a data directory, by find_nonspeech.py in parallel. It writes `nonspeech`."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import Range, flags
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, NonspeechSettings
from eigenvox.tables.features import NONSPEECH
from eigenvox.tables.text import write_table


def main(
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    cache: Annotated[Path | None, "keep compressed audio decoded in this directory, for other steps"] = None,
    settings: NonspeechSettings,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), vars(settings) | {"channel": channel}

    def build(work: Workspace) -> None:
        cost = sizes.features(sum(part.seconds.values()), part.longest_recording, 0, part.slow_share)
        split = work.split(part.weights(part.by_recording), cost)
        words = flags(options | part.cache_with_room(cache, settings.sample_rate, out))
        work.run(["find_nonspeech.py", *words, *split.audio(part), split.path(NONSPEECH)], split.path(NONSPEECH), split)
        write_table(out / NONSPEECH, split.merged(NONSPEECH))

    return Task(out, [data / "wav.scp"], [NONSPEECH], options, build, jobs, part.paths(*SOURCE_TABLES))


if __name__ == "__main__":
    run_step(main)
