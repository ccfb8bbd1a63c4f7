import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from eigenvox.errors import EigenvoxError
from eigenvox.io.archives import read_arrays
from eigenvox.io.audio import Segment, format_segment, load_file, parse_segment, probe, read_utterances
from support import SHARED, needs, needs_shared, run

RATE = 16000
LOSSLESS = ["WAV PCM_16", "WAV PCM_24", "WAV PCM_32", "WAVEX PCM_16", "RF64 PCM_16", "FLAC PCM_16", "NIST PCM_16"]
EVERY_FORMAT = [*LOSSLESS, "WAV FLOAT", "WAV DOUBLE", "WAV PCM_U8", "WAV ULAW", "NIST ALAW"]
EVERY_FORMAT += ["OGG OPUS", "OGG VORBIS", "MP3 MPEG_LAYER_III"]


def tone(hertz=440, rate=RATE, seconds=2):
    return np.rint(8000 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate))


TONE = tone()
STEREO = np.stack([TONE, tone(300)], axis=1)


def save(path, samples=TONE, kind="WAV PCM_16", rate=RATE):
    container, subtype = kind.split()
    stored = samples.astype(np.int16) if kind in LOSSLESS else samples / 32768
    soundfile.write(path, stored, rate, subtype, format=container)
    return Path(path)


def utterances(wav_scp, segments=None, channel=0):
    Path("wav.scp").write_text(wav_scp)
    Path("segments").write_text(segments or "")
    faults = []
    return dict(read_utterances(Path("wav.scp"), segments and Path("segments"), RATE, channel, faults)), faults


def assert_refused(path, message):
    with pytest.raises(EigenvoxError, match=message):
        probe(str(path))
    with pytest.raises(EigenvoxError, match=message):
        load_file(Path(path), RATE)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("audio")


@given(arrays(np.int16, st.tuples(st.integers(1, 50), st.integers(1, 3))), st.sampled_from(LOSSLESS))
def test_round_trip(scratch, samples, kind):
    found = load_file(save(scratch / "a", samples, kind), RATE, samples.shape[1])
    assert_array_equal(found, samples[:, -1].astype(np.float32), strict=True)


