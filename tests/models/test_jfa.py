import numpy as np
import pytest

import plain
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.dictionary import random_loadings
from eigenvox.models.gmm import Gmm
from eigenvox.models.jfa import Jfa
from eigenvox.models.stats import Stats, flat
from eigenvox.models.subspace import Subspace
from eigenvox.settings import JfaModelSettings, StatsSettings
from eigenvox.store.models import save_model
from eigenvox.tables.archives import read_arrays, write_arrays
from eigenvox.tables.text import write_groups
from support import run

SHAPE = (12, 5)
DIM = SHAPE[0] * SHAPE[1]


def loadings(random, rank, scale=0.3):
    return scale * random.standard_normal((*SHAPE, rank), np.float32)


@pytest.mark.parametrize("diagonal", ["none", "ubm", "jfa"])
@pytest.mark.parametrize("removes", [False, True])
@pytest.mark.parametrize("keeps", [False, True])
def test_models_and_tests_match_a_dense_joint_solution(keeps, removes, diagonal):
    random = np.random.default_rng(0)
    v, u, d2 = loadings(random, 3), loadings(random, 2), random.uniform(0.02, 0.3, SHAPE)
    stats = plain.sample_stats(random, random.standard_normal((4, *SHAPE)), frames=8)
    jfa = Jfa(
        Subspace(v) if keeps else None,
        Subspace(u) if removes else None,
        Diagonal(d2),
        JfaModelSettings(diagonal=diagonal),
    )

    d = {"none": np.zeros((DIM, 0)), "ubm": np.eye(DIM) / 4, "jfa": np.diag(np.sqrt(d2.ravel()))}[diagonal]
    kept = np.hstack([v.reshape(DIM, -1)[:, : 3 * keeps], d])
    removed = u.reshape(DIM, -1)[:, : 2 * removes].astype(float)
    for model, test, (counts, sums) in zip(jfa.models(stats), jfa.tests(stats), plain.observations(stats), strict=True):
        factors, _ = plain.factor_posterior(np.hstack([kept, removed]), counts, sums)
        own, others = np.split(factors, [kept.shape[1]])
        assert plain.relative_error(model, kept @ own if kept.size else sums / counts - removed @ others) < 1e-4
        channel = removed @ plain.factor_posterior(removed, counts, sums)[0]
        assert plain.relative_error(test, (sums - counts * channel) / counts[:: SHAPE[1]].sum()) < 1e-4


def test_an_unseen_gaussian_leaves_the_ml_model_finite():
    stats = Stats(np.array([[[0], [4]]], np.float32), np.array([[[0], [2]]], np.float32))
    assert Jfa(None, None, None, JfaModelSettings(diagonal="none")).models(stats).tolist() == [[0, 0.5]]


def test_linear_scoring_is_the_first_order_term_of_the_likelihood_ratio():
    random = np.random.default_rng(1)
    ubm = Gmm(np.full(SHAPE[0], 1 / SHAPE[0]), random.standard_normal(SHAPE), random.uniform(0.5, 2, SHAPE))
    frames = random.normal(0.3, 1.4, (500, SHAPE[1])).astype(np.float32)
    stats = Stats.stack([ubm.statistics(frames, StatsSettings(posterior_floor=0))])
    test = Jfa(None, None, None, JfaModelSettings()).tests(stats)[0]
    direction = flat(stats.map_offsets(16))[0]

    def error(size):
        speaker = Gmm(ubm.weights, ubm.means + size * direction.reshape(SHAPE) * np.sqrt(ubm.variances), ubm.variances)
        ratio = (plain.posteriors(speaker, frames)[1] - plain.posteriors(ubm, frames)[1]).mean()
        return abs(size * direction @ test / ratio - 1)

    assert error(0.01) < 0.01
    assert error(0.01) < error(0.1) / 5


