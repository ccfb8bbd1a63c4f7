#!/usr/bin/env python3
"""Find the tones, music and pulsing noise in each utterance, for compute_features.py to skip."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.audio.reading import stream_utterances
from eigenvox.cli import run
from eigenvox.errors import unreadable
from eigenvox.frontend.nonspeech import find_nonspeech
from eigenvox.settings import NonspeechSettings
from eigenvox.tables.features import write_nonspeech


def main(
    wav_scp: Annotated[Path, "recordings: paths, or commands that end in |"],
    nonspeech: Annotated[Path, "lines of `utterance start end start end ...` in seconds, where there is any"],
    *,
    segments: Annotated[Path | None, "a Kaldi `segments` file"] = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one"] = 0,
    cache: Annotated[Path | None, "keep decoded audio in this directory, for other steps"] = None,
    settings: NonspeechSettings,
) -> None:
    faults: list[str] = []
    utterances = stream_utterances(wav_scp, segments, settings.sample_rate, channel, faults, cache)
    found = {key: find_nonspeech(samples, settings) for key, samples in log.progress(utterances)}
    if faults:
        raise unreadable(faults)
    write_nonspeech(nonspeech, found)


if __name__ == "__main__":
    run(main)