@pytest.mark.parametrize("kind", EVERY_FORMAT)
def test_every_format_has_one_scale_and_no_truncation_passes(kind):
    path = save("a", TONE, kind)
    found = load_file(path, RATE)
    assert found.dtype == np.float32 and found.flags.writeable
    assert np.std(found - TONE) < 400
    assert probe("a") == (RATE, 1, 2, False)
    content = path.read_bytes()
    for size in (5, 30, len(content) // 2, len(content) - 3):
        path.write_bytes(content[:size])
        assert_refused(path, "^a: ")


@pytest.mark.parametrize("kind", ["WAV PCM_16", "WAV FLOAT", "FLAC PCM_16", "NIST ALAW", *EVERY_FORMAT[-3:]])
def test_random_damage_gives_finite_samples_or_a_message(kind):
    path = save("a", TONE[:4000], kind)
    content, random = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for reach in [60, 200, len(content)] * 30:
        damaged = content.copy()
        damaged[random.integers(reach, size=2)] = random.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        with suppress(EigenvoxError):
            samples = load_file(path, 8000, 1)
            assert np.isfinite(samples).all()
            assert abs(len(samples) - probe("a").seconds * 8000) <= 1


@pytest.mark.parametrize("kind", ["FLAC PCM_16", "OGG OPUS"])
def test_a_hole_in_the_middle(kind):
    path = save("a", np.random.default_rng(0).normal(size=6 * RATE) * 999, kind)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + bytes(200) + content[len(content) // 2 + 200 :])
    with pytest.raises(EigenvoxError, match="damaged"):
        load_file(path, RATE)


@needs_shared
@pytest.mark.parametrize("name", ["ulaw_2ch", "alaw_2ch", "pcm16be_1ch", "pcm16le_1ch", "../lhotse/stereo"])
def test_public_sphere_files(name):
    stem = SHARED / "formats/sphere" / name
    twin = f"{stem}.wav" if "lhotse" in name else f"{stem}.expected.wav"
    expected, rate = soundfile.read(twin, dtype="int16", always_2d=True)
    for channel, samples in enumerate(expected.T, 1):
        assert_array_equal(load_file(Path(f"{stem}.sph"), rate, channel), samples)


@needs("ffmpeg")
@pytest.mark.parametrize("options", ["-q:a 5", "-ar 44100 -ac 2"])
def test_an_mp3_that_states_no_length_is_read_to_its_end(options):
    save("a.wav", np.concatenate([np.random.default_rng(0).normal(size=RATE) * 5000, TONE]))
    run("ffmpeg", "-i", "a.wav", *options.split(), "-write_xing", 0, "a.mp3", cwd=Path.cwd())
    samples = load_file(Path("a.mp3"), RATE, 1)
    assert 3 <= len(samples) / RATE < 3.15
    assert np.abs(np.fft.rfft(samples[-RATE:])).argmax() == 440
    Path("a.mp3").write_bytes(Path("a.mp3").read_bytes()[:-7])
    assert_refused("a.mp3", "truncated")


def test_joined_files_are_not_cut_to_the_first():
    Path("b").write_bytes(save("a", TONE, "MP3 MPEG_LAYER_III").read_bytes() * 2)
    assert 4 <= len(load_file(Path("b"), RATE)) / RATE < 4.3
    Path("b").write_bytes(save("a", TONE, "OGG OPUS").read_bytes() + save("a", TONE, "OGG OPUS").read_bytes())
    assert_refused("b", "several Ogg streams")


@pytest.mark.parametrize("kind", ["WAV PCM_16", "WAV PCM_24"])
@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_placeholder_lengths(kind, length):
    header, data, rest = save("a", TONE, kind).read_bytes().partition(b"data")
    Path("a").write_bytes(header + data + struct.pack("<I", length) + rest[4:])
    assert_array_equal(utterances("u cat a |")[0]["u"], TONE)
    if length:
        assert_array_equal(load_file(Path("a"), RATE), TONE)
    else:
        assert_refused("a", "length of 0")


@needs("ffmpeg")
def test_m4a_goes_through_ffmpeg():
    run("ffmpeg", "-i", save("a.wav"), "a.m4a", cwd=Path.cwd())
    assert_refused("a.m4a", "m4a .*ffmpeg")
    found, faults = utterances("u ffmpeg -v error -i a.m4a -f wav - |\nv ffmpeg -i a.wav -f flac - |")
    assert np.std(found["u"][: len(TONE)] - TONE) < 400
    assert "gives no length" in faults[0]


def test_refusals():
    assert_refused("absent", "absent: there is no such file")
    assert_refused(".", "not an ordinary file")
    assert_refused(save("a", TONE[:0]), "no samples")
    assert_refused(save("a", np.zeros(90000), rate=1), "24 hours")
    assert_refused(save("a", rate=10**9), "rate of 1000000000 Hz")
    Path("a").write_bytes(b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n")
    assert_refused("a", "sph2pipe")
    for value in (np.nan, -np.inf):
        with pytest.raises(EigenvoxError, match="not finite"):
            load_file(save("a", np.array([0, value]), "WAV FLOAT"), RATE)
    with pytest.raises(EigenvoxError, match="--sample-rate 8000"):
        load_file(save("a", rate=8000), RATE)


@pytest.mark.parametrize("name", ["touch ran |", "-", "a.raw", "it's $é.wav"])
def test_a_file_name_is_only_a_name(name):
    save("a", TONE, "FLAC PCM_16").rename(name)
    assert_array_equal(load_file(Path(name), RATE), TONE)
    assert not Path("ran").exists()


def test_resampling_keeps_the_band_and_drops_the_rest():
    found = load_file(save("a", tone(440, 44100) + tone(10000, 44100), rate=44100), RATE)
    assert_allclose(found[200:-200], TONE[200:-200], atol=3)


@pytest.mark.parametrize("kind", ["WAV PCM_16", "FLAC PCM_16"])
def test_channels(kind):
    twins = np.tile(np.stack([TONE, TONE], axis=1), (2, 1))
    assert_array_equal(load_file(save("a", twins, kind), RATE), twins[:, 0])
    assert probe("a") == (RATE, 2, 4, False)
    twins[-1, 1] += 1
    path = save("a", twins, kind)
    assert probe("a").distinct_channels
    with pytest.raises(EigenvoxError, match=r"--channel 1 .*fifth field"):
        load_file(path, RATE)
    with pytest.raises(EigenvoxError, match="no channel 3"):
        load_file(path, RATE, 3)
    assert_array_equal(load_file(save("a", TONE, kind), RATE, 2), TONE)


@needs("extract-segments", "compute-mfcc-feats")
def test_segments_cut_as_in_kaldi():
    save("a.wav", STEREO + np.random.default_rng(0).normal(size=STEREO.shape) * 99)
    found, faults = utterances("r a.wav\n", "a r 0.10004 0.73337 0\nb r 1.5 -1 1\nc r 1 2.4 1\n")
    assert (list(found), faults) == (["a", "b", "c"], [])
    Path("ours.scp").write_text("".join(f"{key} {save(key, samples)}\n" for key, samples in found.items()))
    mfcc = "compute-mfcc-feats --dither=0 --snip-edges=false"
    theirs = dict(read_arrays(f"ark:extract-segments scp:wav.scp segments ark:- | {mfcc} ark:- ark:- |"))
    ours = dict(read_arrays(f"ark:{mfcc} scp:ours.scp ark:- |"))
    for key in found:
        assert_array_equal(ours[key], theirs[key])


def test_each_recording_is_decoded_once_and_every_fault_is_named():
    save("two sides.wav", STEREO)
    save("mono.wav")
    found, faults = utterances(
        "r echo >> runs; cat 'two sides.wav' |\nm mono.wav\nbad cat mono.wav; echo oops >&2; exit 3 |\n",
        "a r 0 1 A\nb m 0 -1\nc r 1 2\nlate r 1 2.6\nlost x 0 1\npiped bad 0 1\nside m 0 1 B\nodd r 2 1\na r 0 1\n",
        channel=2,
    )
    assert Path("runs").read_text() == "\n"
    assert {key: samples.tolist() for key, samples in found.items()} == {
        "a": STEREO[:RATE, 0].tolist(),
        "c": STEREO[RATE:, 1].tolist(),
        "b": TONE.tolist(),
    }
    reasons = dict(fault.split(": ", 1) for fault in faults)
    expected = {"late": "past the end", "lost": "no audio for x", "piped": "status 3: oops"}
    expected |= {"side": "no channel 2", "odd": "segments:8", "a": "segments:9: it is listed twice"}
    assert reasons.keys() == expected.keys()
    for key, words in expected.items():
        assert words in reasons[key]


@given(st.integers(0, 10**8), st.integers(0, 10**6), st.integers(0, 3))
def test_segment_round_trip(start, length, channel):
    segment = Segment("u", "é", start / 1000, (start + length) / 1000 if length else -1, channel)
    assert parse_segment(f"u {format_segment(segment)}") == segment


@pytest.mark.parametrize("rest", ["0", "1 1", "-1 2", "0 -2", "nan 1", "0 inf", "0,5 1", "0 1 C", "0 1 -1", "0 1 0 0"])
def test_bad_segment(rest):
    with pytest.raises(EigenvoxError, match="utt"):
        parse_segment(f"utt rec {rest}")
