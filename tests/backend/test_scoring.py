import numpy as np
import pytest

from eigenvox.backend.scoring import Cohort, Scorer, pair_products
from eigenvox.settings import ScoreSettings
from eigenvox.tables.archives import write_arrays
from support import refusal, run

MODELS, TESTS, IMPOSTORS, IMPOSTOR_TESTS = np.random.default_rng(0).standard_normal((4, 9, 6), np.float32)


def standardised(score, others, top=None):
    others = np.sort(others)[::-1][:top]
    return (score - others.mean()) / others.std()


def plain_zt(model, test, impostors, impostor_tests):
    z = standardised(model @ test, impostor_tests @ model)
    others = [standardised(one @ test, np.delete(impostor_tests, row, 0) @ one) for row, one in enumerate(impostors)]
    return standardised(z, others)


def plain_score(method, model, test):
    top = 4 if method == "as" else None
    z, t = standardised(model @ test, IMPOSTOR_TESTS @ model, top), standardised(model @ test, IMPOSTORS @ test, top)
    zt = plain_zt(model, test, IMPOSTORS, IMPOSTOR_TESTS)
    tz = plain_zt(test, model, IMPOSTOR_TESTS, IMPOSTORS)
    return {"z": z, "t": t, "s": (z + t) / 2, "as": (z + t) / 2, "zt": zt, "szt": (zt + tz) / 2}[method]


@pytest.mark.parametrize("method", ["z", "t", "zt", "s", "as", "szt"])
def test_normalisation_matches_one_trial_at_a_time(method):
    model_rows, test_rows = np.random.default_rng(1).integers(9, size=(2, 30))
    scorer = Scorer(MODELS, Cohort(IMPOSTORS, IMPOSTOR_TESTS, np.eye(9, dtype=bool)), ScoreSettings(method, 4))
    wanted = [plain_score(method, MODELS[m], TESTS[t]) for m, t in zip(model_rows, test_rows, strict=True)]
    np.testing.assert_allclose(scorer(TESTS, model_rows, test_rows), wanted, rtol=1e-4, atol=1e-5)


def test_a_sparse_list_never_builds_the_score_matrix():
    vectors = np.random.default_rng(2).standard_normal((1_000_000, 2), np.float32)  # 4 TB of scores
    rows = np.arange(len(vectors))
    np.testing.assert_allclose(
        pair_products(vectors, vectors, rows, rows[::-1]), (vectors * vectors[::-1]).sum(1), atol=1e-5
    )


def table(path, **vectors):
    with write_arrays(f"ark:{path}") as write:
        for key, vector in vectors.items():
            write(key, np.array(vector, np.float32))
    return f"ark:{path}"


def test_a_trial_goes_to_the_partition_of_its_model(tmp_path):
    (tmp_path / "trials").write_text("him x\nher x\nher y\nher x\nhim silent\n")
    words = ["--models", table(tmp_path / "f", her=[1, 2]), "--tests", table(tmp_path / "ft", x=[1, 0], y=[0, 1])]
    words += ["--models", table(tmp_path / "m", him=[3]), "--tests", table(tmp_path / "mt", x=[5], unused=[1])]
    words += [tmp_path / "trials", tmp_path / "scores"]
    assert "him silent" in refusal("steps/score_trials.py", *words)
    run("steps/score_trials.py", "--reject-missing=true", *words)
    lines = [line.split() for line in (tmp_path / "scores").read_text().splitlines()]
    assert [(m, t, float(s)) for m, t, s in lines] == [
        ("him", "x", 15),
        ("her", "x", 1),
        ("her", "y", 2),
        ("her", "x", 1),
        ("him", "silent", -1000),
    ]
