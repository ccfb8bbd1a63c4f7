"""Planted voices and channels, as vectors. Each channel is partly of a known kind, and partly new."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenvox.backend import channel_calibration
from eigenvox.backend.calibration import train_calibration
from eigenvox.backend.channel_calibration import Condition, train_channel_calibration
from eigenvox.backend.channel_space import Evidence, Witness, train_channel_space
from eigenvox.backend.embedding import train_backend
from eigenvox.backend.plda_adaptation import adapt_plda
from eigenvox.backend.site import count_voices, people_of
from eigenvox.backend.site_calibration import train_site_calibration
from eigenvox.backend.transforms import length_normalise
from eigenvox.evaluation.metrics import Roc
from eigenvox.settings import BackendSettings

DIM, THRESHOLD = 600, np.log(99)
AXES = np.linalg.qr(np.random.default_rng(0).standard_normal((DIM, DIM)))[0]


def draw(lots, count, axes):
    return lots.standard_normal((count, len(axes))) @ axes / np.sqrt(len(axes))


def voices(lots, count):
    return draw(lots, count, AXES[:40])


def channels(lots, count):
    return lots.uniform(1.1, 1.8, (count, 1)) * (draw(lots, count, AXES[40:60]) + 0.6 * draw(lots, count, AXES[60:]))


def spoken(lots, offsets):
    return length_normalise(offsets + 1.5 * draw(lots, len(offsets), AXES)).astype(np.float32)


def trials(lots, space, count, of_models=0, of_tests=0):
    """Every pair of `count` speakers, as scores, amounts of speech, evidence and labels."""
    own = voices(lots, count)
    models, tests = spoken(lots, own + of_models), spoken(lots, own + of_tests)
    rows, columns = np.indices((count, count)).reshape(2, -1)
    evidence = Witness(space, None, models)(tests, rows, columns)[:, None]
    return (models @ tests.T).reshape(-1, 1), np.zeros(len(rows)), evidence, rows == columns


@pytest.fixture(scope="module")
def trained():
    lots = np.random.default_rng(1)
    originals = voices(lots, 400)
    space = train_channel_space(
        spoken(lots, voices(lots, 120)), spoken(lots, originals), spoken(lots, originals + channels(lots, 400)), 256
    )
    sets = [(Condition.CLEAN, trials(lots, space, 100))]
    for channel in channels(lots, 60):
        sets += [(Condition.TEST_ONLY, trials(lots, space, 5, 0, channel))]
        sets += [(Condition.SHARED, trials(lots, space, 5, channel, channel))]
    *inputs, is_target = map(np.concatenate, zip(*(own for _, own in sets), strict=True))
    conditions = np.concatenate([np.full(len(own[0]), condition) for condition, own in sets])
    clean = sets[0][1]
    protected = train_channel_calibration(*inputs, is_target, conditions)
    return space, protected, train_calibration(clean[0], clean[1], clean[3])


def errors(calibration, made):
    *inputs, is_target = made
    ratios = calibration(*inputs)
    return (ratios[~is_target] > THRESHOLD).mean(), Roc(ratios[is_target], ratios[~is_target]).cllr()


def test_a_new_shared_channel_lets_impostors_in_only_without_protection(trained):
    space, protected, plain = trained
    lots = np.random.default_rng(2)
    for channel in channels(lots, 5):
        made = trials(lots, space, 60, channel, channel)
        false_accepts, cllr = errors(protected, made)
        assert errors(plain, made)[0] > 0.3 and false_accepts < 0.01 and cllr < 0.7


def test_clean_trials_lose_little(trained):
    space, protected, plain = trained
    made = trials(np.random.default_rng(3), space, 150)
    assert errors(protected, made)[1] < errors(plain, made)[1] + 0.03
    assert protected.is_unfamiliar(*made[1:3]).mean() < 0.01


def test_the_same_recording_is_accepted_through_any_channel(trained):
    space, protected, _ = trained
    lots, rows = np.random.default_rng(4), np.arange(30)
    same = spoken(lots, voices(lots, 30) + channels(lots, 30))
    evidence = Witness(space, None, same)(same, rows, rows)[:, None]
    assert protected.is_unfamiliar(np.zeros(30), evidence).all()
    assert protected(np.ones((30, 1)), np.zeros(30), evidence).min() > THRESHOLD


def test_adaptation_removes_a_site_of_no_known_kind(trained):
    space, lots = trained[0], np.random.default_rng(5)
    site = draw(lots, 1, AXES[60:])
    adapted = space.at_site(spoken(lots, voices(lots, 100) + site).mean(axis=0, keepdims=True))
    for tried, least, most in ((space, 3, 100), (adapted, -0.3, 0.3)):
        *_, evidence, is_target = trials(lots, tried, 60, site, site)
        assert least < evidence[~is_target, 0, Evidence.COMPENSATED].mean() < most


def test_a_space_with_no_voice_directions_holds_no_voice_prints_and_still_sees_channels():
    lots = np.random.default_rng(8)
    originals = voices(lots, 400)
    space = train_channel_space(
        spoken(lots, voices(lots, 120)), spoken(lots, originals), spoken(lots, originals + channels(lots, 400)), 0
    )
    assert not space.impostors.size and not space.basis.size
    clean, shared = (trials(lots, space, 20, *[channel] * 2)[2][:, 0] for channel in (0, channels(lots, 1)))
    assert shared[:, Evidence.NOVELTY].min() > clean[:, Evidence.NOVELTY].max() and not shared[:, Evidence.VOICE].any()


def planted(count, condition, lots, separation=4.0):
    """Two systems' trials. Through a shared channel the first is useless, and strangers score higher in the second."""
    is_target, amounts = lots.random(count) < 0.2, lots.uniform(-2, -0.5, count)
    scores = lots.standard_normal((count, 2, 3)) + (separation + amounts)[:, None, None] * is_target[:, None, None] / 2
    evidence = np.zeros((count, 2, len(Evidence)))
    evidence[:, :, Evidence.NOVELTY] = (
        lots.normal(0, 0.3, (count, 2)) + np.array([[0, 0], [1.5, 0.5], [4, 1]])[condition]
    )
    if condition == Condition.SHARED:
        scores[:, 0], scores[:, 1] = lots.normal(6, 3, (count, 3)), scores[:, 1] + 1
    evidence[:, :, [Evidence.COMPENSATED, Evidence.VOICE]] = scores[:, :, 1:]
    return scores[:, :, 0], amounts, evidence, is_target, np.full(count, condition)


