#!/usr/bin/env python3
"""A data directory of copies of utterances, cut short or through simulated channels, by copy_audio.py in parallel."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import Range, flags
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.tables.fusion import CHANNEL_KINDS
from eigenvox.tables.text import invert, read_groups, write_table


def main(
    copies: Annotated[Path, "lines of `copy utterance seconds none|channel|session number`"],
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    sample_rate: Annotated[int, "the sample rate of the copies, in Hz", Range(1)] = 16000,
    cache: Annotated[Path | None, "keep compressed audio decoded in this directory, for other steps"] = None,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), {"channel": channel, "sample_rate": sample_rate}

    def build(work: Workspace) -> None:
        wanted = read_groups(copies)
        seconds = {key: min(float(most), part.seconds[source]) for key, (source, most, *_) in wanted.items()}
        copies_of = invert({key: source for key, (source, *_) in wanted.items()})
        weights = {key: sum(seconds[name] for name in copies_of[key]) for key in part.by_recording if key in copies_of}
        split = work.split(weights, sizes.copies(sum(seconds.values()), sample_rate))
        words = flags(
            options | part.cache_with_room(cache, sample_rate, out) | {"write_kinds": split.path(CHANNEL_KINDS)}
        )
        if part.has("speech.ctm"):
            words.append(f"--speech-marks={split.ctm('speech.ctm', data / 'speech.ctm')}")
        tables = [split.groups("copies", wanted, copies_of), *split.audio(part), split.path("copied.scp")]
        work.run(["copy_audio.py", *words, *tables], tables[-1], split)
        write_table(out / "utt2dur", {key: f"{length:.3f}" for key, length in seconds.items()})
        write_table(out / CHANNEL_KINDS, split.merged(CHANNEL_KINDS))
        write_table(out / "wav.scp", split.merged("copied.scp"))

    may_read = part.paths(*SOURCE_TABLES)
    return Task(out, [copies, data / "wav.scp"], ["wav.scp", "utt2dur", CHANNEL_KINDS], options, build, jobs, may_read)


if __name__ == "__main__":
    run_step(main)
