#!/usr/bin/env python3
"""Who spoke when in each recording of a wav.scp, as RTTM."""

import bootstrap

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.audio.reading import Sound
from eigenvox.audio.recordings import open_entry
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, unreadable
from eigenvox.options import Range
from eigenvox.service.verifier import Verifier
from eigenvox.tables.rttm import write_rttm
from eigenvox.tables.text import read_table


def main(
    model: Annotated[Path, "model directory"],
    wav_scp: Annotated[Path, "recordings: paths, or commands that end in |"],
    rttm: Annotated[Path, "the file to write"],
    *,
    reco2num_spk: Annotated[Path | None, "the number of speakers in each recording for which it is known"] = None,
    channel: Annotated[int, "the audio channel, counted from 1", Range(0)] = 0,
    extractor: Annotated[tuple[Path, ...], "the Python file of an extractor that the model was trained with"] = (),
) -> None:
    verifier, counts = Verifier(model, extractor), read_table(reco2num_spk) if reco2num_spk else {}
    found, faults = {}, []
    for key, source in log.progress(read_table(wav_scp).items()):
        if not (speakers := counts.get(key, "0")).isdecimal():
            raise EigenvoxError(f"{reco2num_spk}: {key} needs a number of speakers, not {speakers!r}")
        try:
            with open_entry(source) as recording, ExitStack() as stack:
                sound = Sound(recording, channel, stack)
                found[key] = verifier.diarize(sound, speakers=int(speakers)).stretches()
        except EigenvoxError as error:
            faults.append(f"{key}: {error}")
    if faults:
        raise unreadable(faults)
    write_rttm(rttm, found)


if __name__ == "__main__":
    run(main)