def fitted(counts=(6000, 1000, 3000), seed=0, change=lambda *trials: trials):
    lots = np.random.default_rng(seed)
    sets = (planted(count, condition, lots) for count, condition in zip(counts, Condition, strict=True))
    return train_channel_calibration(*change(*map(np.concatenate, zip(*sets, strict=True))))


@pytest.fixture(scope="module")
def calibration():
    return fitted()


def test_the_system_that_a_channel_spares_takes_over(calibration, monkeypatch):
    *inputs, is_target, _ = planted(4000, Condition.SHARED, np.random.default_rng(1))
    ratios, spared = calibration(*inputs), inputs[0][:, 1]
    assert Roc(ratios[is_target], ratios[~is_target]).eer() < 0.8 * Roc(spared[is_target], spared[~is_target]).eer()
    assert np.mean(ratios[~is_target] > THRESHOLD) < 0.005 and np.mean(ratios[is_target] > THRESHOLD) > 0.1
    monkeypatch.setattr(channel_calibration, "FADING", 0)
    clean = planted(4000, Condition.CLEAN, np.random.default_rng(1))
    assert errors(calibration, clean[:4])[1] < 0.8 * errors(fitted(), clean[:4])[1]


def test_a_channel_that_spares_one_system_raises_less_doubt_than_one_that_spares_none(calibration, monkeypatch):
    def novelty(model, *of_systems):
        evidence = np.zeros((1, 2, len(Evidence)))
        evidence[0, :, Evidence.NOVELTY] = of_systems
        return model.inputs(np.zeros((1, 2)), np.array([-1.0]), evidence).signs[0, 0]

    assert novelty(calibration, 0.5, 0.5) < novelty(calibration, 3.5, 0.5) < novelty(calibration, 1.5, 1.5)
    monkeypatch.setattr(channel_calibration, "SIGN_FADING", 0)
    assert novelty(unfaded := fitted(), 3.5, 0.5) == pytest.approx(novelty(unfaded, 2, 2))


