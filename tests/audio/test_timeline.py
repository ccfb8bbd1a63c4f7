import os
import re
import struct
import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from audio.sounds import (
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
from eigenvox.audio.reading import open_audio
from eigenvox.errors import EigenvoxError, EigenvoxWarning
from support import needs


def test_joined_files_are_not_cut_to_the_first():
    Path("b").write_bytes(save("a", TONE, "MP3 MPEG_LAYER_III").read_bytes() * 2)
    assert 4 <= len(load_audio(Path("b"), RATE)) / RATE < 4.3
    Path("b").write_bytes(save("a", TONE, "OGG OPUS").read_bytes() + save("a", TONE, "OGG OPUS").read_bytes())
    assert 4 <= len(load_audio(Path("b"), RATE)) / RATE < 4.1


LONG = np.rint(8000 * np.sin(2 * np.pi * np.cumsum(np.linspace(200, 1400, 12 * RATE)) / RATE))


def time_in_sweep(samples, second):
    """Where in LONG the pitch at this second of the samples comes from."""
    window = samples[round((second - 0.1) * RATE) : round((second + 0.1) * RATE)]
    return (np.abs(np.fft.rfft(window * np.hanning(len(window)), RATE)).argmax() - 200) / 100


@needs("ffmpeg")
@pytest.mark.parametrize(("name", "codec"), [("b.webm", "libopus"), ("b.m4a", "aac"), ("b.mka", "pcm_u8")])
def test_a_pause_in_recording_is_silence(name, codec):
    save("a.wav", LONG)
    path = ffmpeg(f"-af aselect='not(between(t,3,5))' -c:a {codec}", name)
    with pytest.warns(EigenvoxWarning, match=f"{name}: 2.0 s are missing, first at 3.1 s"):
        found = load_audio(path, RATE)
        assert probe(name)[2] == pytest.approx(12, abs=0.05)
    assert not found[round(3.3 * RATE) : 5 * RATE].any()
    assert [time_in_sweep(found, second) for second in (2, 6, 11)] == pytest.approx([2, 6, 11], abs=0.03)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_sound_that_starts_late_in_a_video(name):
    save("a.wav", LONG)
    ffmpeg("-itsoffset 5 -i a.wav -f lavfi -i color=s=16x16:d=17 -map 1 -map 2 -c:v mpeg4", name)
    with pytest.warns(EigenvoxWarning, match="first at 0.0 s"):
        found = load_audio(name, RATE)
    assert not found[: round(4.9 * RATE)].any()
    assert time_in_sweep(found, 8) == pytest.approx(3, abs=0.03)


@needs("ffmpeg")
def test_a_clock_that_starts_hours_in_adds_no_silence():
    save("a.wav", SWEEP)
    assert_sounds_like(load_audio(ffmpeg("-output_ts_offset 90000", "b.webm"), RATE), SWEEP)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["a.webm", "a.wma", "a.oga", "a.spx"])
def test_zeroed_bytes_never_move_what_follows(name):
    save("a.wav", LONG)
    content = ffmpeg(RECORDED.get(name, ""), name).read_bytes()
    length, notices = len(load_audio(content, RATE)), 0
    for start in np.linspace(0.05, 0.95, 12) * len(content):
        with warnings.catch_warnings(record=True) as said, suppress(EigenvoxError):
            warnings.simplefilter("always")
            found = load_audio(content[: int(start)] + bytes(3000) + content[int(start) + 3000 :], RATE)
            assert abs(len(found) - length) < 0.1 * RATE
            notices += bool(said)
    assert notices


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["b.ogg", "b.opus"])
def test_a_damaged_first_page_of_ogg_is_silence(name):
    save("a.wav", LONG)
    content = ffmpeg("", name).read_bytes()
    *_, page = islice(re.finditer(b"OggS", content), 3)
    with pytest.warns(EigenvoxWarning, match="first at 0.0 s"):
        found = load_audio(content[: page.end() + 200] + bytes(200) + content[page.end() + 400 :], RATE)
    assert [time_in_sweep(found, second) for second in (3, 11)] == pytest.approx([3, 11], abs=0.03)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["b.ogg", "b.opus"])
def test_ogg_that_was_cut_from_a_broadcast_starts_with_its_sound(name):
    save("a.wav", LONG)
    found = load_audio(ffmpeg("-output_ts_offset 3600", name), RATE)
    assert [time_in_sweep(found, second) for second in (0.5, 11)] == pytest.approx([0.5, 11], abs=0.03)


