#!/usr/bin/env python3
"""A data directory of copies of utterances, cut short or through simulated channels."""

import bootstrap

import wave
import zlib
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import sizes
from eigenvox.frontend.channels import Channel
from eigenvox.options import Range
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.step.inputs import AudioCache, AudioOptions, DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import AudioChannel, JobSettings
from eigenvox.tables.alignments import read_alignments
from eigenvox.tables.fusion import CHANNEL_KINDS
from eigenvox.tables.text import invert, read_groups, write_table

LOUDEST = 32767


def main(
    copies: Annotated[Path, "lines of `copy utterance seconds none|channel|session number`"],
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: AudioChannel = 0,
    sample_rate: Annotated[int, "the sample rate of the copies, in Hz", Range(1)] = 16000,
    cache: AudioCache = None,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), {"channel": channel, "sample_rate": sample_rate}

    def build(work: Workspace) -> None:
        wanted = read_groups(copies)
        seconds = {key: min(float(most), part.seconds[source]) for key, (source, most, *_) in wanted.items()}
        copies_of = invert({key: source for key, (source, *_) in wanted.items()})
        weights = {key: sum(seconds[name] for name in copies_of[key]) for key in part.by_recording if key in copies_of}
        split = work.split(weights, sizes.copies(sum(seconds.values()), sample_rate))
        extra = [part.cache_with_room(cache, sample_rate, out), split.speech_marks(part)]
        tables = [split.groups("copies", wanted, copies_of), *split.audio(part), split.path(CHANNEL_KINDS)]
        work.run([job, options, *extra, *tables, split.path("copied.scp")], split.path("copied.scp"), split)
        write_table(out / "utt2dur", {key: f"{length:.3f}" for key, length in seconds.items()})
        write_table(out / CHANNEL_KINDS, split.merged(CHANNEL_KINDS))
        write_table(out / "wav.scp", split.merged("copied.scp"))

    may_read = part.paths(*SOURCE_TABLES)
    return Task(out, [copies, data / "wav.scp"], ["wav.scp", "utt2dur", CHANNEL_KINDS], options, build, jobs, may_read)


def job(
    copies: Path,
    wav_scp: Path,
    channel_kinds: Path,
    copied_scp: Path,
    *,
    audio: AudioOptions,
    sample_rate: int,
    speech_marks: Path | None = None,
) -> None:
    """The WAV files go into a folder beside `copied_scp`. Where speech is marked, only that is copied."""
    wanted, marks = read_groups(copies), read_alignments(speech_marks) if speech_marks else {}
    copies_of = invert({key: source for key, (source, *_) in wanted.items()})
    folder, paths, kinds = copied_scp.resolve().with_suffix(""), dict[str, Path](), {}
    folder.mkdir(exist_ok=True)
    for source, utterance in audio.read(wav_scp, sample_rate):
        for key in copies_of[source]:
            _, seconds, change, number = wanted[key]
            length = round(float(seconds) * sample_rate)
            spans = [(round(span.start * sample_rate), round(span.end * sample_rate)) for span in marks.get(source, ())]
            samples = np.concatenate([utterance[start:end] for start, end in spans or [(0, length)]])[:length]
            if change != "none":
                take = np.random.default_rng(zlib.crc32(key.encode()))
                line = Channel(int(number), is_mild=change == "session")
                samples = line(samples, sample_rate, take)
                kinds[number] = " ".join(stage.__name__ for stage in line.stages)
            paths[key] = folder / f"{len(paths)}.wav"
            scaled = samples * (LOUDEST / (np.abs(samples).max(initial=0) or 1))
            with wave.open(str(paths[key]), "wb") as file:  # soundfile would wait for the disk after each one
                file.setparams((1, 2, sample_rate, 0, "NONE", ""))
                file.writeframes(scaled.round().astype(np.int16).tobytes())
    write_table(channel_kinds, kinds)
    write_table(copied_scp, paths)


if __name__ == "__main__":
    run_step(main, job)
