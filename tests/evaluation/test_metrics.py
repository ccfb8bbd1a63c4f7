import math
from itertools import product
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from eigenvox.evaluation.metrics import COSTS, Costs, Roc

tied_scores = st.lists(st.integers(-6, 6), min_size=1, max_size=25).map(lambda s: np.array(s, float))


def every_point(targets, nontargets):
    cuts = [*np.unique(np.r_[targets, nontargets]), np.inf]
    return [((targets < cut).mean(), (nontargets >= cut).mean()) for cut in cuts]


@given(tied_scores, tied_scores)
def test_eer_is_the_best_that_mixing_two_thresholds_reaches(targets, nontargets):
    crossings = [
        m0 + (m1 - m0) * (f0 - m0) / (f0 - m0 + m1 - f1)
        for (m0, f0), (m1, f1) in product(every_point(targets, nontargets), repeat=2)
        if m0 < f0 and m1 >= f1
    ]
    assert Roc(targets, nontargets).eer() == pytest.approx(min(crossings))


@given(tied_scores, tied_scores, st.sampled_from([*COSTS.values(), Costs(1, 1, 0.5), Costs(3, 1, 0.9)]))
def test_costs_match_their_definition(targets, nontargets, costs):
    weights = np.array([costs.miss * costs.target_prior, costs.false_accept * (1 - costs.target_prior)])
    roc, cut = Roc(targets, nontargets), math.log(weights[1] / weights[0])
    assert roc.min_dcf(costs) == pytest.approx((every_point(targets, nontargets) @ weights).min() / weights.min())
    actual = [(targets < cut).mean(), (nontargets >= cut).mean()] @ weights / weights.min()
    assert roc.actual_dcf(costs) == pytest.approx(actual)


@given(tied_scores, tied_scores)
def test_minimum_cllr_matches_scipys_isotonic_regression(targets, nontargets):
    values = np.unique(np.r_[targets, nontargets])
    target, nontarget = ((side[:, None] == values).mean(axis=0) for side in (targets, nontargets))
    posterior = isotonic_regression(target / (target + nontarget), weights=target + nontarget).x
    bits = target @ np.log2(posterior.clip(1e-99)) + nontarget @ np.log2((1 - posterior).clip(1e-99))
    assert Roc(targets, nontargets).min_cllr() == pytest.approx(-bits / 2, abs=1e-9)


@given(tied_scores, tied_scores, st.sampled_from([0, 0.1, 0.25, 0.5, 1]))
def test_threshold_misses_least_within_the_rate(targets, nontargets, rate):
    point = Roc(targets, nontargets).at_false_accept_rate(rate)
    assert point.false_accepts == (nontargets >= point.threshold).sum() <= rate * len(nontargets)
    assert point.misses == (targets < point.threshold).sum()
    assert point.misses / len(targets) == min(m for m, f in every_point(targets, nontargets) if f <= rate)


def test_a_rate_that_floats_round_down_still_allows_its_count():
    assert Roc(np.ones(1), np.arange(100.0)).at_false_accept_rate(0.29) == (71, 1, 29)


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer", "min_cllr"),
    [([2, 3], [0, 1], 0, 0), ([0, 0], [0, 0, 0], 0.5, 1), ([0, 1], [2, 3], 0.5, 1), ([1, 2], [0, 1], 0.25, 0.5)],
)
def test_perfect_constant_reversed_and_half_tied_scores(targets, nontargets, eer, min_cllr):
    roc = Roc(np.array(targets, float), np.array(nontargets, float))
    assert (roc.eer(), roc.min_cllr()) == pytest.approx((eer, min_cllr))


def test_true_gaussian_ratios_meet_their_closed_forms():
    normal, gap = NormalDist(), 3
    quantiles = gap * np.array([normal.inv_cdf((at + 0.5) / 50_000) for at in range(50_000)])
    roc = Roc(quantiles + gap**2 / 2, quantiles - gap**2 / 2)
    assert roc.eer() == pytest.approx(normal.cdf(-gap / 2), abs=1e-4)
    cut = math.log(9.9) / gap
    bayes = normal.cdf(cut - gap / 2) + 9.9 * normal.cdf(-cut - gap / 2)
    assert (roc.min_dcf(COSTS["sre08"]), roc.actual_dcf(COSTS["sre08"])) == pytest.approx((bayes, bayes), abs=1e-3)
    assert 0 <= roc.cllr() - roc.min_cllr() < 1e-3
    assert COSTS["sre10"].threshold == pytest.approx(math.log(999))


def test_cllr_is_one_bit_for_no_opinion_and_finite_for_huge_errors():
    assert Roc(np.zeros(3), np.zeros(5)).cllr() == pytest.approx(1)
    assert Roc(np.array([-5000.0]), np.array([-5000.0])).cllr() == pytest.approx(2500 / math.log(2))
