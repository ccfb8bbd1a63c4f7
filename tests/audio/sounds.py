"""Test signals, and ways to save them and read them back."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from eigenvox.audio.reading import open_audio, read_utterances
from eigenvox.checks.probes import probe_source
from eigenvox.errors import EigenvoxError

RATE = 16000
LOSSLESS = ["WAV PCM_16", "WAV PCM_24", "WAV PCM_32", "WAVEX PCM_16", "RF64 PCM_16", "FLAC PCM_16", "NIST PCM_16"]
EVERY_FORMAT = [*LOSSLESS, "WAV FLOAT", "WAV DOUBLE", "WAV PCM_U8", "WAV ULAW", "NIST ALAW"]
EVERY_FORMAT += ["OGG OPUS", "OGG VORBIS", "MP3 MPEG_LAYER_III"]


def tone(hertz=440, rate=RATE, seconds=2):
    return np.rint(8000 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate))


TONE = tone()
SWEEP = np.rint(8000 * np.sin(2 * np.pi * np.cumsum(np.linspace(200, 1500, 2 * RATE)) / RATE))
STEREO = np.stack([TONE, tone(300)], axis=1)


def save(path, samples=TONE, kind="WAV PCM_16", rate=RATE):
    container, subtype = kind.split()
    stored = samples.astype(np.int16) if kind in LOSSLESS else samples / 32768
    soundfile.write(path, stored, rate, subtype, format=container)
    return Path(path)


def load_audio(audio, rate, channel=0):
    with open_audio(audio, channel) as sound:
        return sound.stored(rate)[:]


def utterances(wav_scp, segments=None, channel=0):
    Path("wav.scp").write_text(wav_scp)
    Path("segments").write_text(segments or "")
    faults = []
    return dict(read_utterances(Path("wav.scp"), segments and Path("segments"), RATE, channel, faults)), faults


def probe(source):
    found = probe_source(source, True)
    assert not found.error
    return found.rate, found.channels, found.seconds, found.default_channel


def ffmpeg(options, name, source="a.wav"):
    """A name of `-` and a format gives what a recorder writes when it cannot go back to fill in the header."""
    command = ["ffmpeg", "-nostdin", "-y", "-v", "error", "-i", source, *options.split(), name]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    if name == "-":
        Path(name := "piped").write_bytes(printed)
    return Path(name)


def assert_sounds_like(found, expected, decibels=12):
    """Codecs add noise, and a delay of up to a few frames."""
    assert -700 < len(found) - len(expected) < 2500
    middle = expected[3000:-3000]
    delay = np.correlate(found[:9000], middle[:2000]).argmax()
    assert np.std(found[delay : delay + len(middle)] - middle) < np.std(middle) * 10 ** (-decibels / 20)


def assert_refused(path, message):
    assert re.search(message, probe_source(str(path), True).error)
    with pytest.raises(EigenvoxError, match=message):
        load_audio(Path(path), RATE)


RECORDED = {
    "a.m4a": "",
    "first.m4a": "-movflags faststart",
    "fragments.mp4": "-movflags frag_keyframe+empty_moov -frag_duration 500000",
    "video.mp4": "-f lavfi -i color=s=16x16:d=3 -c:v mpeg4 -movflags faststart",
    "video.mkv": "-f lavfi -i color=s=16x16:d=3 -c:v mpeg4 -c:a libopus",
    "a.aac": "",
    "a.webm": "",
    "a.wma": "",
    "a.caf": "",
    "a.aiff": "",
    "a.w64": "",
    "a.oga": "-c:a flac",
    "mp3.wav": "-c:a libmp3lame",
    "-": "-f flac",
}
