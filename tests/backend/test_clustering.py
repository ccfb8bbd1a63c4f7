import numpy as np
import pytest

from eigenvox.backend.clustering import find_speakers, halves


def planted(sizes, dim=60):
    lots, labels = np.random.default_rng(len(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    return lots.normal(size=(len(sizes), dim))[labels] + lots.normal(size=(len(labels), dim)), labels


def found(vectors, speakers=0):
    centres, offsets = find_speakers(vectors, speakers)
    return (vectors @ centres.T + offsets).argmax(axis=1)


@pytest.mark.parametrize("sizes", [[40], [3], [20, 20], [40, 6, 12], [9] * 8])
@pytest.mark.parametrize("channel", [0, 5])
def test_planted_speakers_are_counted_whatever_channel_they_share(sizes, channel):
    vectors, labels = planted(sizes)
    groups = found(vectors + channel)
    assert len(set(zip(labels, groups, strict=True))) == len(set(groups)) == len(sizes)


def test_a_given_number_is_kept_and_odd_windows_take_no_speakers_place():
    vectors, labels = planted([20, 20, 20, 2])
    vectors[labels == 3] *= 3
    assert len(set(zip(labels[:60], found(vectors, 3)[:60], strict=True))) == len(set(found(vectors, 3)[:60])) == 3
    assert [len(set(found(vectors, speakers))) for speakers in (2, 6)] == [2, 6]
    assert len(set(found(vectors[18:22], 9))) == 4


def test_halves_cut_off_a_small_group():
    vectors, labels = planted([12, 2])
    side = halves(vectors)
    np.testing.assert_array_equal(side == side[-1], labels == 1)
