from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from audio.sounds import (
    RATE,
    STEREO,
    SWEEP,
    TONE,
    assert_refused,
    assert_sounds_like,
    ffmpeg,
    load_audio,
    probe,
    save,
    tone,
)
from eigenvox.errors import EigenvoxError
from support import needs, run


@needs("ffmpeg", "sox")
@pytest.mark.parametrize("name", ["b.wav", "b.opus", "b.m4a", "b.mp3", "b.webm"])
def test_mono_saved_as_stereo(name):
    save("a.wav", SWEEP + np.random.default_rng(0).normal(size=len(SWEEP)) * 100)
    run("sox", "a.wav", "-c", 2, "-r", 44100, "b.wav", cwd=Path.cwd())
    if name != "b.wav":
        ffmpeg("-b:a 96k", name, "b.wav")
    assert_sounds_like(load_audio(name, RATE), SWEEP)
    assert probe(name)[1::2] == (2, 1)


def test_only_different_sound_needs_a_choice():
    hiss = np.random.default_rng(0).integers(-8, 9, len(SWEEP))
    for pair in (SWEEP, 0 * hiss), (0 * hiss, SWEEP), (hiss + 200, SWEEP), (SWEEP, -SWEEP // 3):
        assert_array_equal(load_audio(save("a", np.stack(pair, 1)), RATE), SWEEP)
    assert not load_audio(save("a", 0 * STEREO), RATE).any()
    talker = np.tile(SWEEP, 30)
    listener = np.pad(TONE[:8000], (len(talker) - 8000, 0))
    for pair in (SWEEP, TONE / 30), (talker, listener), (talker + 0.3 * listener, listener + 0.3 * talker):
        with pytest.raises(EigenvoxError, match="different sound"):
            load_audio(save("a", np.stack(pair, 1)), RATE)


@pytest.mark.parametrize("kind", ["WAV PCM_16", "FLAC PCM_16"])
def test_channels(kind):
    twins = np.tile(np.stack([TONE, TONE], axis=1), (2, 1))
    assert_array_equal(load_audio(save("a", twins, kind), RATE), twins[:, 0])
    assert probe("a") == (RATE, 2, 4, 1)
    twins[-2000:, 1] = tone(300)[:2000] * 2
    path = save("a", twins, kind)
    assert probe("a") == (RATE, 2, 4, 0)
    with pytest.raises(EigenvoxError, match="--channel 1 or --channel 2"):
        load_audio(path, RATE)
    with pytest.raises(EigenvoxError, match="no channel 3"):
        load_audio(path, RATE, 3)
    assert_array_equal(load_audio(save("a", TONE, kind), RATE, 2), TONE)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["b.mka", "b.m4a"])
def test_audio_tracks_are_channels(name, monkeypatch):
    monkeypatch.setattr("eigenvox.audio.ffmpeg.BLOCK_SAMPLES", 5000)
    save("a.wav", SWEEP[:RATE])
    save("two.wav", STEREO)
    ffmpeg("-i two.wav -map 0 -map 1 -c:a alac", name)
    with pytest.raises(EigenvoxError, match=r"different sound.* up to 3"):
        load_audio(name, RATE)
    for channel, expected in enumerate([np.pad(SWEEP[:RATE], (0, RATE)), *STEREO.T], 1):
        assert_array_equal(load_audio(name, RATE, channel), expected)
    assert_array_equal(load_audio(ffmpeg("-map 0 -map 0 -c:a alac", name), RATE), SWEEP[:RATE])
    assert_refused(ffmpeg("-map 0 -map 0 -c:a alac -ar:a:1 8000", name), "tracks differ in rate")


@needs("ffmpeg")
def test_eight_channels_of_aac():
    save("a.wav", np.stack([tone(300 + 100 * n) for n in range(8)], axis=1))
    assert np.abs(np.fft.rfft(load_audio(ffmpeg("", "b.m4a"), RATE, 2)[:RATE])).argmax() == 400
