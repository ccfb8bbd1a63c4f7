"""The Resemblyzer adapter. Its real weights are used only where the package is installed."""

import importlib.util
import runpy
import sys

import numpy as np
import pytest
import soundfile
import soxr

from eigenvox.errors import EigenvoxError
from support import ROOT, SHARED, needs_shared

ADAPTER = str(ROOT / "local/extractor_resemblyzer.py")
CORPUS = SHARED / "librispeech-9h"

needs_resemblyzer = pytest.mark.skipif(not importlib.util.find_spec("resemblyzer"), reason="needs Resemblyzer")


def test_a_missing_package_gives_the_install_commands(monkeypatch):
    monkeypatch.setitem(sys.modules, "resemblyzer", None)
    with pytest.raises(EigenvoxError, match=r"-m pip install --no-deps resemblyzer"):
        runpy.run_path(ADAPTER)


@needs_shared
@needs_resemblyzer
def test_the_vectors_are_resemblyzers_own_at_any_rate():
    embed, expected = runpy.run_path(ADAPTER)["embed"], np.load(CORPUS / "resemblyzer/test.npz")
    for key, path in map(str.split, (CORPUS / "data/test/wav.scp").read_text().splitlines()[::200]):
        samples, rate = soundfile.read(ROOT / path, dtype="float32")
        np.testing.assert_allclose(embed(samples, rate), expected[key], atol=1e-4)
        assert embed(soxr.resample(samples, rate, 44100), 44100) @ expected[key] > 0.99


@needs_resemblyzer
def test_recordings_in_which_resemblyzer_hears_no_speech_do_not_share_one_vector():
    embed, time = runpy.run_path(ADAPTER)["embed"], np.arange(32000, dtype=np.float32) / 16000
    low, high = (embed(0.05 * np.sin(2 * np.pi * hertz * time), 16000) for hertz in (30, 7000))
    assert low @ high < 0.99
    for samples in (np.zeros(16000, np.float32), time[:100]):
        assert np.isfinite(embed(samples, 16000)).all()
