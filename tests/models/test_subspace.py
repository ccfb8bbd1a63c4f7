import numpy as np
import pytest
from scipy.stats import multivariate_normal

import plain
from eigenvox.models import subspace
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.dictionary import encoder, random_loadings
from eigenvox.models.ppca import Ppca
from eigenvox.models.stats import Stats, batches, flat
from eigenvox.models.subspace import Subspace
from eigenvox.settings import EncodingSettings

SHAPE = (7, 3)


def case(rank=4, count=60, seed=0):
    random = np.random.default_rng(seed)
    loadings = 0.4 * random.standard_normal((*SHAPE, rank), np.float32)
    return loadings, plain.sample_stats(random, plain.sample_offsets(random, loadings, count))


def plain_factors(loadings, stats):
    matrix = loadings.reshape(-1, loadings.shape[2]).astype(float)
    return np.array([plain.factor_posterior(matrix, *observation)[0] for observation in plain.observations(stats)])


@pytest.mark.parametrize("rank", [1, 2, 5, 6])
@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize("kept_bytes", [0, 2**30])
def test_factors_match_the_plain_version(rank, count, kept_bytes, monkeypatch):
    monkeypatch.setattr(subspace, "KEPT_GRAM_BYTES", kept_bytes)
    monkeypatch.setattr(subspace, "GRAMS_AT_ONCE", 3)
    loadings, stats = case(rank, count)
    assert plain.relative_error(Subspace(loadings).factors(stats), plain_factors(loadings, stats)) < 1e-5


@pytest.mark.parametrize("rank", [1, 4, 5])
def test_an_fa_iteration_matches_the_plain_version(rank):
    loadings, (_, stats) = case(rank, seed=1)[0], case(rank)
    model = Subspace(loadings)
    updated, objective = model.update(model.accumulate(plain.in_batches(stats, 25)))
    assert plain.relative_error(updated.loadings, plain.fa_iteration(loadings, stats)) < 1e-4
    assert objective == pytest.approx(plain.gain_over_ubm(plain.covariance_of(loadings), stats), rel=1e-4)


def test_fa_recovers_a_planted_subspace():
    loadings, stats = case(count=3000)
    model = plain.trained(Subspace(random_loadings(*SHAPE, 4, 0)), plain.in_batches(stats), 10)
    assert plain.relative_error(plain.covariance_of(model.loadings), plain.covariance_of(loadings)) < 0.07


def test_a_gaussian_that_saw_no_frames_gets_no_loadings():
    loadings, stats = case()
    stats.counts[:, 2] = stats.sums[:, 2] = 0
    model = plain.trained(Subspace(loadings), [stats], 3)
    assert np.isfinite(model.loadings).all()
    assert not model.loadings[2].any()


@pytest.mark.parametrize("relevance", [0, 4])
def test_a_ppca_iteration_matches_the_plain_version(relevance):
    loadings, (_, stats) = case(seed=1)[0], case()
    data = flat(stats.sums / (stats.counts + relevance) if relevance else stats.sums).astype(float)
    model = Ppca(loadings, 0.7, relevance)
    updated, objective = model.update(model.accumulate(plain.in_batches(stats, 25)))
    matrix, noise = plain.ppca_iteration(loadings.reshape(-1, 4).astype(float), 0.7, data)
    assert plain.relative_error(updated.loadings.reshape(-1, 4), matrix) < 1e-4
    assert updated.noise == pytest.approx(noise, rel=1e-3)
    covariance = plain.covariance_of(loadings) + 0.7 * np.eye(data.shape[1])
    assert objective == pytest.approx(multivariate_normal.logpdf(data, cov=covariance).sum() / data.size, rel=1e-5)


@pytest.mark.parametrize("relevance", [0, 4])
def test_ppca_reaches_tipping_and_bishops_closed_form(relevance):
    _, stats = case(count=500)
    data = flat(stats.sums / (stats.counts + relevance) if relevance else stats.sums).astype(float)
    values, axes = np.linalg.eigh(data.T @ data / len(data))
    noise = values[:-4].mean()
    model = plain.trained(Ppca(random_loadings(*SHAPE, 4, 0), 1.0, relevance), plain.in_batches(stats), 30)
    assert model.noise == pytest.approx(noise, rel=1e-3)
    wanted = axes[:, -4:] * (values[-4:] - noise) @ axes[:, -4:].T
    assert plain.relative_error(plain.covariance_of(model.loadings), wanted) < 1e-3


@pytest.mark.parametrize("relevance", [None, 0, 4])
def test_every_encoding_goes_with_every_dictionary(relevance):
    loadings, stats = case()
    dictionary = Subspace(loadings, 0.3) if relevance is None else Ppca(loadings, 0.3, relevance)
    divisor = {None: stats.counts + 1, 0: 1, 4: stats.counts + 4}[relevance]
    matrix, data = loadings.reshape(-1, 4).astype(float), flat(stats.sums / divisor)
    wanted = {
        "fa": plain_factors(loadings, stats),
        "ppca_map": np.linalg.solve(0.3 * np.eye(4) + matrix.T @ matrix, matrix.T @ data.T).T,
        "ppca_ml": np.linalg.lstsq(matrix, data.T)[0].T,
    }
    for encoding, ivectors in wanted.items():
        assert plain.relative_error(encoder(dictionary, EncodingSettings(encoding))(stats), ivectors) < 1e-5


def test_the_diagonal_term_is_a_factor_analysis_for_each_dimension():
    _, stats = case()
    model = Diagonal(np.random.default_rng(0).uniform(0.05, 0.5, SHAPE))
    updated, objective = model.update(model.accumulate(plain.in_batches(stats, 25)))
    for row, column in np.ndindex(SHAPE):
        alone = Stats(stats.counts[:, [row]], stats.sums[:, [row]][:, :, [column]])
        wanted = plain.fa_iteration(np.sqrt(model.variances[row, column]).reshape(1, 1, 1), alone).item() ** 2
        assert updated.variances[row, column] == pytest.approx(wanted, rel=1e-5)
    assert objective == pytest.approx(plain.gain_over_ubm(np.diag(model.variances.ravel()), stats), rel=1e-5)


def test_batches_keep_every_utterance_in_order():
    matrices = np.random.default_rng(0).random((7, 4, 3), np.float32)
    seen = [(keys, batch.matrices()) for keys, batch in batches(zip("abcdefg", matrices, strict=True), 3)]
    assert [keys for keys, _ in seen] == [list("abc"), list("def"), ["g"]]
    np.testing.assert_array_equal(np.concatenate([batch for _, batch in seen]), matrices)
