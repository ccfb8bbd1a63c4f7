#!/usr/bin/env python3
"""phones.ctm for a data directory: a copy of its own, or else what an open phone loop finds in its audio.

The loop is PocketSphinx's, for US English in ARPAbet. The step installs it with the `phones` extra.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np
import soxr

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.timing import Span
from eigenvox.options import Range
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step.inputs import AudioOptions, DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import AudioChannel, JobSettings
from eigenvox.store.files import atomic, copy_file
from eigenvox.tables.alignments import write_ctm

PHONES = "phones.ctm"
MODEL_RATE = 16000
FRAMES_A_SECOND = 100
PEAK = 20000  # the decoder takes 16-bit samples, whatever the recording's gain


def main(
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: AudioChannel = 0,
    sample_rate: Annotated[int, "the rate to read the audio at", Range(4000)] = MODEL_RATE,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), {"sample_rate": sample_rate, "channel": channel}
    if part.has(PHONES):
        return Task(out, [data / PHONES], [PHONES], {}, lambda _: copy_file(data / PHONES, out / PHONES))
    if not part.has("wav.scp"):
        raise EigenvoxError("the phone subspace needs train/phones.ctm, or audio for the phone loop")

    def build(work: Workspace) -> None:
        work.launcher.set_up("phones")
        split = work.split(part.weights(part.by_recording), sizes.phones(part.audio()))
        work.run([job, options, *split.audio(part), split.path(PHONES)], split.path(PHONES), split)
        with atomic(out / PHONES) as stream:
            stream.writelines(piece.read_bytes() for piece in split.paths(PHONES))
        work.notices.append("Phones are model-labelled, by PocketSphinx's English phone loop.")

    return Task(out, [data / "wav.scp"], [PHONES], options, build, jobs, may_read=[data / "segments"])


def job(wav_scp: Path, ctm: Path, *, audio: AudioOptions, sample_rate: int) -> None:
    try:
        from pocketsphinx import Decoder, get_model_path
    except ImportError:
        raise EigenvoxError("PocketSphinx is not installed: run steps/setup_env.sh phones") from None
    phone_bigram = get_model_path("en-us/en-us-phone.lm.bin")
    decoder = Decoder(allphone=phone_bigram, lm=None, dict=None, lw=2.0, beam=1e-10, pbeam=1e-10, loglevel="ERROR")
    alignments = {}
    for key, utterance in audio.read(wav_scp, sample_rate):
        if not (samples := utterance[:]).any():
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
    write_ctm(ctm, alignments)


if __name__ == "__main__":
    run_step(main, job)
