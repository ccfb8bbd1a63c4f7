from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from scipy.stats import multivariate_normal

import plain
from eigenvox.backend import plda
from eigenvox.backend.embedding import UNLABELLED, train_backend
from eigenvox.backend.transforms import Classes, diagonalise, lda, length_normalise, whitening
from eigenvox.settings import BackendSettings

DIM = 5


def planted(speakers, most=6, seed=0):
    random = np.random.default_rng(seed)
    between, within = (root @ root.T + 0.1 * np.eye(DIM) for root in random.standard_normal((2, DIM, DIM)))
    labels = random.permutation(np.repeat(np.arange(speakers), random.integers(1, most + 1, speakers)))
    voices = random.multivariate_normal(np.zeros(DIM), between, speakers)
    return voices[labels] + random.multivariate_normal(np.zeros(DIM), within, len(labels)), labels, between, within


def classes_of(vectors, labels):
    return Classes.of((vectors[start:][:17], labels[start:][:17]) for start in range(0, len(labels), 17))


def log_likelihood(vectors, between, within):
    """Of one speaker's vectors together."""
    count = len(vectors)
    covariance = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
    return multivariate_normal.logpdf(vectors.ravel(), cov=covariance)


def test_whitening_gives_the_identity():
    vectors = planted(100)[0] + 3
    mean, matrix = whitening(vectors)
    np.testing.assert_allclose(np.cov((vectors - mean) @ matrix, rowvar=False), np.eye(DIM), atol=1e-9)


def test_lda_solves_the_generalised_eigenproblem():
    vectors, labels, _, _ = planted(100)
    means = np.array([vectors[labels == speaker].mean(axis=0) for speaker in range(100)])
    _, axes = eigh(np.cov(means, rowvar=False), np.cov(vectors - means[labels], rowvar=False))
    assert subspace_angles(lda(classes_of(vectors, labels), 2, 0), axes[:, -2:]).max() < 1e-6


def test_the_cosine_after_wccn_is_equation_27():
    vectors, labels, _, _ = planted(100)
    settings = BackendSettings(length_norm=False, lda_dim=0, wccn=True, scorer="cosine", shrinkage=0)
    backend = train_backend(vectors, labels, settings)
    means = np.array([vectors[labels == speaker].mean(axis=0) for speaker in labels])
    b = np.linalg.cholesky(
        np.linalg.inv(np.cov((vectors - means) / np.sqrt(np.bincount(labels))[labels, None], rowvar=False))
    )
    first, second = length_normalise((vectors[:2] - vectors.mean(axis=0)) @ b)
    assert (backend.models([vectors[:1]]) @ backend.tests(vectors[1:2]).T).item() == pytest.approx(first @ second)


def test_auto_is_the_plain_cosine_until_it_has_examples_of_channels():
    vectors, labels, _, _ = planted(100)
    settings = BackendSettings(scorer="auto", channel_whitening=0.5)
    np.testing.assert_allclose(train_backend(vectors, labels, settings).tests(vectors), length_normalise(vectors))
    backend = train_backend(vectors, labels, settings, np.stack([vectors, vectors + 3 * np.eye(DIM)[0]]))
    gains = np.linalg.norm(backend.whitening, axis=1)
    assert backend.is_cosine and not backend.mean.any() and gains[0] < 0.8 * gains[1:].min()


def test_embeddings_that_are_never_negative_lose_a_constant_and_not_the_training_voices_mean():
    pairs = np.abs(np.random.default_rng(0).standard_normal((2, 200, DIM))) + 2 * np.eye(DIM)[0]
    backend = train_backend(pairs[0], np.arange(200), BackendSettings(scorer="auto", channel_whitening=0.5), pairs)
    np.testing.assert_allclose(backend.tests(pairs[0] + 3), backend.tests(pairs[0]), atol=1e-9)


def test_a_blend_from_an_earlier_release_adds_the_plain_cosine():
    vectors, labels, _, _ = planted(100)
    learnt = train_backend(vectors, labels, BackendSettings())
    blend = replace(learnt, cosine_weight=2.0, choice="a blend")
    alone, blended = (each.models([vectors[:1]]) @ each.tests(vectors).T for each in (learnt, blend))
    np.testing.assert_allclose(blended - alone, 2 * length_normalise(vectors[:1]) @ length_normalise(vectors).T)


