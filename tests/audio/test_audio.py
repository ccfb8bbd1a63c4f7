import io
import os
import re
import struct
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from eigenvox.audio.reading import load_audio, open_audio, read_utterances, stream_utterances
from eigenvox.checks.probes import probe_source
from eigenvox.errors import EigenvoxError
from eigenvox.tables.archives import read_arrays
from eigenvox.tables.segments import Segment, format_segment, parse_segment
from support import ROOT, SHARED, needs, needs_shared, run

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


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


def test_joined_files_are_not_cut_to_the_first():
    Path("b").write_bytes(save("a", TONE, "MP3 MPEG_LAYER_III").read_bytes() * 2)
    assert 4 <= len(load_audio(Path("b"), RATE)) / RATE < 4.3
    Path("b").write_bytes(save("a", TONE, "OGG OPUS").read_bytes() + save("a", TONE, "OGG OPUS").read_bytes())
    assert 4 <= len(load_audio(Path("b"), RATE)) / RATE < 4.1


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


@needs("ffmpeg", "sox", "flac")
def test_pipes_as_kaldis_scripts_write_them():
    long = np.tile(SWEEP, 8)
    save("a.wav", long)
    ffmpeg("-c:a alac", "a.m4a")
    ffmpeg("", "a.flac")
    source = "ffmpeg -i a.m4a -f wav - |"
    found, faults = utterances(
        f"quiet {source} sox -D --vol 0.5 -t wav - -t wav - |\n"
        f"fast {source} sox -t wav - -t wav - speed 1.1 |\n"
        f"high {source} sox -t wav - -r 44100 -c 2 -t wav - |\n"
        f"ffmpeg_cut {source} sox -t wav - -t wav - trim 0 1 |\n"
        "flac_cut flac -cds a.flac | sox -t wav - -t wav - trim 0 1 |\n"
        f"first_fails (cat a.wav; exit 4) | cat |\n"
        f"last_fails {source} (sox -t wav - -t wav - trim 0 1; exit 5) |\n"
        "truncated head -c 9000 a.wav |\n"
    )
    assert_allclose(found["quiet"], long / 2, atol=0.5)
    assert len(found["fast"]) == pytest.approx(len(long) / 1.1, abs=1)
    assert_sounds_like(found["high"], long, 40)
    assert_array_equal(found["ffmpeg_cut"], long[:RATE])
    assert_array_equal(found["flac_cut"], long[:RATE])
    for fault, words in zip(faults, ["status 4$", "status 5", "truncated or damaged"], strict=True):
        assert re.search(words, fault)


@needs("wav-copy")
def test_an_archive_from_wav_copy():
    Path("in.scp").write_text(f"a {save('a.wav')}\nb {save('b.wav', SWEEP)}\n")
    run("wav-copy", "scp:in.scp", "ark,scp:wav.ark,out.scp", cwd=Path.cwd())
    entries = Path("out.scp").read_text()
    found, faults = utterances(entries + f"c wav.ark:3\nd {save('named:2')}\n")
    np.testing.assert_equal(found, {"a": TONE, "b": SWEEP, "d": TONE})
    assert faults == ["c: wav.ark:3: no WAV file starts at this offset"]
    assert probe_source(entries.split()[-1], True).fingerprint == probe_source("b.wav", True).fingerprint
    os.truncate("wav.ark", 100000)
    assert "truncated" in utterances(entries)[1][0]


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


def test_every_kind_of_input_gives_the_same_samples():
    path = save("a.flac", STEREO, "FLAC PCM_16")
    content = path.read_bytes()
    arrays = [soundfile.read(path, dtype=dtype) for dtype in ("float64", "float32", "int32", "int16")]
    with path.open("rb") as stream:
        for audio in "a.flac", path, content, bytearray(content), io.BytesIO(content), stream, *arrays:
            assert_array_equal(load_audio(audio, RATE, 2), STEREO[:, 1].astype(np.float32), strict=True)
        assert not stream.closed
    assert load_audio((np.array([0, 128, 255], np.uint8), RATE), RATE).tolist() == [-32768, 0, 32512]


