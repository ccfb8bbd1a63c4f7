#!/usr/bin/env python3
"""Compute features from audio: MFCCs, deltas, speech detection and normalisation."""

import bootstrap

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from eigenvox.audio.reading import stream_utterances
from eigenvox.cli import run
from eigenvox.frontend.nonspeech import muted
from eigenvox.frontend.pipeline import Features, FrontEnd
from eigenvox.recipe.step.inputs import AudioOptions
from eigenvox.settings import FeatureSettings
from eigenvox.tables.alignments import read_alignments
from eigenvox.tables.features import FeatureOutputs, read_nonspeech, write_features


def main(
    wav_scp: Annotated[Path, "recordings: paths, or commands that end in |"],
    feats: Annotated[str, "wspecifier"],
    *,
    audio: AudioOptions,
    speech_marks: Annotated[Path | None, "a CTM of speech, by utterance; others go to the speech detector"] = None,
    max_seconds: Annotated[float, "keep only this much of each utterance's speech; 0 is all"] = 0,
    nonspeech: Annotated[Path | None, "the table of make_nonspeech.py: stretches to skip"] = None,
    outputs: FeatureOutputs,
    settings: FeatureSettings,
) -> None:
    front_end, rate = FrontEnd(settings, max_seconds), settings.sample_rate
    marks = read_alignments(speech_marks) if speech_marks else {}
    skipped, faults = read_nonspeech(nonspeech), list[str]()

    def features() -> Iterator[tuple[str, Features]]:
        for key, samples in stream_utterances(wav_scp, audio.segments, rate, audio.channel, faults, audio.cache):
            yield key, front_end(muted(samples, rate, skipped.get(key)), marks.get(key))

    write_features(features(), faults, feats, outputs, {"input": "audio", **asdict(settings)})


if __name__ == "__main__":
    run(main)