def test_a_plda_iteration_matches_the_plain_version():
    vectors, labels, _, _ = planted(40)
    start = plda.Covariances(*planted(1, seed=1)[2:])
    between, within, likelihood = 0, 0, 0
    for speaker in range(40):
        own = vectors[labels == speaker]
        covariance = np.linalg.inv(np.linalg.inv(start.between) + len(own) * np.linalg.inv(start.within))
        mean = covariance @ np.linalg.solve(start.within, own.sum(axis=0))
        between += (covariance + np.outer(mean, mean)) / 40
        within += (len(own) * covariance + (own - mean).T @ (own - mean)) / len(vectors)
        likelihood += log_likelihood(own, *start) / len(vectors)
    found, objective = plda.improve(start, classes_of(vectors, labels))
    np.testing.assert_allclose(found, [between, within], atol=1e-9)
    assert objective - DIM / 2 * np.log(2 * np.pi) == pytest.approx(likelihood)


def test_plda_recovers_planted_covariances_and_its_objective_never_falls():
    vectors, labels, between, within = planted(4000)
    classes, objectives = classes_of(vectors, labels), []
    found = plda.Covariances(np.eye(DIM), np.eye(DIM))
    for _ in range(40):
        found, objective = plda.improve(found, classes)
        objectives.append(objective)
    assert (np.diff(objectives) > -1e-12).all()
    assert plain.relative_error(found.between, between) < 0.06
    assert plain.relative_error(found.within, within) < 0.06


@pytest.mark.parametrize("enrolled", [1, 4])
def test_a_plda_score_is_the_likelihood_ratio(enrolled):
    vectors, _, *covariances = planted(10)
    own, test = vectors[:enrolled], vectors[-1:]
    psi, projection = diagonalise(*covariances)
    model = plda.model_vectors(own.mean(axis=0, keepdims=True) @ projection, np.array([enrolled]), psi)
    together, *apart = (log_likelihood(group, *covariances) for group in (np.vstack([own, test]), own, test))
    assert (model @ plda.probe_vectors(test @ projection).T).item() == pytest.approx(together - sum(apart))


@pytest.mark.parametrize(
    ("labels", "settings", "notice", "dim"),
    [
        ([0, 1, 2] * 8, {"lda_dim": 150}, "LDA keeps 2 dimensions, not 150", 2),
        ([0, 1, 2] * 8, {"lda_dim": -150}, "LDA keeps 2 dimensions, and cannot remove 150:", 2),
        (list(range(12)) * 3, {"lda_dim": -1}, "", 4),
        ([0] * 6 + [1] * 6 + [2] * 6 + [3, 3, 4], {"lda_dim": 4, "lda_min_examples": 6}, "LDA keeps 2", 2),
        (list(range(8)) * 2, {"lda_dim": 3, "lda_min_examples": 6, "scorer": "cosine"}, "LDA uses all speakers", 3),
        ([0, 0, 1, 2, 3, 4], {"lda_dim": 3, "shrinkage": 0, "scorer": "cosine"}, "Shrinkage raised", 3),
        (list(range(8)) * 2, {"lda_dim": 3}, "LDA is left out", DIM),
        ([0, 1] * 20, {}, "LDA is left out", DIM),
        (list(range(9)), {}, "plain cosine", DIM),
        ([UNLABELLED] * 3, {}, "plain cosine", DIM),
    ],
)
def test_too_little_data_adapts_with_a_notice(labels, settings, notice, dim, capsys):
    vectors = np.random.default_rng(0).standard_normal((len(labels), DIM))
    backend = train_backend(vectors, np.array(labels), BackendSettings(**settings))
    assert backend.projection.shape == (DIM, dim)
    assert np.isfinite(backend.models([vectors[:2]]) @ backend.tests(vectors).T).all()
    said = capsys.readouterr().err
    assert notice in said if notice else "NOTICE" not in said


@pytest.mark.parametrize(("speakers", "each", "dim"), [(20, 4, 256), (10, 4, 39), (20, 7, 100), (40, 9, 100)])
def test_few_vectors_for_their_dimension_do_not_collapse(speakers, each, dim):
    random = np.random.default_rng(0)
    voices = random.standard_normal((speakers + 30, 1, dim))
    vectors = voices + 0.7 * random.standard_normal((speakers + 30, each, dim))
    backend = train_backend(np.vstack(vectors[:speakers]), np.arange(speakers).repeat(each), BackendSettings())
    scores = backend.models(list(vectors[speakers:, :1])) @ backend.tests(vectors[speakers:, 1]).T
    assert np.median(scores.diagonal()) > 0
    assert scores.diagonal().min() > np.median(scores) and scores.min() > -300


def test_weights_give_equation_24():
    vectors, labels, _, _ = planted(30)
    scatter = sum(
        np.cov(vectors[labels == speaker], rowvar=False, bias=True)
        for speaker in range(30)
        if (labels == speaker).sum() > 1
    )
    within = Classes.of([(vectors, labels)], 1 / np.bincount(labels)).within
    np.testing.assert_allclose(within / np.trace(within), scatter / np.trace(scatter), atol=1e-12)
