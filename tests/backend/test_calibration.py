import numpy as np
import pytest

from eigenvox.backend.calibration import UNRECOGNISABLE, train_calibration
from eigenvox.errors import EigenvoxError

RANDOM = np.random.default_rng(0)
IS_TARGET = RANDOM.random(60_000) < 0.2


def bounded(ratios):
    return np.log((1 - UNRECOGNISABLE) * np.exp(ratios) + UNRECOGNISABLE)


def test_gaussian_scores_get_their_true_ratios():
    scores = 7 + 3 * (np.random.default_rng(1).standard_normal((len(IS_TARGET), 2)) + 1.5 * IS_TARGET[:, None])
    true = (1.5 * (scores - 7) / 3 - 1.5**2 / 2).sum(axis=1)
    assert np.abs(train_calibration(scores, None, IS_TARGET)(scores, None) - bounded(true)).mean() < 0.03


def test_a_score_from_more_speech_counts_for_more():
    random = np.random.default_rng(2)
    amounts = random.choice([-2.0, 0.0], len(IS_TARGET))
    separation = 3 + amounts
    scores = (random.standard_normal(len(IS_TARGET)) + separation * IS_TARGET)[:, None]
    calibration = train_calibration(scores, amounts, IS_TARGET)
    assert np.abs(calibration(scores, amounts) - bounded(separation * scores[:, 0] - separation**2 / 2)).mean() < 0.05
    assert calibration(scores[:1], np.array([-9.0])) == calibration(scores[:1], np.array([-2.0]))


def test_a_list_without_errors_gives_modest_ratios_and_rejections_stay():
    scores = np.array([[-1.0]] * 50 + [[1.0]] * 10 + [[-1000.0]])
    ratios = train_calibration(scores, None, np.arange(61) >= 50)(scores, None)
    assert 2 < ratios[50] < 5 and -5 < ratios[0] < -2 and ratios[60] == -1000


def test_a_list_of_one_class_is_refused():
    with pytest.raises(EigenvoxError, match="targets and non-targets"):
        train_calibration(np.ones((5, 1)), None, np.ones(5, bool))
