from itertools import product

import numpy as np

from eigenvox.backend.segmentation import LONGEST_WINDOW, UNKNOWN, best_path, cut_windows, resegment
from eigenvox.frontend.ticks import Speech

TRUTH = np.repeat([0, 1, 0, 2, 1], [47, 33, 600, 61, 38])


def planted():
    """Three speakers with no pause between them, for longer than a block."""
    lots, count = np.random.default_rng(0), len(TRUTH)
    cepstra = lots.normal(size=(count, 10, 20)) + 0.7 * lots.normal(size=(3, 1, 20))[TRUTH] + 9
    return Speech(np.arange(count), cepstra.astype(np.float32), np.ones((count, 10), bool), np.ones(count))


def test_windows_cover_the_speech_and_end_where_the_speaker_changes():
    windows = cut_windows(planted())
    assert [row for window in windows for row in range(window.start, window.stop)] == list(range(len(TRUTH)))
    assert all(len(set(TRUTH[window])) == 1 and len(TRUTH[window]) <= LONGEST_WINDOW for window in windows)


def test_resegmentation_moves_boundaries_to_the_changes_and_labels_the_unknown():
    labels = np.roll(TRUTH, 6)
    labels[200:400] = UNKNOWN
    np.testing.assert_array_equal(resegment(planted(), labels), TRUTH)


def test_the_best_path_is_the_best_of_all():
    lots = np.random.default_rng(0)
    scores, costs = lots.normal(size=(7, 3)), lots.uniform(0, 1.5, 7)
    best = max(
        product(range(3), repeat=7), key=lambda path: scores[range(7), path].sum() - costs[1:] @ (np.diff(path) != 0)
    )
    assert tuple(best_path(scores, costs)) == best != tuple(scores.argmax(axis=1))
