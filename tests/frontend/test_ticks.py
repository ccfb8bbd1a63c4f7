import numpy as np
import pytest
from scipy.signal import sawtooth

from eigenvox.frontend.ticks import Excerpt, Speech


@pytest.mark.parametrize("rate", [8000, 11025])
def test_an_excerpt_slices_like_its_ticks_joined(rate):
    samples, ticks = np.arange(3 * rate, dtype=np.float32), np.array([2, 10, 20])
    excerpt = Excerpt(samples, rate, ticks)
    joined = np.concatenate([samples[tick * rate // 10 :][: rate // 10] for tick in ticks])
    assert len(excerpt) == len(joined)
    for part in (slice(None), slice(5, 9), slice(700, 2000), slice(2000, 10**6), slice(9, 5)):
        np.testing.assert_array_equal(excerpt[part], joined[part])


@pytest.mark.parametrize("rate", [8000, 22050])
def test_ticks_keep_the_recordings_time_past_a_block(rate):
    samples = np.random.default_rng(0).normal(size=130 * rate).astype(np.float32)
    for start, end in (1, 40), (40.2, 50), (125, 127):
        samples[round(start * rate) : round(end * rate)] *= 300
    wanted = {*range(10, 500), *range(1250, 1270)}  # The short pause is kept.
    assert wanted <= set(Speech.of(samples, rate).ticks) <= wanted | {9, 1249}


@pytest.mark.parametrize("length", [0, 100, 16000])
def test_silence_has_no_speech(length):
    silence = np.zeros(length, np.float32)
    speech = Speech.of(silence, 8000)
    assert not len(speech.ticks) and not len(speech.near_vowels(silence, 8000).ticks)


@pytest.mark.parametrize("rate", [8000, 22050])
@pytest.mark.parametrize("pitch", [85, 300])
def test_a_consonant_stays_beside_its_vowel_and_a_breath_or_a_faint_voice_goes(rate, pitch):
    lots, vowel = np.random.default_rng(0), sawtooth(2 * np.pi * pitch * np.arange(rate) / rate)
    hiss, pause = lots.normal(0, 0.2, rate), np.zeros(rate)
    samples = 3000 * np.r_[pause, hiss[: 3 * rate // 10], vowel, pause, hiss, pause, vowel / 60, pause]
    samples = (samples + lots.normal(0, 1, len(samples))).astype(np.float32)
    speech = Speech.of(samples, rate)
    assert {15, 38, 58} <= set(speech.ticks)
    assert set(range(10, 23)) <= set(speech.near_vowels(samples, rate).ticks) <= set(range(9, 24))
