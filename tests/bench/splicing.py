"""Meetings spliced from a corpus's utterances, with a reference of who speaks when."""

import numpy as np
import soundfile
from lines import CHANNELS, RATE, levelled
from scipy.signal import fftconvolve

from eigenvox.tables.rttm import Stretch
from eigenvox.tables.text import read_table

HOP = RATE // 100


def sessions_in(*parts):
    """Each speaker's sessions, and each session's files. LibriSpeech's keys are speaker-chapter-number."""
    speakers = {}
    for part in parts:
        for key, path in read_table(part / "wav.scp").items():
            speaker, chapter, _ = key.split("-")
            speakers.setdefault(speaker, {}).setdefault(chapter, []).append(path)
    return speakers


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def loud_frames(samples):
    """Those within 30 dB of the loudest."""
    energies = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    return np.flatnonzero(energies > energies.max() / 1000)


def trimmed(samples):
    loud = loud_frames(samples)
    return samples[loud[0] * HOP : (loud[-1] + 1) * HOP]


def meeting(files_of, seconds, lots):
    """Turns of 1 to 15 s, 4 s in the median, are cut anywhere in a reading. Half follow the last without a pause.

    Some people take up to three times as many turns as others, and levels differ by up to 6 dB.
    """
    names = list(files_of)
    readings = {name: levelled(np.concatenate([trimmed(read(path)) for path in files_of[name]])) for name in names}
    shares, gains = lots.uniform(1, 3, len(names)), 10 ** (lots.uniform(-3, 3, len(names)) / 20)
    order, pieces, reference, now, last = list(lots.permutation(len(names))) * 2, [], [], 0, None
    while now < seconds * RATE:
        odds = np.array([len(readings[name]) > RATE for name in names]) * shares
        if not odds.any():
            break
        if last is not None and np.count_nonzero(odds) > 1:
            odds[last] = 0
        last = order.pop() if order else lots.choice(len(names), p=odds / odds.sum())
        length = round(RATE * np.clip(lots.lognormal(np.log(4), 0.7), 1, 15))
        turn, readings[names[last]] = np.split(readings[names[last]], [length])
        turn, pause = trimmed(turn), round(RATE * max(lots.uniform(-1, 1), 0))
        pieces += [gains[last] * turn, np.zeros(pause)]
        reference.append(Stretch(now / RATE, (now + len(turn)) / RATE, names[last]))
        now += len(turn) + pause
    samples = np.concatenate(pieces)
    return samples + lots.normal(0, samples.std() / 300, len(samples)), reference


def through(condition, samples):
    """`condition` is clean, a channel of lines.py, or the file of a room's impulse response, which everyone shares."""
    if condition in CHANNELS:
        return CHANNELS[condition]([samples], [])[0]
    if condition != "clean":
        response = read(condition)
        samples = fftconvolve(samples, response)[np.abs(response).argmax() :][: len(samples)]
    return levelled(samples).astype(np.float32)
