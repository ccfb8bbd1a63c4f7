#!/usr/bin/env python3
"""Adapt a model directory to the site where a data directory was recorded, as `eigenvox adapt` does from files.

It uses utt2spk if that gives some speaker two utterances, and needs no labels otherwise. Enrolments stay valid, and
./run.sh --model NEW_MODEL scores trials with it.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.audio.speakers import Speaker, utterance_audio
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.options import Range
from eigenvox.service.adaptation import adapt, spread_over, turns_of
from eigenvox.service.verifier import Verifier
from eigenvox.tables.datadir import read_data_dir
from eigenvox.tables.text import invert


def main(
    model: Annotated[Path, "model directory"],
    data: Annotated[Path, "a data directory with wav.scp, and perhaps segments"],
    new_model: Annotated[Path, "directory to write"],
    *,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    extractor: Annotated[tuple[Path, ...], "the Python file of an extractor that the model was trained with"] = (),
) -> None:
    tables = read_data_dir(data).tables
    if "wav.scp" not in tables:
        raise EigenvoxError(f"{data} has no wav.scp")
    sources, segments, speakers = tables["wav.scp"], tables.get("segments", {}), invert(tables.get("utt2spk", {}))
    if any(len(keys) > 1 for keys in speakers.values()):
        audio = turns_of([Speaker(name, "", [], keys, tables) for name, keys in sorted(speakers.items())], channel)
    else:
        audio = (
            ("", utterance_audio(sources, segments, key, channel)) for key in spread_over(sorted(segments or sources))
        )
    print(*adapt(Verifier(model, extractor).model, new_model, audio).lines(new_model), sep="\n")


if __name__ == "__main__":
    run(main)
