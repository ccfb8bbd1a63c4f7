#!/usr/bin/env python3
"""An embedding of each utterance that has speech, from the function embed(samples, rate) in your own file."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.audio.reading import read_utterances
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, unreadable
from eigenvox.frontend.nonspeech import muted
from eigenvox.settings import FeatureSettings, SystemSettings
from eigenvox.systems.extractor import ExtractorSystem
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.features import read_nonspeech
from eigenvox.tables.text import write_table


def main(
    extractor: Annotated[Path, "the Python file that defines embed"],
    probe: Annotated[Path, "the directory of the extractor's probe"],
    wav_scp: Annotated[Path, "recordings: paths, or commands that end in |"],
    embeddings: Annotated[str, "wspecifier"],
    *,
    segments: Annotated[Path | None, "a Kaldi `segments` file"] = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one"] = 0,
    write_num_frames: Annotated[Path | None, "a table of each utterance's speech frames"] = None,
    nonspeech: Annotated[Path | None, "from find_nonspeech.py: stretches to skip"] = None,
    settings: FeatureSettings,
) -> None:
    system = ExtractorSystem(SystemSettings(**vars(settings)), {"probe": probe}, [extractor])
    rate, faults, frames = settings.sample_rate, list[str](), {}
    skipped = read_nonspeech(nonspeech)
    with write_arrays(embeddings) as write:
        for key, samples in log.progress(read_utterances(wav_scp, segments, rate, channel, faults)):
            try:
                embedding, seconds = system.hear(muted(samples, rate, skipped.get(key)))
            except EigenvoxError as error:
                raise EigenvoxError(f"{key}: {error}") from None
            frames[key] = round(1000 * seconds / settings.frame_shift)
            if seconds:
                write(key, embedding)
        if faults:
            raise unreadable(faults)
        if write_num_frames:
            write_table(write_num_frames, frames)


if __name__ == "__main__":
    run(main)
