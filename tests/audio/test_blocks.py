import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soxr
from numpy.testing import assert_array_equal

from audio.sounds import RATE, STEREO, SWEEP, load_audio, save
from eigenvox.audio.reading import stream_utterances
from eigenvox.audio.recordings import open_recording


@pytest.fixture
def small_limits(monkeypatch):
    """Make half a minute of audio a long recording."""
    for module in "decoders", "ffmpeg":
        monkeypatch.setattr(f"eigenvox.audio.{module}.BLOCK_SAMPLES", 5000)
    monkeypatch.setattr("eigenvox.audio.reading.MOST_SAMPLES_IN_MEMORY", 20000)
    monkeypatch.setattr("eigenvox.audio.spool.MOST_BYTES_IN_MEMORY", 20000)


@pytest.mark.parametrize("kind", ["WAV PCM_16", "FLAC PCM_16", "OGG OPUS", "MP3 MPEG_LAYER_III"])
def test_blocks_give_the_samples_of_one_read(kind, request):
    path = save("a", np.stack([SWEEP, SWEEP], 1), kind)
    native = load_audio(path, RATE)
    request.getfixturevalue("small_limits")
    with open_recording(io.BytesIO(path.read_bytes())) as recording:
        pairs = list(zip(recording.mono(RATE, 0), recording.mono(11025, 0), strict=True))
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
            while len(block := utterance[done : done + 5000]):
                assert np.array_equal(block, expected[key][done : done + len(block)])
                done += len(block)
            lengths[key] = done
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert lengths == {key: len(part) for key, part in expected.items()}
        assert peak < len(samples)  # a quarter of one channel as float32
