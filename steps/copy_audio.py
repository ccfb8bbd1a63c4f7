#!/usr/bin/env python3
"""Write copies of utterances as WAV files: cut short, or through a simulated channel."""

import bootstrap

import wave
import zlib
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.audio.reading import stream_utterances
from eigenvox.cli import run
from eigenvox.errors import unreadable
from eigenvox.frontend.channels import Channel
from eigenvox.options import Range
from eigenvox.tables.alignments import read_alignments
from eigenvox.tables.text import invert, read_groups, write_table

LOUDEST = 32767


def main(
    copies: Annotated[Path, "lines of `copy utterance seconds none|channel|session number`"],
    wav_scp: Annotated[Path, "recordings: paths, or commands that end in |"],
    copied_scp: Annotated[Path, "the wav.scp to write; the files go into a folder beside it"],
    *,
    segments: Annotated[Path | None, "a Kaldi `segments` file"] = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one"] = 0,
    sample_rate: Annotated[int, "the sample rate of the copies, in Hz", Range(1)] = 16000,
    speech_marks: Annotated[Path | None, "a CTM by utterance; only what it marks is copied"] = None,
    cache: Annotated[Path | None, "keep decoded audio in this directory, for other steps"] = None,
    write_kinds: Annotated[Path | None, "a table of what each numbered channel is made of"] = None,
) -> None:
    wanted, marks = read_groups(copies), read_alignments(speech_marks) if speech_marks else {}
    copies_of = invert({key: source for key, (source, *_) in wanted.items()})
    folder, faults, paths = copied_scp.resolve().with_suffix(""), list[str](), dict[str, Path]()
    kinds = {}
    folder.mkdir(exist_ok=True)
    for source, utterance in log.progress(stream_utterances(wav_scp, segments, sample_rate, channel, faults, cache)):
        for key in copies_of[source]:
            _, seconds, change, number = wanted[key]
            length = round(float(seconds) * sample_rate)
            spans = [(round(span.start * sample_rate), round(span.end * sample_rate)) for span in marks.get(source, ())]
            samples = np.concatenate([utterance[start:end] for start, end in spans or [(0, length)]])[:length]
            if change != "none":
                take = np.random.default_rng(zlib.crc32(key.encode()))
                line = Channel(int(number), is_mild=change == "session")
                samples, kinds[number] = (
                    line(samples, sample_rate, take),
                    " ".join(stage.__name__ for stage in line.stages),
                )
            paths[key] = folder / f"{len(paths)}.wav"
            scaled = samples * (LOUDEST / (np.abs(samples).max(initial=0) or 1))
            with wave.open(str(paths[key]), "wb") as file:  # soundfile would wait for the disk after each one
                file.setparams((1, 2, sample_rate, 0, "NONE", ""))
                file.writeframes(scaled.round().astype(np.int16).tobytes())
    if faults:
        raise unreadable(faults)
    if write_kinds:
        write_table(write_kinds, kinds)
    write_table(copied_scp, paths)


if __name__ == "__main__":
    run(main)
