import re

import numpy as np
import pytest

from eigenvox.backend.embedding import train_backend
from eigenvox.backend.plda_adaptation import adapt_plda
from eigenvox.settings import BackendSettings
from eigenvox.tables.archives import write_arrays
from support import needs, run

DIM = 12


def site():
    """A back end, and embeddings from elsewhere: shifted, and with a strong nuisance direction."""
    random = np.random.default_rng(0)
    labels = np.arange(60).repeat(4)
    vectors = random.standard_normal((60, DIM))[labels] + 0.6 * random.standard_normal((240, DIM))
    elsewhere = 0.5 + random.standard_normal((100, DIM)) * np.r_[4, np.ones(DIM - 1)]
    return train_backend(vectors, labels, BackendSettings(lda_dim=8)), elsewhere


def numbers(array):
    return "[ " + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(array)) + " ]\n"


@needs("ivector-adapt-plda")
@pytest.mark.parametrize(
    ("ours", "kaldis"),
    [((), ""), ((0.75, 0.25, 0.5), "--within-covar-scale=0.75 --between-covar-scale=0.25 --mean-diff-scale=0.5")],
)
def test_adaptation_matches_kaldis(tmp_path, ours, kaldis):
    backend, elsewhere = site()
    parts = map(numbers, (backend.plda_mean, backend.plda_projection.T, backend.psi))
    (tmp_path / "plda").write_text(f"<Plda> {''.join(parts)}</Plda> ")
    with write_arrays(f"ark:{tmp_path / 'site'}") as write:
        for row, vector in enumerate(backend.projected(elsewhere)):
            write(f"u{row}", vector)
    run("ivector-adapt-plda", "--binary=false", *kaldis.split(), "plda", "ark:site", "adapted", cwd=tmp_path)
    written = re.findall(r"\[(.*?)\]", (tmp_path / "adapted").read_text(), re.S)
    mean, transform, psi = (np.array(text.split(), float) for text in written)
    transform = transform.reshape(8, 8)

    adapted = adapt_plda(backend, elsewhere, *ours)
    assert np.abs(adapted.psi - backend.psi).max() > 0.1
    np.testing.assert_allclose(adapted.plda_mean, mean, atol=1e-5)
    np.testing.assert_allclose(adapted.psi, psi, rtol=1e-4)
    signs = np.sign((adapted.plda_projection * transform.T).sum(axis=0))
    np.testing.assert_allclose(adapted.plda_projection * signs, transform.T, atol=2e-3)
