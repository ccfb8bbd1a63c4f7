#!/usr/bin/env python3
"""Adapt a model directory to the site where a data directory was recorded, as `eigenvox adapt` does from files.

It needs no speaker labels. Enrolments stay valid, and ./run.sh --model NEW_MODEL scores trials with it.
"""

import bootstrap

from functools import cache, partial
from pathlib import Path
from typing import Annotated

from eigenvox.audio.reading import read_segment
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.options import Range
from eigenvox.service.adaptation import adapt, spread_over
from eigenvox.service.verifier import Verifier
from eigenvox.tables.datadir import read_data_dir
from eigenvox.tables.segments import parse_segment


def main(
    model: Annotated[Path, "model directory"],
    data: Annotated[Path, "a data directory with wav.scp, and perhaps segments"],
    new_model: Annotated[Path, "directory to write"],
    *,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    extractor: Annotated[tuple[Path, ...], "the Python file of an extractor that the model was trained with"] = (),
) -> None:
    tables = read_data_dir(data).tables
    sources = tables.get("wav.scp", {})
    lines = tables.get("segments") or {key: f"{key} 0 -1" for key in sources}
    segments = [parse_segment(f"{key} {lines[key]}") for key in spread_over(sorted(lines))]
    if not segments or any(segment.recording not in sources for segment in segments):
        raise EigenvoxError(f"{data / 'wav.scp'} must name the audio of every utterance")
    audio = (cache(partial(read_segment, sources[own.recording], own, channel)) for own in segments)
    print(*adapt(Verifier(model, extractor).model, new_model, audio).lines(new_model), sep="\n")


if __name__ == "__main__":
    run(main)
