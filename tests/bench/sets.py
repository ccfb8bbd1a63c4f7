#!/usr/bin/env python3
"""Write the sets on which verdicts are judged, each a data directory for `./run.sh --model`.

`swapped` has its own train/. In a channel's set, the enrolments and every third test come through that one channel.
"""

import shutil
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from conditions import PARTS, swapped
from lines import CHANNELS, RATE, levelled, under
from scipy.signal import fftconvolve

from eigenvox.cli import run
from eigenvox.tables.text import invert, read_table, write_table

BACKGROUND_SPEAKERS = 60


def read(data, part):
    return {key: soundfile.read(path, dtype="float32")[0] for key, path in read_table(data / part / "wav.scp").items()}


def write(out, enroll, test, model_of, trials):
    for part, audio in {"enroll": enroll, "test": test}.items():
        paths = {key: out.resolve() / part / f"{key}.wav" for key in audio}
        write_table(out / part / "wav.scp", paths)
        for key, path in paths.items():
            soundfile.write(path, audio[key].clip(-1, 1), RATE)
    write_table(out / "enroll/utt2spk", model_of)
    (out / "trials").write_text("".join(" ".join(trial) + "\n" for trial in trials if trial[1] in test))


def short(enroll, test, model_of, trials):
    """Enrolments of 15 s, and tests of 3 to 10 s."""
    lots, models = np.random.default_rng(0), invert(model_of)
    joined = {name: np.concatenate([enroll[key] for key in keys])[: 15 * RATE] for name, keys in models.items()}
    cut = {key: samples[: round(lots.uniform(3, 10) * RATE)] for key, samples in test.items()}
    return joined, cut, {name: name for name in joined}, trials


def one_chapter(enroll, test, model_of, trials):
    """The targets lie within the enrolment's chapter. LibriSpeech's keys are speaker-chapter-number."""
    targets = [(key.rpartition("-")[0], key, "target") for key in test if key.rpartition("-")[0] in model_of.values()]
    return enroll, test, model_of, targets + [trial for trial in trials if trial[2] == "nontarget"]


def recorded_channels(folder):
    """Each measured room, and each kind of recorded noise at 10 dB."""

    def room(path, recordings, _others):
        response = soundfile.read(path, dtype="float32")[0]
        return [levelled(fftconvolve(samples, response)[: len(samples)]) for samples in recordings]

    def noise(kind, _others):
        return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in sorted(folder.glob(f"*/{kind}-*"))])

    kinds = {path.stem.rsplit("-", 3)[0] for path in folder.glob("noises/*.flac")}
    rooms = {path.stem: partial(room, path) for path in folder.glob("rooms/*.flac")}
    return rooms | {kind: partial(under, partial(noise, kind), 10) for kind in kinds}


def through(channel, others, enroll, test, model_of, trials):
    changed = iter(channel([*enroll.values(), *test.values()], others))
    return {key: next(changed) for key in enroll}, {key: next(changed) for key in test}, model_of, trials


def main(
    data: Annotated[Path, "train/, enroll/, test/ and trials, as 16 kHz files"],
    out: Annotated[Path, "gets a directory for each set"],
    *names: Annotated[str, "swapped, short, one-chapter, a channel of lines.py, or a room or noise of --recorded"],
    recorded: Annotated[Path | None, "holds rooms/*.flac and noises/KIND-*.flac"] = None,
) -> None:
    trials = [line.split() for line in (data / "trials").read_text().splitlines()]
    enroll, test, model_of = read(data, "enroll"), read(data, "test"), read_table(data / "enroll/utt2spk")
    speakers = invert(read_table(data / "train/utt2spk")).values()
    sources = read_table(data / "train/wav.scp")
    others = [soundfile.read(sources[keys[0]], dtype="float32")[0] for keys in list(speakers)[:BACKGROUND_SPEAKERS]]
    channels = CHANNELS | (recorded_channels(recorded) if recorded else {})
    for name in names:
        if name == "swapped":
            for part in PARTS:
                shutil.copytree(data / part, out / name / part, ignore=shutil.ignore_patterns("*.ctm"))
            swapped(out / name)
        elif name in channels:
            third = dict(list(test.items())[::3])
            write(out / name, *through(channels[name], others, enroll, third, model_of, trials))
        else:
            write(out / name, *{"short": short, "one-chapter": one_chapter}[name](enroll, test, model_of, trials))


if __name__ == "__main__":
    run(main)
