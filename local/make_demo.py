#!/usr/bin/env python3
"""Generate the demo's --data directory: synthetic voices, with phones at known times.

Voices differ in vocal tract, pitch and glottal tilt, and sessions in channel, gain and noise.
"""

import bootstrap

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile

import voices
from corpus import Utterance, audio_entry, write_data, write_notes, write_trials
from eigenvox.arrays import Array
from eigenvox.cli import run
from eigenvox.options import Range
from eigenvox.store.directories import new_directory
from eigenvox.store.files import write_text
from protocol import TrialOptions, make_protocol

SYLLABLES = 14
SNR_RANGES = {"clean": (24, 34), "noisy": (9, 17)}
NOTE = "The voices are synthetic, so these figures say nothing about accuracy on real speech."


def main(
    out: Annotated[Path, "the directory to write"],
    *,
    train_speakers: Annotated[int, "speakers to train on", Range(2)] = 60,
    eval_speakers: Annotated[int, "speakers to evaluate on", Range(2)] = 24,
    sessions: Annotated[int, "sessions of each speaker", Range(2)] = 3,
    utterances: Annotated[int, "utterances in each session, of about 3 s", Range(1)] = 3,
    seed: Annotated[int, "the random seed", Range(0)] = 0,
) -> None:
    parts: dict[str, list[Utterance]] = {"train": [], "eval": []}
    ctm: list[str] = []
    conditions, home = {}, out.resolve()
    with new_directory(out) as folder:
        (folder / "wav").mkdir()
        for part, count in ("train", train_speakers), ("eval", eval_speakers):
            for number in range(count):
                rng = np.random.default_rng([seed, part == "eval", number])
                speaker, gender = f"{part}{number:03}", "fm"[number % 2]
                voice = voices.new_voice(rng, gender)
                for visit in range(sessions):
                    session, condition = f"{speaker}-s{visit}", list(SNR_RANGES)[(number // 2 + visit) % 2]
                    today = voices.on_the_day(rng, voice)
                    channel = voices.new_channel(rng, rng.uniform(*SNR_RANGES[condition]))
                    for key in (f"{session}-u{take}" for take in range(utterances)):
                        sentence, name = voices.new_sentence(rng, SYLLABLES), f"wav/{key}.wav"
                        samples = voices.speak(rng, today, channel, *sentence)
                        soundfile.write(folder / name, samples, voices.RATE)
                        audio = audio_entry(str(home / name))
                        parts[part].append(Utterance(key, speaker, audio, session, gender))
                        conditions[key] = condition
                        ctm += ctm_lines(key, *sentence) if part == "train" else []
        protocol = make_protocol(parts["eval"], TrialOptions(enroll_utterances=utterances, seed=seed))
        write_data(folder, parts["train"], protocol)
        for name in SNR_RANGES:
            write_trials(folder / "conditions" / name, (t for t in protocol.trials if conditions[t.test] == name))
        write_text(folder / "train/phones.ctm", "".join(ctm))
        write_notes(folder, NOTE)


def ctm_lines(key: str, phones: Array, lengths: Array) -> Iterator[str]:
    seconds = lengths * voices.HOP / voices.RATE
    for phone, start, duration in zip(phones, seconds.cumsum() - seconds, seconds, strict=True):
        yield f"{key} 1 {start:.2f} {duration:.2f} {voices.NAMES[phone]}\n"


if __name__ == "__main__":
    run(main)