def test_a_fifo_and_standard_input_are_read_once_at_several_rates():
    content = save("a.wav").read_bytes()
    os.mkfifo("fifo")
    with ThreadPoolExecutor() as pool:
        pool.submit(Path("fifo").write_bytes, content)
        with open_audio("fifo") as sound:
            assert (sound.name, sound.native_rate, sound.seconds) == ("fifo", RATE, 2)
            sound.samples(RATE).fill(0)
            for rate in 8000, RATE, 48000:
                (block,) = sound.blocks(rate)
                assert_allclose(block[400:-400], tone(rate=rate)[400:-400], atol=3)
    script = (
        "from eigenvox.audio.reading import *; import sys; print(len(load_audio('/dev/stdin', 16000)), *sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], input=content, cwd=ROOT / "steps").split()
    assert printed[0] == b"32000" and not {b"av", b"soundfile", b"soxr"} & set(printed)


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (None, "expected a path, bytes, .* not NoneType"),
        (TONE, "not ndarray"),
        (["a.wav", "b.wav"], "NumPy array and then its sample rate"),
        ((RATE, TONE), "NumPy array and then its sample rate"),
        ((TONE / 32768, np.nan), "sample rate"),
        ((TONE / 32768, 0), "rate of 0 Hz"),
        ((TONE, RATE), "floats run from -1 to 1"),
        ((TONE.astype(np.int64), RATE), "full scale of int64"),
        ((STEREO.T / 32768, RATE), r"\(frames, channels\), not \(2, 32000\)"),
        ((np.zeros(0), RATE), "no samples"),
        ((np.zeros((9, 0)), RATE), "0 channels"),
        ((np.full(9, np.nan), RATE), "not finite"),
        (b"", "empty"),
        (io.StringIO("text"), "mode 'rb'"),
        ("a\0b", "no such file"),
        (os.devnull, "not an ordinary file"),
    ],
)
def test_anything_else_is_refused(audio, message):
    with pytest.raises(EigenvoxError, match=message):
        load_audio(audio, RATE)


def test_threads_share_nothing():
    files = [save(str(n), tone(200 + 20 * n), kind) for n, kind in enumerate(EVERY_FORMAT)]
    alone = [load_audio(file, 8000) for file in files]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(lambda file: load_audio(file, 8000), files * 4)), alone * 4)


@pytest.fixture
def small_limits(monkeypatch):
    """Make half a minute of audio a long recording."""
    for module in "decoders", "ffmpeg", "reading":
        monkeypatch.setattr(f"eigenvox.audio.{module}.BLOCK_SAMPLES", 5000)
    monkeypatch.setattr("eigenvox.audio.reading.MOST_SAMPLES_IN_MEMORY", 20000)
    monkeypatch.setattr("eigenvox.audio.spool.MOST_BYTES_IN_MEMORY", 20000)


@pytest.mark.parametrize("kind", ["WAV PCM_16", "FLAC PCM_16", "OGG OPUS", "MP3 MPEG_LAYER_III"])
def test_blocks_give_the_samples_of_one_read(kind, request):
    path = save("a", np.stack([SWEEP, SWEEP], 1), kind)
    native = load_audio(path, RATE)
    request.getfixturevalue("small_limits")
    with open_audio(io.BytesIO(path.read_bytes())) as sound:
        pairs = list(zip(sound.blocks(RATE), sound.blocks(11025), strict=True))
    assert len(pairs) > 5
    assert_array_equal(np.concatenate([same for same, _ in pairs]), native)
    assert_array_equal(np.concatenate([lower for _, lower in pairs]), soxr.resample(native, RATE, 11025))


@pytest.mark.parametrize("cache", [None, Path("cache")])
def test_a_long_recording_is_never_whole_in_memory(small_limits, cache):
    samples = np.tile(STEREO, (50, 1))
    save("a.flac", samples, "FLAC PCM_16")
    Path("wav.scp").write_text("r a.flac\n")
    Path("segments").write_text("late r 90 -1 B\nall r 0 -1 A\nwithin r 1 95 A\n")
    expected = {"late": samples[90 * RATE :, 1], "all": samples[:, 0], "within": samples[RATE : 95 * RATE, 0]}
    for _ in range(2):
        tracemalloc.start()
        lengths = {}
        for key, utterance in stream_utterances(Path("wav.scp"), Path("segments"), RATE, 0, [], cache):
            done = 0
            for block in utterance.blocks():
                assert np.array_equal(block, expected[key][done : done + len(block)])
                done += len(block)
            lengths[key] = done
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert lengths == {key: len(own) for key, own in expected.items()}
        assert peak < len(samples)  # a quarter of one channel as float32


def test_the_cache_spares_a_second_decoding():
    save("a.wav")
    Path("wav.scp").write_text("r echo >> runs; cat a.wav |\n")
    for _ in range(2):
        assert_array_equal(dict(read_utterances(Path("wav.scp"), None, RATE, 0, [], Path("cache")))["r"], TONE)
    assert Path("runs").read_text() == "\n"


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


@pytest.mark.parametrize("name", ["touch ran |", "-", "a.raw", "it's $é.wav"])
def test_a_file_name_is_only_a_name(name):
    save("a", TONE, "FLAC PCM_16").rename(name)
    assert_array_equal(load_audio(Path(name), RATE), TONE)
    assert not Path("ran").exists()


def test_resampling_keeps_the_band_and_drops_the_rest():
    found = load_audio(save("a", tone(440, 44100) + tone(10000, 44100), rate=44100), RATE)
    assert_allclose(found[200:-200], TONE[200:-200], atol=3)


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
