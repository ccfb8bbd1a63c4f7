import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from audio.sounds import EVERY_FORMAT, RATE, STEREO, TONE, load_audio, save, tone
from eigenvox.audio.recordings import open_recording
from eigenvox.errors import EigenvoxError
from support import ROOT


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
        with open_recording("fifo") as recording:
            assert (recording.name, recording.rate, recording.seconds) == ("fifo", RATE, 2)
            next(recording.mono(RATE, 0)).fill(0)
            for rate in 8000, RATE, 48000:
                (block,) = recording.mono(rate, 0)
                assert_allclose(block[400:-400], tone(rate=rate)[400:-400], atol=3)
    script = (
        "from eigenvox.audio.reading import *; import sys\n"
        "with open_audio('/dev/stdin') as sound: print(len(sound.stored(16000)), *sys.modules)"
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


@pytest.mark.parametrize("name", ["touch ran |", "-", "a.raw", "it's $é.wav"])
def test_a_file_name_is_only_a_name(name):
    save("a", TONE, "FLAC PCM_16").rename(name)
    assert_array_equal(load_audio(Path(name), RATE), TONE)
    assert not Path("ran").exists()


def test_resampling_keeps_the_band_and_drops_the_rest():
    found = load_audio(save("a", tone(440, 44100) + tone(10000, 44100), rate=44100), RATE)
    assert_allclose(found[200:-200], TONE[200:-200], atol=3)