def test_the_voice_scores_keep_out_strangers_through_a_channel_that_leaves_no_sign():
    def unseen(scores, amounts, evidence, is_target, conditions):
        """It raises the plain and the compensated scores alone."""
        rows = np.flatnonzero(conditions == Condition.CLEAN)[::10]
        scores[rows] += 4
        evidence[rows, :, Evidence.COMPENSATED] += 4
        return scores, amounts, evidence, is_target, conditions

    calibration, (*inputs, is_target, _) = (
        fitted(change=unseen),
        planted(5000, Condition.CLEAN, np.random.default_rng(1)),
    )
    assert np.mean(calibration(*inputs)[is_target] > THRESHOLD) > 0.05
    inputs[0] += 40
    inputs[2][:, :, Evidence.COMPENSATED] += 40
    assert np.mean(calibration(*inputs)[~is_target] > THRESHOLD) < 0.02


SIGNS = st.tuples(st.floats(-8, 1), st.floats(-6, 12), st.floats(-6, 12), st.floats(-10, 2))
SCORES = st.lists(st.floats(-30, 60), min_size=6, max_size=6).map(lambda values: np.reshape(values, (2, 3)))


def ratio(calibration, scores, signs, agreement=0):
    amount, *novelties, share = signs
    evidence = np.zeros((1, 2, len(Evidence)))
    evidence[0, :, :2], evidence[0, :, Evidence.NOVELTY] = scores[:, 1:], novelties
    evidence[0, :, Evidence.VOICE_SHARE], evidence[0, :, Evidence.AGREEMENT] = share, agreement
    return calibration(scores[None, :, 0], np.array([amount]), evidence)[0]


@given(SCORES, SCORES, SIGNS, st.floats(0, 5))
def test_a_closer_match_never_gets_a_lower_ratio(calibration, scores, gains, signs, agreement):
    at_site = train_site_calibration(calibration, np.random.default_rng(0).normal(0, 2, (2, 50)), 6, THRESHOLD)
    for kind in (calibration, at_site):
        assert ratio(kind, scores + np.abs(gains), signs, agreement) >= ratio(kind, scores, signs) - 1e-9


@given(st.floats(-30, 60), st.floats(0.01, 30), SIGNS, st.floats(0, 6))
def test_doubt_keeps_the_order_of_scores_and_never_turns_a_rejection(calibration, score, gain, signs, more):
    lower, higher = ((value * calibration.scales + calibration.centres)[:, 0].T for value in (score, score + gain))
    doubtful = (signs[0], signs[1] + more, signs[2] + more, signs[3])
    assert ratio(calibration, higher, doubtful) >= ratio(calibration, lower, doubtful)
    assert ratio(calibration, higher, doubtful) <= max(ratio(calibration, higher, signs), 0) + 1e-9


def test_a_recordings_novelty_does_not_depend_on_the_other_side(trained):
    lots = np.random.default_rng(9)
    evidence = trials(lots, trained[0], 12, channels(lots, 12), channels(lots, 12))[2]
    for column in (Evidence.NOVELTY, Evidence.VOICE_SHARE):
        table = evidence[:, 0, column].reshape(12, 12)
        np.testing.assert_allclose(table, table[:, :1] + table[:1] - table[0, 0], atol=1e-4)


def test_the_fit_is_a_minimum_of_the_plain_loss(calibration):
    lots = np.random.default_rng(0)
    sets = [planted(count, condition, lots) for count, condition in zip((6000, 1000, 3000), Condition, strict=True)]
    prior = channel_calibration.TRAINING_PRIOR

    def loss(model):
        total = 0
        for (*inputs, is_target, _), share in zip(sets, channel_calibration.CONDITION_SHARES.values(), strict=True):
            logits = model(*inputs) + np.log(prior / (1 - prior))
            total += share * (
                prior * np.logaddexp(0, -logits[is_target]).mean()
                + (1 - prior) * np.logaddexp(0, logits[~is_target]).mean()
            )
        return total

    for name in ("allowance", "trust"):
        for step in 0.15 * np.vstack([np.eye(8)[[2, 3, 7]], -np.eye(8)[[2, 3, 7]]]).reshape(-1, 2, 4):
            assert loss(replace(calibration, **{name: getattr(calibration, name) + step})) > loss(calibration)


