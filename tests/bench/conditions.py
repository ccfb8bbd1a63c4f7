#!/usr/bin/env python3
"""Make harder versions of a --data directory of 16 kHz files, to see whether a conf holds up on them.

None of these changes comes from the recipe's own augmentation. It needs train/utt2session and spk2gender.
"""

import shutil
import zlib
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
import soxr
from scipy import signal

from eigenvox.cli import run
from eigenvox.tables.text import invert, read_table, write_table

RATE = 16000
PARTS = ("train", "enroll", "test")


def microphone(samples, lots):
    """A resonance, a notch and a bass roll-off of its own for each file, 20 dB quieter."""
    ringing = signal.lfilter(*signal.iirpeak(lots.uniform(500, 5000), 2, RATE), samples)
    notched = signal.lfilter(*signal.iirnotch(lots.uniform(500, 6000), 5, RATE), samples + 2 * ringing)
    return signal.sosfilt(signal.butter(1, lots.uniform(50, 400), "high", fs=RATE, output="sos"), notched) / 10, RATE


def telephone(samples, _):
    return signal.sosfilt(signal.butter(4, (300, 3400), "band", fs=RATE, output="sos"), samples), RATE


def narrowband(samples, _):
    return soxr.resample(samples, RATE, 8000), 8000


def short(samples, lots):
    length = round(lots.uniform(1, 3) * RATE)
    return samples[max(0, (len(samples) - length) // 2) :][:length], RATE


def noisy_room(samples, lots):
    """Reverberation of up to 0.8 s, and coloured noise 10 to 30 dB down."""
    length, colour, decibels = round(lots.uniform(0.1, 0.8) * RATE), lots.uniform(0, 0.98), lots.uniform(10, 30)
    tail = lots.standard_normal(length) * np.logspace(0, -3, length)
    heard = signal.fftconvolve(samples, np.r_[1, lots.uniform(0, 0.8) * tail / np.linalg.norm(tail)])[: len(samples)]
    noise = signal.lfilter([1], [1, -colour], np.random.default_rng(len(samples)).standard_normal(len(samples)))
    return (heard + noise * heard.std() / noise.std() / 10 ** (decibels / 20)) / 2, RATE


def changed(out, change, parts, seed_of=str):
    (out / "wav").mkdir()
    for part in parts:
        sources = read_table(out / part / "wav.scp")
        for number, (key, source) in enumerate(sources.items()):
            samples, rate = change(soundfile.read(source)[0], np.random.default_rng(zlib.crc32(seed_of(key).encode())))
            sources[key] = (out / "wav" / f"{part}{number}.wav").resolve()
            soundfile.write(sources[key], samples.clip(-1, 1), rate, "PCM_16")
        write_table(out / part / "wav.scp", sources)


def keep(directory, keys):
    for name in ("wav.scp", "utt2spk", "utt2session"):
        table = read_table(directory / name)
        write_table(directory / name, {key: table[key] for key in keys})


def little(out):
    """Eight utterances each of the 40 speakers with the most."""
    speakers = sorted(invert(read_table(out / "train/utt2spk")).values(), key=len)[-40:]
    keep(out / "train", [keys[step * len(keys) // 8] for keys in speakers for step in range(8)])


def swapped(out):
    """Training speakers with several sessions are tried, and the evaluation speakers train."""
    tables = {name: {} for name in ("wav.scp", "utt2spk", "utt2session", "spk2gender")}
    for name in tables:
        tables[name] |= read_table(out / "train" / name)
    sources, speaker_of, session_of, gender_of = tables.values()
    sessions = {s: invert({key: session_of[key] for key in keys}) for s, keys in invert(speaker_of).items()}
    tried = {speaker: own for speaker, own in sessions.items() if len(own) > 1}
    for part in ("enroll", "test"):  # LibriSpeech's keys are speaker-chapter-number
        sources |= (more := read_table(out / part / "wav.scp"))
        speaker_of |= {key: key.split("-")[0] for key in more}
        session_of |= {key: key.rpartition("-")[0] for key in more}
    gender_of |= {model.split("-")[0]: gender for model, gender in read_table(out / "enroll/spk2gender").items()}
    for name, table in tables.items():
        write_table(out / "train" / name, table)
    keep(out / "train", [key for key in sources if speaker_of[key] not in tried])

    models = {session: keys[:4] for own in tried.values() for session, keys in own.items()}
    tests = [key for own in tried.values() for keys in own.values() for key in keys[4:]]
    owner = {model: speaker_of[keys[0]] for model, keys in models.items()}
    shutil.rmtree(out / "test")
    write_table(out / "test/wav.scp", {key: sources[key] for key in tests})
    write_table(out / "enroll/wav.scp", {key: sources[key] for keys in models.values() for key in keys})
    write_table(out / "enroll/utt2spk", {key: model for model, keys in models.items() for key in keys})
    write_table(out / "enroll/spk2gender", {model: gender_of[speaker] for model, speaker in owner.items()})
    lines = [
        f"{model} {key} {'target' if speaker == speaker_of[key] else 'nontarget'}\n"
        for model, speaker in owner.items()
        for key in tests
        if session_of[key] != model and gender_of[speaker] == gender_of[speaker_of[key]]
    ]
    (out / "trials").write_text("".join(lines))


CONDITIONS = {
    "swapped": swapped,
    "little": little,
    "no-sessions": lambda out: (out / "train/utt2session").unlink(),
    "short": lambda out: changed(out, short, PARTS),
    "short-tests": lambda out: changed(out, short, ["test"]),
    "8khz": lambda out: changed(out, narrowband, PARTS),
    "microphones": lambda out: changed(out, microphone, ["test"]),
    "rooms": lambda out: changed(out, noisy_room, PARTS, seed_of=lambda key: key.rpartition("-")[0]),
    "telephone": lambda out: changed(out, telephone, ["test"]),
}


def main(data: Annotated[Path, "the clean data"], out: Annotated[Path, "gets a directory for each condition"]) -> None:
    for name, make in CONDITIONS.items():
        for part in PARTS:
            shutil.copytree(data / part, out / name / part, ignore=shutil.ignore_patterns("*.ctm"))
        shutil.copyfile(data / "trials", out / name / "trials")
        make(out / name)


if __name__ == "__main__":
    run(main)
