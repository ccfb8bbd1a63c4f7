#!/usr/bin/env python3
"""Find tones, music and pulsing noise in a data directory.

It writes `nonspeech`, with lines of `utterance start end start end ...` in seconds, where there is any.
"""

import bootstrap

from pathlib import Path

from eigenvox import sizes
from eigenvox.frontend.nonspeech import find_nonspeech
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.step.inputs import AudioCache, AudioOptions, DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import AudioChannel, JobSettings, NonspeechSettings
from eigenvox.tables.features import NONSPEECH, write_nonspeech
from eigenvox.tables.text import write_table


def main(
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: AudioChannel = 0,
    cache: AudioCache = None,
    settings: NonspeechSettings,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), vars(settings) | {"channel": channel}

    def build(work: Workspace) -> None:
        split = work.split(part.weights(part.by_recording), sizes.features(part.audio(), 0))
        caching, found = part.cache_with_room(cache, settings.sample_rate, out), split.path(NONSPEECH)
        work.run([job, options, caching, *split.audio(part), found], found, split)
        write_table(out / NONSPEECH, split.merged(NONSPEECH))

    return Task(out, [data / "wav.scp"], [NONSPEECH], options, build, jobs, part.paths(*SOURCE_TABLES))


def job(wav_scp: Path, nonspeech: Path, *, audio: AudioOptions, settings: NonspeechSettings) -> None:
    utterances = audio.read(wav_scp, settings.sample_rate)
    write_nonspeech(nonspeech, {key: find_nonspeech(samples, settings) for key, samples in utterances})


if __name__ == "__main__":
    run_step(main, job)
