#!/usr/bin/env python3
"""Label phones with PocketSphinx's open phone loop (US English, ARPAbet).

It needs the `phones` extra: steps/setup_env.sh phones
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np
import soxr

from eigenvox import log
from eigenvox.audio.reading import read_utterances
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, unreadable
from eigenvox.frontend.timing import Span
from eigenvox.options import Range
from eigenvox.tables.alignments import write_ctm

MODEL_RATE = 16000
FRAMES_A_SECOND = 100
PEAK = 20000  # the decoder takes 16-bit samples, whatever the recording's gain


def main(
    wav_scp: Annotated[Path, "recordings: paths, or commands that end in |"],
    ctm: Annotated[Path, "phones by utterance"],
    *,
    segments: Annotated[Path | None, "a Kaldi `segments` file"] = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one"] = 0,
    sample_rate: Annotated[
        int, "the rate to read the audio at; a lower one than 16000 is then upsampled", Range(4000)
    ] = MODEL_RATE,
) -> None:
    try:
        from pocketsphinx import Decoder, get_model_path
    except ImportError:
        raise EigenvoxError("PocketSphinx is not installed: run steps/setup_env.sh phones") from None
    phone_bigram = get_model_path("en-us/en-us-phone.lm.bin")
    decoder = Decoder(allphone=phone_bigram, lm=None, dict=None, lw=2.0, beam=1e-10, pbeam=1e-10, loglevel="ERROR")
    faults: list[str] = []
    alignments = {}
    for key, samples in log.progress(read_utterances(wav_scp, segments, sample_rate, channel, faults)):
        if not samples.any():
            continue
        wideband = soxr.resample(samples * (PEAK / np.abs(samples).max()), sample_rate, MODEL_RATE)
        decoder.reinit_feat()  # or its noise estimate would depend on the utterance before
        decoder.start_utt()
        decoder.process_raw(wideband.round().astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        alignments[key] = [
            Span(phone.start_frame / FRAMES_A_SECOND, (phone.end_frame + 1) / FRAMES_A_SECOND, phone.word)
            for phone in decoder.seg() or ()
        ]
    if faults:
        raise unreadable(faults)
    write_ctm(ctm, alignments)


if __name__ == "__main__":
    run(main)
