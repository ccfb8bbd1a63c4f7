#!/usr/bin/env python3
"""Statistics for each phone class of each utterance, under the key `utterance:class`.

Every speech frame belongs to one class, so the classes' statistics add up to the utterance's.
"""

import bootstrap

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.timing import frame_centres, nearest_span
from eigenvox.settings import FeatureSettings, StatsSettings
from eigenvox.tables.alignments import class_of, read_alignments, read_class_map
from eigenvox.tables.archives import open_table, read_arrays, write_arrays
from eigenvox.tables.statistics import StatsTable


def main(
    ubm: Annotated[Path, "model"],
    feats: Annotated[str, "rspecifier"],
    vad: Annotated[str, "rspecifier of the frames that the front end kept"],
    alignments: Annotated[Path, "phones by utterance: a CTM, an MLF or a folder of .rec files"],
    class_map: Annotated[Path, "lines of `class label label ...`"],
    stats: Annotated[str, "wspecifier"],
    *,
    settings: StatsSettings,
) -> None:
    table, kept = StatsTable(feats, ubm, settings), open_table(vad)
    front_end = FeatureSettings(**{f.name: table.origin.get(f.name, f.default) for f in fields(FeatureSettings)})
    phones, classes = read_alignments(alignments), read_class_map(class_map)
    labels = {span.label for spans in phones.values() for span in spans}
    class_of_label = {label: class_of(label, classes) for label in sorted(labels)}
    with write_arrays(stats, table.origin) as write:
        for key, frames in log.progress(read_arrays(feats)):
            if key not in phones:
                log.info(f"{key} has no alignment")
                continue
            index = np.flatnonzero(kept.get(key, []))
            if len(index) != len(frames):
                raise EigenvoxError(f"{key} has {len(frames)} frames, but {vad} keeps {len(index)}")
            span_classes = np.array([class_of_label[span.label] for span in phones[key]])
            frame_classes = span_classes[nearest_span(frame_centres(index, front_end), phones[key])]
            for name in sorted(set(frame_classes.tolist())):
                write(f"{key}:{name}", table.statistics(key, frames[frame_classes == name]))


if __name__ == "__main__":
    run(main)
