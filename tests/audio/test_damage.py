from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from audio.sounds import EVERY_FORMAT, RATE, RECORDED, SWEEP, TONE, assert_refused, ffmpeg, load_audio, probe, save
from eigenvox.errors import EigenvoxError
from support import needs


@pytest.mark.parametrize("kind", ["WAV PCM_16", "WAV FLOAT", "FLAC PCM_16", "NIST ALAW", *EVERY_FORMAT[-3:]])
def test_random_damage_gives_finite_samples_or_a_message(kind):
    path = save("a", TONE[:4000], kind)
    content, random = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for reach in [60, 200, len(content)] * 30:
        damaged = content.copy()
        damaged[random.integers(reach, size=2)] = random.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        with suppress(EigenvoxError):
            samples = load_audio(path, 8000, 1)
            assert np.isfinite(samples).all()
            assert abs(len(samples) - probe("a")[2] * 8000) <= 1


@pytest.mark.parametrize("kind", ["FLAC PCM_16", "OGG OPUS"])
def test_a_hole_in_the_middle(kind):
    path = save("a", np.random.default_rng(0).normal(size=6 * RATE) * 999, kind)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + bytes(200) + content[len(content) // 2 + 200 :])
    with pytest.raises(EigenvoxError, match="damaged"):
        load_audio(path, RATE)


@needs("ffmpeg")
@pytest.mark.filterwarnings("ignore:.*read as silence")
@pytest.mark.parametrize("name", ["first.m4a", "a.webm", "a.wma", "a.caf", "a.aac"])
def test_random_damage_to_what_ffmpeg_reads(name, capfd):
    save("a.wav", SWEEP[:4000])
    content, random = np.fromfile(ffmpeg(RECORDED[name], name), np.uint8), np.random.default_rng(0)
    for reach in [100, min(800, len(content)), len(content)] * 20:
        damaged = content.copy()
        damaged[random.integers(reach, size=3)] = random.integers(256, size=3)
        with suppress(EigenvoxError):
            assert np.isfinite(load_audio(damaged.tobytes(), 8000, 1)).all()
    assert not capfd.readouterr().err


@needs("ffmpeg")
def test_a_playlist_is_not_followed():
    save("a.wav")
    ffmpeg("", "a.aac")
    Path("a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.aac\n#EXT-X-ENDLIST\n")
    Path("a.ffconcat").write_text("ffconcat version 1.0\nfile a.wav\n")
    for playlist in "a.m3u8", "a.ffconcat":
        assert len(load_audio(ffmpeg("", "followed.wav", playlist), RATE)) >= len(TONE)
        assert_refused(playlist, "not audio in a known format")
    for name in "concat:a.wav|a.wav", "file:a.wav":
        assert_refused(name, "no such file")


def test_refusals():
    assert_refused("absent", "absent: there is no such file")
    assert_refused(".", "not an ordinary file")
    assert_refused(save("a", TONE[:0]), "no samples")
    assert_refused(save("a", np.zeros(90000), rate=1), "24 hours")
    assert_refused(save("a", rate=10**9), "rate of 1000000000 Hz")
    Path("a").write_bytes(b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n")
    assert_refused("a", "sph2pipe")
    for value in (np.nan, -np.inf):
        with pytest.raises(EigenvoxError, match="not finite"):
            load_audio(save("a", np.array([0, value]), "WAV FLOAT"), RATE)
    with pytest.raises(EigenvoxError, match="4000 Hz, and speech needs at least 8000"):
        load_audio(save("a", rate=4000), RATE)