def regrouped(directory, stats, groups, families=None, remove=None):
    """Through group_stats.py, as the recipe does it."""
    with write_arrays(f"ark:{directory / 'stats'}") as write:
        for number, matrix in enumerate(stats.matrices()):
            write(str(number), matrix)
    write_groups(directory / "groups", {f"o{row}": map(str, keys) for row, keys in enumerate(groups)})
    options = []
    if families is not None:
        write_groups(directory / "families", {f"f{row}": [f"o{o}" for o in own] for row, own in enumerate(families)})
        options += ["--centre-on", directory / "families", "--centre-relevance", 0.01]
    for number, subspace in enumerate(remove or ()):
        save_model(directory / f"{number}.npz", subspace, {})
        options += ["--remove", directory / f"{number}.npz"]
    run(
        "steps/group_stats.py", *options, f"ark:{directory / 'stats'}", directory / "groups", f"ark:{directory / 'out'}"
    )
    return plain.in_batches(Stats.stack([matrix for _, matrix in read_arrays(f"ark:{directory / 'out'}")]))


def test_planted_v_u_p_and_d_are_recovered_from_one_set_of_statistics(tmp_path):
    random = np.random.default_rng(2)
    speakers, sessions, classes = 500, 6, 4
    v, u, p = loadings(random, 2, 0.5), loadings(random, 2, 0.25), loadings(random, 2, 0.2)
    d2 = random.uniform(0.01, 0.06, SHAPE)
    voices = plain.sample_offsets(random, v, speakers) + np.sqrt(d2) * random.standard_normal((speakers, *SHAPE))
    sides = voices.repeat(sessions, axis=0) + plain.sample_offsets(random, u, speakers * sessions)
    phones = plain.sample_offsets(random, p, len(sides) * classes).reshape(-1, classes, *SHAPE)
    phones -= phones.mean(axis=1, keepdims=True)  # a side's classes average to the side
    stats = plain.sample_stats(random, (sides[:, None] + phones).reshape(-1, *SHAPE), frames=100)
    keys = np.arange(len(stats.sums))

    def learn(*grouping):
        return plain.trained(Subspace(random_loadings(*SHAPE, 2, 0)), regrouped(tmp_path, stats, *grouping), 6)

    found_v = learn(keys.reshape(speakers, -1))
    found_u = learn(keys.reshape(-1, classes), np.arange(len(sides)).reshape(speakers, -1))
    found_p = learn(keys[:, None], keys.reshape(-1, classes))
    # Centring n observations on their own mean leaves (n - 1) / n of their covariance.
    for found, planted, left in ((found_v, v, 1), (found_u, u, 1 - 1 / sessions), (found_p, p, 1 - 1 / classes)):
        assert plain.relative_error(plain.covariance_of(found.loadings), left * plain.covariance_of(planted)) < 0.15

    residuals = regrouped(tmp_path, stats, keys.reshape(speakers, -1), None, [found_v, found_u])
    found_d = plain.trained(Diagonal(np.full(SHAPE, 0.01)), residuals, 6)
    assert plain.relative_error(found_d.variances, d2) < 0.15


def test_cosine_vectors_match_the_plain_version():
    random = np.random.default_rng(3)
    u, stats = loadings(random, 2), plain.sample_stats(random, random.standard_normal((3, *SHAPE)))
    jfa = Jfa(None, Subspace(u), None, JfaModelSettings(removal_scale=0.03, jfa_scoring="cosine"))
    matrix = u.reshape(DIM, -1).astype(float)
    for found, (counts, sums) in zip(jfa.models(stats), plain.observations(stats), strict=True):
        channel = matrix @ plain.factor_posterior(matrix, 0.03 * counts, 0.03 * sums)[0]
        offsets = ((sums - counts * channel) / np.sqrt(counts + 2)).reshape(SHAPE)
        wanted = (offsets / np.linalg.norm(offsets, axis=1, keepdims=True) ** 0.4).ravel()
        assert plain.relative_error(found, wanted / np.linalg.norm(wanted)) < 1e-4
