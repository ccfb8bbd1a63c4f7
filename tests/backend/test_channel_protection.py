"""Planted voices and channels, as vectors. Each channel is partly of a known kind, and partly new."""

import numpy as np
import pytest

from eigenvox.backend.calibration import train_calibration
from eigenvox.backend.channel_calibration import Condition, train_channel_calibration
from eigenvox.backend.channel_space import Evidence, Witness, train_channel_space
from eigenvox.backend.embedding import train_backend
from eigenvox.backend.plda_adaptation import adapt_plda
from eigenvox.backend.transforms import length_normalise
from eigenvox.evaluation.metrics import Roc
from eigenvox.service.adaptation import count_voices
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
        spoken(lots, voices(lots, 120)), spoken(lots, originals), spoken(lots, originals + channels(lots, 400))
    )
    sets = [(Condition.CLEAN, trials(lots, space, 100))]
    for channel in channels(lots, 60):
        sets += [(Condition.TEST_ONLY, trials(lots, space, 5, 0, channel))]
        sets += [(Condition.SHARED, trials(lots, space, 5, channel, channel))]
    *inputs, is_target = map(np.concatenate, zip(*(own for _, own in sets), strict=True))
    conditions = np.concatenate([np.full(len(own[0]), condition) for condition, own in sets])
    clean = sets[0][1]
    protected = train_channel_calibration(*inputs, is_target, conditions, np.ones(1, bool))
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
    assert protected.shares_a_channel(*made[1:3]).mean() < 0.01


def test_a_channel_beyond_those_of_calibration_is_not_judged(trained):
    space, protected, _ = trained
    lots = np.random.default_rng(4)
    channel = 8 * draw(lots, 1, AXES[40:60])
    scores, amounts, evidence, _ = trials(lots, space, 30, channel, channel)
    assert protected.is_unfamiliar(amounts, evidence).all() and protected(scores, amounts, evidence).max() < 1e-9


def test_no_score_however_high_outvotes_the_signs_of_a_shared_channel(trained):
    space, protected, _ = trained
    lots = np.random.default_rng(7)
    channel = channels(lots, 1) + 3 * draw(lots, 1, AXES[60:])
    scores, amounts, evidence, _ = trials(lots, space, 30, channel, channel)
    evidence[:, :, Evidence.NOVELTY] = trials(lots, space, 30, *[channels(lots, 1)] * 2)[2][:, :, Evidence.NOVELTY]
    assert protected(100 * scores, amounts, evidence).max() < THRESHOLD


def test_adaptation_removes_a_site_of_no_known_kind(trained):
    space, lots = trained[0], np.random.default_rng(5)
    site = draw(lots, 1, AXES[60:])
    adapted = space.adapted(*(spoken(lots, voices(lots, 100) + site) for _ in range(2)))
    for own, least, most in ((space, 3, 100), (adapted, -0.3, 0.3)):
        *_, evidence, is_target = trials(lots, own, 60, site, site)
        assert least < evidence[~is_target, 0, Evidence.COMPENSATED].mean() < most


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