def test_clean_trials_count_for_most_where_a_channel_cannot_be_told_from_them(monkeypatch):
    def hidden(scores, amounts, evidence, *rest):
        evidence[:, :, Evidence.NOVELTY] = 0
        return scores, amounts, evidence, *rest

    *inputs, is_target, _ = hidden(*planted(4000, Condition.CLEAN, np.random.default_rng(1)))
    usual = np.median(fitted(change=hidden)(*inputs)[is_target])
    monkeypatch.setattr(channel_calibration, "CONDITION_SHARES", dict(zip(Condition, (0.2, 0.05, 0.75), strict=True)))
    assert usual > np.median(fitted(change=hidden)(*inputs)[is_target]) + 0.3


def test_the_training_prior_heeds_a_few_impostors_who_score_high(monkeypatch):
    def with_lookalikes(scores, amounts, evidence, is_target, conditions):
        rows = np.flatnonzero(~is_target)[::40]
        scores[rows] += 2
        evidence[rows, :, :2] += 2
        return scores, amounts, evidence, is_target, conditions

    *inputs, is_target, _ = with_lookalikes(*planted(40_000, Condition.CLEAN, np.random.default_rng(1)))
    usual = np.mean(fitted(change=with_lookalikes)(*inputs)[~is_target] > THRESHOLD)
    monkeypatch.setattr(channel_calibration, "TRAINING_PRIOR", 0.5)
    assert usual < 0.7 * np.mean(fitted(change=with_lookalikes)(*inputs)[~is_target] > THRESHOLD)


def test_a_few_trials_leave_equal_systems_about_equal_weights(monkeypatch):
    def alike(scores, amounts, evidence, *rest):
        """Systems that err together are the hard case."""
        scores[:, 0], evidence[:, 0] = scores[:, 1] + 0.1 * scores[:, 0], evidence[:, 1] + 0.1 * evidence[:, 0]
        return scores, amounts, evidence, *rest

    def unevenness():
        return np.mean([np.ptp(fitted((600, 50, 50), seed, alike).system_weights) for seed in range(8)])

    usual = unevenness()
    monkeypatch.setattr(channel_calibration, "TOWARD_EQUAL", 0)
    assert usual < 0.7 * unevenness()


def test_one_freak_trial_does_not_widen_the_range_of_a_sign():
    def with_freak(scores, amounts, *rest):
        return scores, np.r_[-12, amounts[1:]], *rest

    calibration, scores = fitted(change=with_freak), np.ones((2, 3))
    assert ratio(calibration, scores, (-12, 0, 0, 0)) == ratio(calibration, scores, (-2, 0, 0, 0))


def test_a_few_unrecognisable_speakers_do_not_flatten_the_ratios(calibration):
    def with_colds(scores, amounts, evidence, is_target, conditions):
        rows = np.flatnonzero(is_target)[::100]
        scores[rows], evidence[rows, :, :2] = -6, -6
        return scores, amounts, evidence, is_target, conditions

    sure = np.full((2, 3), 3.0), (-1, 0, 0, 0)
    assert ratio(fitted(change=with_colds), *sure) > 0.95 * ratio(calibration, *sure)


@pytest.mark.parametrize(("middle", "least", "most"), [(4, -9, -5), (-1.8, 0, 0), (-9, 5, 8)])
def test_a_site_moves_the_ratios_only_as_far_as_its_impostors_ask(calibration, middle, least, most):
    impostors = np.random.default_rng(0).normal(middle, 2, (1, 20_000))
    at_site = train_site_calibration(calibration, impostors, 10, THRESHOLD)
    assert least <= at_site.shift[0] <= most and np.mean(impostors + at_site.shift > THRESHOLD) < 0.005
    assert 0.002 < np.mean(impostors + at_site.shift > at_site.threshold_for(0.02)) < 0.02


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_a_site_relies_on_the_first_opinion_and_predicts_its_false_accepts(calibration, correlation):
    """One opinion is far too generous there, and the other far too cautious."""
    lots, covariance = np.random.default_rng(0), np.array([[9, 3 * correlation], [3 * correlation, 1]])
    known, fresh = lots.multivariate_normal([3, -4], covariance, (2, 100_000)).transpose(0, 2, 1)
    at_site = train_site_calibration(calibration, known, 1000, THRESHOLD)
    passed = fresh + at_site.shift[:, None] > THRESHOLD
    assert passed.all(axis=0).mean() == pytest.approx(0.005, rel=0.15)
    assert passed[0].mean() < 0.02 and 0.2 < passed[1].mean() < 0.6
    assert np.mean(at_site.moved(fresh) > THRESHOLD) == pytest.approx(at_site.rate_at(THRESHOLD), rel=0.2)


