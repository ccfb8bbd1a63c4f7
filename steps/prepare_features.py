#!/usr/bin/env python3
"""Finish Kaldi's MFCCs as features: deltas, speech detection and normalisation.

The first coefficient is taken as the log energy. Settings of the MFCCs themselves have no effect.
"""

import bootstrap

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.cli import run
from eigenvox.frontend.pipeline import Features, FrontEnd
from eigenvox.settings import FeatureSettings
from eigenvox.tables.alignments import read_alignments
from eigenvox.tables.archives import open_table, read_arrays
from eigenvox.tables.features import FeatureOutputs, write_features


def main(
    mfccs: Annotated[str, "rspecifier"],
    feats: Annotated[str, "wspecifier"],
    *,
    read_vad: Annotated[str, "rspecifier of Kaldi's vad.scp; other utterances go to the speech detector"] = "",
    speech_marks: Annotated[Path | None, "a CTM of speech, by utterance; it overrides --read-vad"] = None,
    max_seconds: Annotated[float, "keep only this much of each utterance's speech; 0 is all"] = 0,
    outputs: FeatureOutputs,
    settings: FeatureSettings,
) -> None:
    front_end = FrontEnd(settings, max_seconds)
    marks = read_alignments(speech_marks) if speech_marks else {}
    decisions = open_table(read_vad) if read_vad else {}
    faults: list[str] = []

    def features() -> Iterator[tuple[str, Features]]:
        for key, cepstra in read_arrays(mfccs):
            marked = decisions[key] != 0 if key in decisions else None
            if cepstra.ndim != 2 or (marked is not None and marked.shape != cepstra.shape[:1]):
                faults.append(f"{key}: not a matrix with one row for each speech decision")
                continue
            if key in marks:
                marked = front_end.marked(0, len(cepstra), marks[key])
            yield key, front_end.from_cepstra(cepstra.astype(np.float32), cepstra[:, :1].ravel(), marked)

    write_features(features(), faults, feats, outputs, {"input": "feats.scp", **asdict(settings)})


if __name__ == "__main__":
    run(main)
