"""Models and enrolments of format 2 give the scores that release 0.2.0 gave."""

import pytest

import format_2

pytestmark = pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
RELEASED_SCORES = {
    False: [3.3406, 3.51993, 4.27972, 4.3872, 4.08893, 4.08294],
    True: [2.04467, 1.11108, -1.78567, -1.11514, -1.66672, -1.11174],
}


@pytest.mark.parametrize("is_adapted", RELEASED_SCORES)
def test_the_scores_are_those_of_the_release(tmp_path, is_adapted):
    assert format_2.scores(tmp_path, is_adapted) == pytest.approx(RELEASED_SCORES[is_adapted], abs=1e-3)
