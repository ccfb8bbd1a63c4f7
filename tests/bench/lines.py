"""Channels made by sox and ffmpeg. None of them comes from the recipe's own augmentation.

A channel takes a list of 16 kHz recordings and returns them changed. They pass through the tools as one stream,
because starting a process for each would take longer than the work.
"""

import subprocess
from functools import partial

import numpy as np

RATE = 16000
LEVEL = 0.04  # RMS, so that every recording meets a clipper or a noise at the same level
GAP = RATE // 2  # of silence between recordings, in which a room's tail dies down
RAW = f"-t f32 -r {RATE} -c 1"
FFMPEG = "ffmpeg -loglevel error"
FFMPEG_RAW = f"-f f32le -ar {RATE} -ac 1"


def shell(command, samples=None):
    given = b"" if samples is None else samples.astype(np.float32).tobytes()
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], input=given, capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.float32)


def levelled(samples):
    return samples * np.float32(LEVEL / max(samples.std(), 1e-9))


def piped(command, recordings, _others):
    stream = np.concatenate([np.pad(levelled(samples), (0, GAP)) for samples in recordings]).clip(-1, 1)
    ends = np.cumsum([len(samples) + GAP for samples in recordings])
    return [
        piece[: len(samples)]
        for piece, samples in zip(np.split(shell(command, stream), ends), recordings, strict=False)
    ]


def effect(effects):
    return partial(piped, f"sox -R {RAW} - {RAW} - {effects}")


def sox_codec(form, effects=""):
    return partial(piped, f"sox -R {RAW} - {form} - {effects} | sox -R {form} - {RAW} -")


def ffmpeg_codec(options):
    return partial(piped, f"{FFMPEG} {FFMPEG_RAW} -i - {options} - | {FFMPEG} -i - {FFMPEG_RAW} -")


def ffmpeg_filter(graph):
    return partial(piped, f"{FFMPEG} {FFMPEG_RAW} -i - -af {graph} {FFMPEG_RAW} -")


def synth(recipe):
    return shell(f"sox -R -r {RATE} -n {RAW} - synth {recipe}")


def pink_noise(_others):
    return synth("120 pinknoise")


def babble(others):
    """Six people at once."""
    return sum(np.resize(np.concatenate([levelled(samples) for samples in others[n::6]]), 120 * RATE) for n in range(6))


def music(_others):
    """Plucked chords over a bass line."""
    random = np.random.default_rng(0)
    chords = [(root - 24, root, root + random.choice([3, 4]), root + 7) for root in random.integers(-12, 6, 60)]
    plucks = (" ".join(f"pluck %{note}" for note in chord) for chord in chords)
    lengths = random.choice([0.25, 0.5, 0.5, 1], len(chords))
    return np.concatenate(
        [
            shell(f"sox -R -r 48000 -c 4 -n {RAW} - synth {s} {notes} remix -")
            for s, notes in zip(lengths, plucks, strict=True)
        ]
    )


def under(background, decibels, recordings, others):
    """Each recording gets its own stretch of the background."""
    sound, random = levelled(background(others)) * np.float32(10 ** (-decibels / 20)), np.random.default_rng(0)
    starts = random.integers(len(sound), size=len(recordings))
    return [
        levelled(samples) + sound.take(np.arange(start, start + len(samples)), mode="wrap")
        for samples, start in zip(recordings, starts, strict=True)
    ]


def after(opening, recordings, others):
    sound = opening(others)
    return [np.concatenate([sound, levelled(samples)]) for samples in recordings]


TUNED_ON = {
    "telephone": sox_codec("-t ul -r 8000 -c 1", "sinc 300-3400"),
    "gsm": sox_codec("-t gsm -r 8000 -c 1"),
    "upsampled": sox_codec("-t s16 -r 8000 -c 1"),
    "room": effect("reverb 50 50 50"),
    "hall": effect("reverb 85 50 100"),
    "clipped": effect("gain 30 gain -10"),
    "noise": partial(under, pink_noise, 10),
    "babble": partial(under, babble, 10),
    "music": partial(under, music, 15),
    "beep": partial(after, lambda _: synth("1 sine 1000 vol 0.3")),
    "prompt": partial(after, lambda others: levelled(others[0][: 3 * RATE])),
    "low-pass": effect("sinc -5500"),
    "amr": sox_codec("-t amr-nb -r 8000 -c 1"),
    "lpc10": sox_codec("-t lpc10 -r 8000 -c 1"),
    "mp3": ffmpeg_codec("-c:a libmp3lame -b:a 16k -f mp3"),
    "overdrive": effect("overdrive 30"),
    "chorus": effect("chorus 0.7 0.9 55 0.4 0.25 2 -t"),
    "radio": effect("sinc 600-2200 gain 20 gain -6"),
    "higher": effect("speed 1.12 tempo 0.8929"),
    "opus": ffmpeg_codec("-c:a libopus -b:a 6k -compression_level 0 -f ogg"),
    "cvsd": sox_codec("-t cvu -r 16000 -c 1"),
    "flanger": effect("flanger"),
    "lower": effect("pitch -300"),
    "tremolo": effect("tremolo 12 90"),
    "denoised": ffmpeg_filter("afftdn=nr=40:nf=-30"),
}
# Nothing in the recipe imitates these, and nothing was changed after they were first run.
SET_ASIDE = {
    "speex": ffmpeg_codec("-c:a libspeex -cbr_quality 3 -compression_level 1 -f ogg"),
    "g726": ffmpeg_codec("-ar 8000 -c:a g726 -b:a 16k -f wav"),
    "phaser": effect("phaser 0.8 0.74 3 0.4 0.5"),
    "vibrato": ffmpeg_filter("vibrato=f=6:d=0.5"),
    "mistuned": ffmpeg_filter("afreqshift=shift=100"),
}
CHANNELS = TUNED_ON | SET_ASIDE
