import numpy as np
import pytest

import plain
from eigenvox.models.gmm import Gmm
from eigenvox.models.ubm_growth import grow_ubm, sample_frames
from eigenvox.settings import StatsSettings, UbmSettings

EXACT = StatsSettings(posterior_floor=0)


def planted(random, count=6, dim=4, spread=1.5):
    weights = random.dirichlet(np.full(count, 20))
    return Gmm(weights, spread * random.standard_normal((count, dim)), random.uniform(0.5, 1.5, (count, dim)))


def draw(random, gmm, frames):
    rows = random.choice(len(gmm.weights), frames, p=gmm.weights)
    return random.normal(gmm.means[rows], np.sqrt(gmm.variances[rows])).astype(np.float32)


@pytest.mark.parametrize(("count", "frames"), [(6, 1), (6, 9000), (300, 1000)])
def test_statistics_match_the_plain_version(count, frames):
    random = np.random.default_rng(0)
    gmm = planted(random, count)
    data = draw(random, gmm, frames)
    posteriors, _ = plain.posteriors(gmm, data)
    counts = posteriors.sum(axis=0)[:, None]
    wanted = np.hstack([counts, (posteriors.T @ data - counts * gmm.means) / np.sqrt(gmm.variances)])
    assert plain.relative_error(gmm.statistics(data, EXACT), wanted) < 1e-5
    pruned = gmm.statistics(data, StatsSettings())
    assert pruned[:, 0].sum() == pytest.approx(frames, rel=1e-5)
    assert plain.relative_error(pruned, wanted) < 0.1


def test_an_iteration_matches_the_plain_version():
    random = np.random.default_rng(1)
    start, data = planted(random), draw(random, planted(random), 5000)
    posteriors, likelihoods = plain.posteriors(start, data)
    counts = posteriors.sum(axis=0)[:, None]
    means = posteriors.T @ data / counts
    gmm, objective = start.update(start.accumulate([data[:2000], data[2000:]], floor=0))
    assert objective == pytest.approx(likelihoods.mean(), rel=1e-5)
    np.testing.assert_allclose(gmm.weights, counts.ravel() / len(data), rtol=1e-4)
    np.testing.assert_allclose(gmm.means, means, atol=1e-4)
    np.testing.assert_allclose(gmm.variances, posteriors.T @ data**2 / counts - means**2, atol=1e-3)


def test_the_objective_never_falls():
    random = np.random.default_rng(2)
    plain.trained(planted(random), [draw(random, planted(random), 5000)], 15)


def test_splitting_recovers_planted_gaussians():
    random = np.random.default_rng(3)
    truth = planted(random, 4, 6, spread=4)
    gmm, _ = grow_ubm(draw(random, truth, 20000), UbmSettings(num_gauss=4, ubm_init_iters=40))
    nearest = np.linalg.norm(truth.means[:, None] - gmm.means, axis=2).argmin(axis=1)
    np.testing.assert_allclose(gmm.means[nearest], truth.means, atol=0.1)
    np.testing.assert_allclose(gmm.variances[nearest], truth.variances, rtol=0.1)


def test_a_starved_gaussian_is_replaced_and_variances_are_floored():
    random = np.random.default_rng(4)
    data = np.vstack([random.standard_normal((1000, 2)), np.full((200, 2), 9)]).astype(np.float32)
    start = Gmm(np.full(3, 1 / 3), np.array([[0.0, 0], [9, 9], [-90, 90]]), np.ones((3, 2)))
    gmm, _ = start.update(start.accumulate([data]))
    assert np.abs(gmm.means).max() < 10
    np.testing.assert_allclose(np.sort(gmm.weights), np.array([200, 500, 500]) / 1200, rtol=1e-3)
    np.testing.assert_allclose(gmm.variances.min(axis=0), 1e-3 * data.var(axis=0), rtol=1e-3)


def test_too_few_frames_give_fewer_gaussians(capsys):
    frames = np.random.default_rng(5).standard_normal((100, 2), np.float32)
    assert len(grow_ubm(frames, UbmSettings(num_gauss=2048))[0].weights) == 5
    assert "5 Gaussians, not 2048" in capsys.readouterr().err


def test_the_sample_of_frames_is_uniform():
    sample = sample_frames((np.arange(start, start + 100.0)[:, None] for start in range(0, 50000, 100)), 2000, 0)
    assert len(np.unique(sample)) == 2000
    assert np.histogram(sample, 5, (0, 50000))[0] == pytest.approx([400] * 5, abs=70)