@needs("ffmpeg")
def test_tags_in_another_encoding_do_no_harm():
    save("a.wav", LONG)
    content = ffmpeg("-metadata title=Zoe", "b.m4a").read_bytes()
    assert_array_equal(load_audio(content.replace(b"Zoe", b"Zo\xeb"), RATE), load_audio(content, RATE))


@needs("ffmpeg")
def test_a_zeroed_box_does_not_end_a_fragmented_mp4():
    save("a.wav", LONG)
    content = ffmpeg(RECORDED["fragments.mp4"], "b.mp4").read_bytes()
    assert len(load_audio(content + bytes(5000), RATE)) >= len(LONG)
    box = content.index(b"moof", len(content) // 2) - 4
    Path("b.mp4").write_bytes(content[:box] + bytes(1500) + content[box + 1500 :])
    assert_refused("b.mp4", "damaged")


@needs("ffmpeg")
def test_a_cut_video_with_a_timecode_track():
    save("a.wav", LONG)
    path = ffmpeg("-f lavfi -i color=s=16x16:d=12 -c:v mpeg4 -timecode 01:00:00:00 -movflags faststart", "b.mov")
    assert time_in_sweep(load_audio(path, RATE), 11) == pytest.approx(11, abs=0.03)
    with av.open(path) as container:
        between_packets = [packet.pos for packet in container.demux(audio=0)][40]
    os.truncate(path, between_packets)
    assert_refused(path, "truncated")


@needs("ffmpeg")
@pytest.mark.parametrize(
    "name", ["b.wav", "b.sph", "b.flac", "b.opus", "a.m4a", "fragments.mp4", "a.wma", "a.aiff", "a.w64"]
)
def test_joined_files_that_cannot_be_read_whole_are_refused(name):
    save("a.wav", LONG)
    path = save(name, LONG, "NIST PCM_16") if name == "b.sph" else ffmpeg(RECORDED.get(name, ""), name)
    content = path.read_bytes()
    Path("joined").write_bytes(content * 2)
    for audio in "joined", content * 2:
        with pytest.raises(EigenvoxError, match="more than its header says"):
            load_audio(audio, RATE)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["a.webm", "a.oga", "-"])
def test_joined_files_whose_clock_starts_again(name):
    save("a.wav", LONG)
    found = load_audio(ffmpeg(RECORDED[name], name).read_bytes() * 2, RATE)
    assert [time_in_sweep(found, second) for second in (11, 13, 23)] == pytest.approx([11, 1, 11], abs=0.03)


@pytest.mark.parametrize("kind", ["WAV PCM_16", "WAV PCM_24"])
def test_only_tags_and_padding_may_follow_the_stated_length(kind):
    content = save("a", SWEEP, kind).read_bytes()
    picture = b"\xff" * 50000
    for rest in b"id3 " + struct.pack("<I", len(picture)) + picture, b"ID3" + picture, bytes(50000), b"TAG" * 40:
        assert_array_equal(load_audio(content + rest, RATE), SWEEP)
    for rest in content[2000:], bytes(50000) + content[2000:], content[:100]:
        Path("a").write_bytes(content + rest)
        assert_refused("a", "more than its header says")


@needs("ffmpeg")
@pytest.mark.parametrize(
    "options", [*(f"matroska -c:a {codec}" for codec in ("mp3", "pcm_alaw", "pcm_s16le")), "aiff", "caf", "w64"]
)
def test_what_ffmpeg_writes_to_a_pipe_is_whole(options):
    save("a.wav", np.tile(LONG, 15))
    found = load_audio(path := ffmpeg(f"-ar 8000 -f {options}", "-"), RATE)
    assert_array_equal(load_audio(path.read_bytes(), RATE), found)
    assert_array_equal(utterances(f"piped cat {path} |")[0]["piped"], found)
    assert len(found) / RATE == pytest.approx(180, abs=0.2)
    assert time_in_sweep(found, 179) == pytest.approx(11, abs=0.15)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["b.mka", "b.oga", "b.mp4"])
def test_a_stated_72_hours_is_refused_before_decoding(name):
    save("a.wav", np.zeros(72 * 3600), rate=1)
    path = ffmpeg("-c:a flac -frame_size 1024 -strict -2", name)
    with pytest.raises(EigenvoxError, match="over 24 hours"), open_audio(path):
        pass
