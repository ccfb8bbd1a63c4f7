import numpy as np
import pytest

from eigenvox.evaluation import bootstrap
from eigenvox.evaluation.bootstrap import SpeakerBootstrap, interval
from eigenvox.evaluation.metrics import Roc
from eigenvox.evaluation.speakers import find_speakers
from evaluation.made_up import as_trials, speaker_scores, speaker_trials


def sampler_of(model, test, is_target):
    trials = as_trials(model, test, is_target)
    return SpeakerBootstrap(trials, find_speakers(trials))


def measure(sampler, scores):
    roc = Roc(scores[sampler.is_target], scores[~sampler.is_target])
    return roc.eer(), sampler.eers(roc, scores, np.ones(len(scores), bool))


def experiment(seed=0, **sizes):
    rng = np.random.default_rng(seed)
    model, test, first, second = speaker_trials(rng, **sizes)
    return sampler_of(model, test, first == second), speaker_scores(rng, first, second), first, second


def test_a_draw_equals_the_list_with_its_speakers_written_out_again(monkeypatch):
    monkeypatch.setattr(bootstrap, "CHUNK", 1000)
    sampler, scores, first, second = experiment()
    same = first == second
    own_cell = [sampler.cells[same & (first == speaker)][0] for speaker in range(20)]
    for draw, eer in enumerate(measure(sampler, scores)[1][:30]):
        drawn = sampler.weights[own_cell, draw].astype(int)
        assert drawn.sum() == 20
        copies = np.where(same, drawn[first], drawn[first] * drawn[second])
        listed = Roc(scores[same].repeat(copies[same]), scores[~same].repeat(copies[~same]))
        assert eer == pytest.approx(listed.eer(), abs=0.002)


@pytest.mark.parametrize("groups", [200, 15])
def test_intervals_cover_the_truth_and_match_the_spread_of_fresh_speakers(groups, monkeypatch):
    monkeypatch.setattr(bootstrap, "MAX_GROUPS", groups)
    runs = [measure(*experiment(seed, speakers=30)[:2]) for seed in range(80)]
    eers, ends = np.array([eer for eer, _ in runs]), np.array([interval(draws) for _, draws in runs])
    assert np.mean((ends[:, 0] < eers.mean()) & (eers.mean() < ends[:, 1])) > 0.85
    assert 0.8 < np.diff(ends).mean() / (3.92 * eers.std()) < 1.35


def test_pairing_shows_a_gain_that_the_separate_intervals_hide():
    sampler, scores, *_ = experiment()
    base, better = measure(sampler, scores)[1], measure(sampler, scores + 0.4 * sampler.is_target)[1]
    assert interval(better)[1] > interval(base)[0]
    assert interval(better - base)[1] < 0
    assert np.array_equal(base, measure(experiment()[0], scores)[1])


def test_four_speakers_give_no_interval():
    assert interval(measure(*experiment(speakers=4)[:2])[1]) is None


def test_thousands_of_impostors_do_not_crowd_out_the_target_speakers():
    model, test = np.indices((8, 3000)).reshape(2, -1)
    sampler = sampler_of(model, test, model == test // 5)
    assert len(np.unique(sampler.cells[sampler.is_target])) == 8
    eer, draws = measure(sampler, np.random.default_rng(0).normal(2 * sampler.is_target))
    assert interval(draws)[0] < eer < interval(draws)[1]
