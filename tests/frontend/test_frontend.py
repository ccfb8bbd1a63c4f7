from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import python_speech_features as reference
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from eigenvox.errors import EigenvoxError
from eigenvox.frontend import normalise, speech
from eigenvox.frontend.deltas import with_deltas
from eigenvox.frontend.mfcc import Mfcc, filterbank
from eigenvox.frontend.pipeline import FrontEnd
from eigenvox.frontend.timing import Span, frame_centres, inside, nearest_span
from eigenvox.settings import FeatureSettings

WIDE = FeatureSettings()
PAPER = FeatureSettings(sample_rate=8000, num_mel_bins=40, num_ceps=22, high_freq=-200)


def bursts(rate=16000, seconds=6, floor=30.0):
    """Noise that is loud in every other second, with a swell like a syllable's."""
    times = np.arange(rate * seconds) / rate
    level = np.where(times // 1 % 2, 1000 * (2 + np.sin(25 * times)) ** 2, floor)
    return (level * np.random.default_rng(0).standard_normal(len(times))).astype(np.float32)


@pytest.mark.parametrize("settings", [WIDE, PAPER])
def test_mfccs_match_python_speech_features(settings):
    rate, samples = settings.sample_rate, bursts(settings.sample_rate)[:-37]
    fft_size = 2 * (filterbank(settings).shape[1] - 1)
    wanted = reference.mfcc(
        samples.astype(float),
        rate,
        numcep=settings.num_ceps,
        nfilt=settings.num_mel_bins,
        nfft=fft_size,
        lowfreq=20,
        highfreq=rate / 2 + settings.high_freq,
        ceplifter=0,
        appendEnergy=False,
        winfunc=np.hamming,
    )
    cepstra, _ = Mfcc(settings)(samples)
    assert len(cepstra) == 1 + (len(samples) - rate // 40) // (rate // 100) == len(wanted) - 1  # Kaldi's count
    np.testing.assert_allclose(cepstra, wanted[:-1], atol=2e-3)


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(EigenvoxError, match="does not fit --sample-rate 8000"):
        Mfcc(replace(PAPER, high_freq=7600))
    with pytest.raises(EigenvoxError, match="--num-ceps 41 is more"):
        Mfcc(replace(PAPER, num_ceps=41))


@pytest.mark.parametrize("frames", [1, 2, 50])
def test_deltas_match_python_speech_features(frames):
    features = np.random.default_rng(0).standard_normal((frames, 3))
    first = reference.delta(features, 3)
    np.testing.assert_allclose(
        with_deltas(features, 2, 3), np.hstack([features, first, reference.delta(first, 3)]), atol=1e-12
    )


@given(st.integers(1, 700), st.sampled_from([3, 4, 31, 300, 301]))
def test_gaussianisation_matches_ranking_each_window(frames, window):
    features = np.random.default_rng(frames).permutation(frames * 3).reshape(frames, 3).astype(np.float32)
    size = min(window, frames)
    wanted = []
    for frame in range(frames):
        start = min(max(frame - size // 2, 0), frames - size)
        wanted.append(((features[start : start + size] < features[frame]).sum(axis=0) + 0.5) / size)
    np.testing.assert_allclose(normalise.gaussianise(features, window), norm.ppf(wanted), atol=1e-5)


def test_mean_and_variance_normalisation():
    features = np.random.default_rng(0).normal(40, 3, (500, 4)).astype(np.float32)
    np.testing.assert_allclose(
        normalise.standardise(features), (features - features.mean(0)) / features.std(0), atol=1e-4
    )
    assert not normalise.standardise(np.ones((1, 4), np.float32)).any()


@pytest.mark.parametrize("vad", ["gmm", "hmm"])
@pytest.mark.parametrize("floor", [30.0, 0.0])
def test_the_detectors_find_the_loud_seconds(vad, floor):
    is_speech = FrontEnd(replace(WIDE, vad=vad))(bursts(floor=floor)).is_speech
    loud = frame_centres(np.arange(len(is_speech)), WIDE) // 1 % 2 == 1
    assert is_speech[~loud].mean() < 0.03
    assert is_speech[loud].mean() > (0.95 if floor else 0.6)  # between gaps of zeros, the quietest sound is the floor


@pytest.mark.parametrize("vad", ["gmm", "hmm"])
def test_silence_hiss_and_a_tone_hold_no_speech(vad):
    hiss = np.random.default_rng(0).normal(0, 500, 48000)
    for samples in (
        np.zeros(48000),
        hiss,
        9000 * np.sin(np.arange(48000) / 3),
        np.pad(hiss, 9000),
        hiss[:100],
        hiss[:0],
    ):
        assert len(FrontEnd(replace(WIDE, vad=vad))(samples.astype(np.float32)).frames) == 0


def test_the_gain_changes_nothing():
    loud, quiet = (FrontEnd(WIDE)(gain * bursts()) for gain in (1, 1e-4))
    np.testing.assert_array_equal(loud.is_speech, quiet.is_speech)
    np.testing.assert_allclose(loud.frames, quiet.frames, atol=1e-3)


@given(st.integers(0, 1000), st.integers(1, 9))
def test_viterbi_finds_the_best_of_all_paths(seed, frames):
    evidence = np.random.default_rng(seed).normal(0, 2, frames)
    paths = np.array(list(product([0, 1], repeat=frames)))
    best = paths[np.argmax(paths @ evidence - 1.5 * np.abs(np.diff(paths)).sum(axis=1))]
    assert speech.viterbi(evidence, 1.5).tolist() == best.astype(bool).tolist()


def test_the_quietest_tenth_is_dropped():
    kept = speech.without_quietest(np.arange(25) >= 5, np.arange(25.0), 0.1)
    assert np.flatnonzero(kept).tolist() == list(range(7, 25))


def test_a_short_test_keeps_the_first_of_its_speech():
    whole, short = FrontEnd(WIDE)(bursts()), FrontEnd(WIDE, max_seconds=1.5)(bursts())
    assert np.flatnonzero(short.is_speech).tolist() == np.flatnonzero(whole.is_speech)[:150].tolist()


def test_times_find_their_spans():
    spans, times = [Span(0.1, 0.3, "a"), Span(0.3, 0.4, "b"), Span(0.8, 1, "c")], np.array([0, 0.2, 0.3, 0.55, 0.65, 2])
    assert nearest_span(times, spans).tolist() == [0, 0, 1, 1, 2, 2]
    assert inside(times, spans).tolist() == [False, True, True, False, False, False]


def test_the_band_floor_follows_the_gain_and_hides_faint_noise():
    floored = replace(WIDE, band_floor=0.06)
    loud, quiet = (FrontEnd(floored)(gain * bursts()).frames for gain in (1, 1e-3))
    np.testing.assert_allclose(loud, quiet, atol=1e-3)
    spreads = [Mfcc(settings)(bursts())[0][:90].std(axis=0).mean() for settings in (floored, WIDE)]
    assert spreads[0] < spreads[1] / 20


def test_linear_filters_put_a_tone_in_its_band():
    bank = filterbank(FeatureSettings(filter_scale="linear", num_mel_bins=15, low_freq=0, high_freq=0))
    assert bank[:, 3000 * 512 // 16000].tolist() == [0] * 5 + [1] + [0] * 9
    np.testing.assert_allclose(bank.sum(axis=0)[16:-16], 1)


def test_a_long_utterance_in_pieces_keeps_its_frames_and_their_times():
    samples = np.random.default_rng(0).normal(0, 1000, 80_123).astype(np.float32)
    plain = {"sample_rate": 8000, "vad": "none", "feature_norm": "none", "delta_order": 0, "preemphasis": 0}
    marks = [Span(1, 2.5, ""), Span(3.2, 9, "")]
    for seconds in (0, 4):
        whole, pieces = (FrontEnd(FeatureSettings(**plain, piece_minutes=own), seconds) for own in (0, 0.05))
        assert len(list(pieces.pieces(samples))) == 4
        np.testing.assert_array_equal(pieces(samples, marks).is_speech, whole(samples, marks).is_speech)
        np.testing.assert_allclose(pieces(samples, marks).frames, whole(samples, marks).frames, atol=1e-4)
