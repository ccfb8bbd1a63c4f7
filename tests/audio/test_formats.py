import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from audio.sounds import (
    EVERY_FORMAT,
    LOSSLESS,
    RATE,
    RECORDED,
    SWEEP,
    TONE,
    assert_refused,
    assert_sounds_like,
    ffmpeg,
    load_audio,
    probe,
    save,
    utterances,
)
from support import SHARED, needs, needs_shared, run


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("audio")


@given(arrays(np.int16, st.tuples(st.integers(1, 50), st.integers(1, 3))), st.sampled_from(LOSSLESS))
def test_round_trip(scratch, samples, kind):
    found = load_audio(save(scratch / "a", samples, kind), RATE, samples.shape[1])
    assert_array_equal(found, samples[:, -1].astype(np.float32), strict=True)


@pytest.mark.parametrize("kind", EVERY_FORMAT)
def test_every_format_has_one_scale_and_no_truncation_passes(kind):
    path = save("a", TONE, kind)
    found = load_audio(path, RATE)
    assert found.dtype == np.float32 and found.flags.writeable
    assert np.std(found - TONE) < 400
    assert probe("a") == (RATE, 1, 2, 1)
    content = path.read_bytes()
    for size in (5, 30, len(content) // 2, len(content) - 3):
        path.write_bytes(content[:size])
        assert_refused(path, "^a: ")


@needs_shared
@pytest.mark.parametrize("name", ["ulaw_2ch", "alaw_2ch", "pcm16be_1ch", "pcm16le_1ch", "../lhotse/stereo"])
def test_public_sphere_files(name):
    stem = SHARED / "formats/sphere" / name
    twin = f"{stem}.wav" if "lhotse" in name else f"{stem}.expected.wav"
    expected, rate = soundfile.read(twin, dtype="int16", always_2d=True)
    for channel, samples in enumerate(expected.T, 1):
        assert_array_equal(load_audio(Path(f"{stem}.sph"), rate, channel), samples)


@needs("ffmpeg")
@pytest.mark.parametrize("options", ["-q:a 5", "-ar 44100 -ac 2"])
def test_an_mp3_that_states_no_length_is_read_to_its_end(options):
    save("a.wav", np.concatenate([np.random.default_rng(0).normal(size=RATE) * 5000, TONE]))
    run("ffmpeg", "-i", "a.wav", *options.split(), "-write_xing", 0, "a.mp3", cwd=Path.cwd())
    samples = load_audio(Path("a.mp3"), RATE, 1)
    assert 3 <= len(samples) / RATE < 3.15
    assert np.abs(np.fft.rfft(samples[-RATE:])).argmax() == 440
    Path("a.mp3").write_bytes(Path("a.mp3").read_bytes()[:-7])
    assert_refused("a.mp3", "truncated")


@pytest.mark.parametrize("kind", ["WAV PCM_16", "WAV PCM_24"])
@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_placeholder_lengths(kind, length):
    header, data, rest = save("a", TONE, kind).read_bytes().partition(b"data")
    Path("a").write_bytes(header + data + struct.pack("<I", length) + rest[4:])
    assert_array_equal(utterances("u cat a |")[0]["u"], TONE)
    if length:
        assert_array_equal(load_audio(Path("a"), RATE), TONE)
    else:
        assert_refused("a", "length of 0")


@needs("ffmpeg")
@pytest.mark.parametrize("name", RECORDED)
def test_what_recorders_make_is_read_unless_it_is_truncated(name):
    save("a.wav", SWEEP)
    path = ffmpeg(RECORDED[name], name)
    found, content = load_audio(path, RATE), path.read_bytes()
    assert_sounds_like(found, SWEEP)
    assert_array_equal(load_audio(content, RATE), found)
    assert probe(str(path))[2] == pytest.approx(len(found) / RATE, abs=1e-4)
    for size in (5, 100, len(content) * 5 // 8 + 1):
        path.write_bytes(content[:size])
        assert_refused(path, "truncated")


@needs("ffmpeg")
@pytest.mark.parametrize("container", ["webm", "adts", "mp3"])
def test_a_recording_that_states_no_length(container):
    save("a.wav", SWEEP)
    assert_sounds_like(load_audio(ffmpeg(f"-f {container}", "-"), RATE), SWEEP)


@needs("ffmpeg")
def test_mp3_gives_the_samples_of_libsndfile():
    save("a.wav", SWEEP)
    expected = soundfile.read(ffmpeg("", "a.mp3"))[0] * 32768
    assert_allclose(load_audio("a.mp3", RATE), expected, atol=0.1)
    with Path("a.mp3").open("ab") as stream:
        stream.write(b"TAG".ljust(128))
    assert_allclose(load_audio("a.mp3", RATE), expected, atol=0.1)
    # With no header, only the encoder's delay of 576 samples is left.
    assert_allclose(load_audio(ffmpeg("-write_xing 0", "b.mp3"), RATE)[576:][: len(expected)], expected, atol=0.1)


@needs("sox")
def test_amr_keeps_its_pauses():
    sweep = soxr.resample(SWEEP, RATE, 8000)
    save("a.wav", np.concatenate([sweep, np.zeros(8000), sweep]), rate=8000)
    run("sox", "a.wav", "-C", 7, "-t", "amr-nb", "a.amr", cwd=Path.cwd())
    found = load_audio("a.amr", 8000)
    assert len(found) == 5 * 8000
    assert not found[20000:23000].any()
    assert np.abs(np.fft.rfft(found[31600:32400], 8000)).argmax() == pytest.approx(850, abs=30)
    Path("a.amr").write_bytes(Path("a.amr").read_bytes()[:-3])
    assert_refused("a.amr", "truncated")


def shorten(samples):
    """Mono 16-bit samples in shorten's simplest coding, which predicts zero."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value % 2**bits, f"0{bits}b")

    code = "".join(rice(9, 2) + rice(field, 9) for field in (5, 1, 256, 0, 0, 0))
    for block in samples.astype(int).reshape(-1, 256).tolist():
        code += rice(0, 2) + rice(12, 3) + "".join(rice(2 * x if x >= 0 else -2 * x - 1, 13) for x in block)
    code += rice(4, 2) + "0" * 32
    return b"ajkg\2" + np.packbits(list(map(int, code))).tobytes()


def test_sphere_compressed_with_shorten():
    header = f"NIST_1A\n   1024\nchannel_count -i 1\nsample_rate -i {RATE}\nsample_count -i {len(SWEEP)}\n"
    header += "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\n"
    content = (header + "end_head\n").ljust(1024).encode() + shorten(SWEEP)
    assert_array_equal(load_audio(content, RATE), SWEEP)
    Path("a").write_bytes(content[:-2000])
    assert_refused("a", "truncated")


@pytest.mark.parametrize("kind", ["OGG OPUS", "OGG VORBIS"])
def test_ogg_with_no_end_of_stream_flag(kind):
    content = bytearray(save("a", SWEEP, kind).read_bytes())
    page = content.rindex(b"OggS")
    content[page + 5] &= ~4
    content[page + 22 : page + 26] = bytes(4)
    checksum = 0
    for byte in content[page:]:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = checksum << 1 ^ 0x104C11DB7 * (checksum >> 31)
    content[page + 22 : page + 26] = checksum.to_bytes(4, "little")
    assert_sounds_like(load_audio(content, RATE), load_audio("a", RATE), 15)