def test_a_smaller_team_and_not_a_few_wrong_labels_makes_a_site_more_cautious(calibration):
    impostors = np.random.default_rng(0).normal(4, 2, 2000)
    shifts = [
        train_site_calibration(calibration, ratios[None], people, THRESHOLD).shift[0]
        for ratios, people in ((impostors, 30), (np.r_[impostors, [30] * 30], 30), (impostors, 6))
    ]
    assert shifts[1] == pytest.approx(shifts[0], abs=0.5) and shifts[2] < shifts[0] - 1


def test_unlabelled_recordings_are_grouped_by_person():
    lots, truth = np.random.default_rng(0), np.arange(60) % 10
    vectors = spoken(lots, draw(lots, 10, AXES)[truth])
    centred = vectors - vectors.mean(axis=0)
    people = people_of(centred @ centred.T)
    np.testing.assert_array_equal(people[:, None] == people, truth[:, None] == truth)


def test_channel_whitening_lowers_the_errors_through_a_channel_and_removes_only_a_large_mean():
    lots = np.random.default_rng(0)
    originals, people, channel = voices(lots, 500), voices(lots, 100), channels(lots, 100)
    pairs = np.stack([spoken(lots, originals), spoken(lots, originals + channels(lots, 500))])
    models, tests = spoken(lots, people + channel), spoken(lots, people + channel[::-1])

    def eer(share, offset=0):
        settings = BackendSettings(channel_whitening=share, lda_dim=0, scorer="cosine", shrinkage=1)
        backend = train_backend(pairs[0] + offset, np.arange(500), settings, pairs + offset)
        scores = backend.tests(models + offset) @ backend.tests(tests + offset).T
        return Roc(scores.diagonal(), scores[~np.eye(100, dtype=bool)]).eer(), scores.mean()

    assert eer(0.3)[0] < 0.7 * eer(0)[0] and abs(eer(0.3, AXES[-1])[1]) < 0.02


def test_the_kept_impostors_are_those_of_the_worst_condition(trained):
    calibration = trained[2].with_impostors([np.linspace(-4, 0, 1000), np.linspace(-4, 6, 100)])
    assert calibration.threshold_for(0.1) == pytest.approx(5, abs=0.15)


@pytest.mark.parametrize("count", [1, 4, 12])
def test_voices_are_counted_through_noise(count):
    lots = np.random.default_rng(count)
    own = draw(lots, count, AXES)[np.arange(96) % count]
    first, second = (spoken(lots, own) for _ in range(2))
    assert count_voices((first - first.mean(axis=0)) @ (second - second.mean(axis=0)).T) == count


def test_a_back_end_gives_the_same_directions_before_and_after_adapting_plda():
    lots = np.random.default_rng(6)
    labels = np.arange(400) // 8
    embeddings = lots.standard_normal((50, 12))[labels] + lots.standard_normal((400, 12))
    backend = train_backend(embeddings, labels, BackendSettings(lda_dim=8))
    enrolments = [embeddings[:1], embeddings[8:13]]
    for own in (backend, adapt_plda(backend, 2 + embeddings[:60])):
        models, tests = own.models(enrolments).astype(np.float32), own.tests(embeddings[:5]).astype(np.float32)
        wanted = [backend.projected(enrolment).mean(axis=0) for enrolment in enrolments]
        np.testing.assert_allclose(own.directions(models, are_models=True), wanted, atol=1e-4)
        np.testing.assert_allclose(
            own.directions(tests, are_models=False), backend.projected(embeddings[:5]), atol=1e-4
        )
