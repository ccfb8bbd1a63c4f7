import numpy as np
import pytest

from eigenvox.frontend.channels import STAGE_SHARES, Channel, _filtered, telephone

HISS = np.random.default_rng(0).normal(0, 1000, 16000).astype(np.float32)


def through(number, take=0, samples=HISS, rate=16000, **how):
    return Channel(number, **how)(samples, rate, np.random.default_rng(take))


def band_levels(samples):
    return 10 * np.log10(np.square(np.abs(np.fft.rfft(samples)[:8000])).reshape(16, -1).mean(axis=1))


def test_a_number_fixes_the_channel_and_another_gives_another():
    np.testing.assert_array_equal(through(3), through(3))
    same = [np.std(band_levels(through(number)) - band_levels(through(number, take=1))) for number in range(30)]
    other = [np.std(band_levels(through(number)) - band_levels(through(number + 1))) for number in range(30)]
    assert np.median(same) < 0.5 and np.median(other) > 3


def test_the_draws_use_every_stage():
    assert {stage for number in range(80) for stage in Channel(number).stages} > set(STAGE_SHARES)


def test_a_telephone_line_leaves_little_above_the_telephone_band():
    narrow = [number for number in range(60) if telephone in Channel(number).stages]
    assert 6 < len(narrow) < 30
    for number in narrow:
        levels = band_levels(through(number))
        assert levels[12:].max() < levels[:7].max() - 20


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("length", [0, 1, 100, 5000])
def test_any_length_comes_back_whole_and_finite(rate, length):
    for number in range(40):
        changed = through(number, samples=HISS[:length], rate=rate, is_mild=number >= 35)
        assert changed.shape == (length,) and np.isfinite(changed).all()


@pytest.mark.parametrize("taps", [1, 512, 20000])
def test_filtering_in_blocks_is_a_convolution(taps):
    response = np.random.default_rng(1).standard_normal(taps) / taps**0.5
    np.testing.assert_allclose(_filtered(HISS, response), np.convolve(HISS, response)[: len(HISS)], atol=0.01)
