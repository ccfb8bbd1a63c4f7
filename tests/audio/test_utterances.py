import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from audio.sounds import RATE, STEREO, SWEEP, TONE, assert_sounds_like, ffmpeg, save, utterances
from eigenvox.audio.reading import read_utterances
from eigenvox.audio.speakers import speakers_in, utterance_audio
from eigenvox.checks.probes import probe_source
from eigenvox.errors import EigenvoxError
from eigenvox.tables.archives import read_arrays
from eigenvox.tables.segments import Segment, format_segment, parse_segment
from support import needs, run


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


def test_the_cache_spares_a_second_decoding():
    save("a.wav")
    Path("wav.scp").write_text("r echo >> runs; cat a.wav |\n")
    for _ in range(2):
        assert_array_equal(dict(read_utterances(Path("wav.scp"), None, RATE, 0, [], Path("cache")))["r"], TONE)
    assert Path("runs").read_text() == "\n"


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


def test_only_a_step_runs_the_commands_of_a_data_directory():
    save("a.wav", SWEEP)
    Path("wav.scp").write_text("r echo >> runs; cat a.wav |\n")
    Path("segments").write_text("u r 1 2\n")
    Path("utt2spk").write_text("u ann\n")
    with pytest.raises(EigenvoxError, match=r"r is a command.*save their audio as files"):
        speakers_in(Path())
    assert not Path("runs").exists()
    audio = utterance_audio({"r": "echo >> runs; cat a.wav |"}, {"u": "r 1 2"}, "u", 0)
    assert_array_equal([audio(RATE), audio(RATE)], [SWEEP[RATE:]] * 2)
    assert Path("runs").read_text() == "\n"
    Path("wav.scp").write_text("r a.wav\n")
    (speaker,) = speakers_in(Path())
    np.testing.assert_equal({key: audio(RATE) for key, audio in speaker.recordings(0)}, {"u": SWEEP[RATE:]})
