import json
from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import eigh

from eigenvox.evaluation.similarity import canonical_correlation, correlations, cosine_moments, sample, view
from evaluation.made_up import write_lines
from support import refusal, run

STEP = "steps/analyse_ivectors.py"


def test_cosines_match_a_loop_over_pairs():
    vectors, speakers = np.random.default_rng(0).normal(size=(12, 5)), np.arange(12) // 3
    found = cosine_moments(vectors, speakers)
    for side, same in {"within": True, "between": False}.items():
        pairs = [vectors[[i, j]] for i, j in combinations(range(12), 2) if (i // 3 == j // 3) == same]
        cosines = [a @ b / np.sqrt(a @ a * (b @ b)) for a, b in pairs]
        assert found[side] == pytest.approx({"mean": np.mean(cosines), "variance": np.var(cosines)})
    assert cosine_moments(vectors, np.arange(12))["within"] is None


@pytest.mark.parametrize("degree", [1, 2])
def test_kernel_cca_matches_ridge_cca_on_explicit_features(degree):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    y = x @ rng.normal(size=(3, 3)) + rng.normal(size=(200, 3))
    features = [v if degree == 1 else np.einsum("ni,nj->nij", v, v).reshape(200, -1) for v in (x, y)]
    a, b = (f - f[:120].mean(axis=0) for f in features)
    saa, sbb = (f[:120].T @ f[:120] for f in (a, b))
    saa, sbb = (s + 0.1 * np.trace(s) / np.linalg.matrix_rank(s) * np.eye(len(s)) for s in (saa, sbb))
    regression = np.linalg.solve(sbb, b[:120].T @ a[:120])
    direction = eigh(a[:120].T @ b[:120] @ regression, saa)[1][:, -1]
    expected = np.corrcoef(a[120:] @ direction, b[120:] @ regression @ direction)[0, 1]
    assert canonical_correlation(*(view(v[:120], v[120:], degree, 0.1) for v in (x, y))) == pytest.approx(expected)


def test_only_real_relations_survive_holding_out():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400, 4))
    kinds = {"x": x, "flipped": x * rng.choice([-1, 1], (400, 1)), "turned": x @ rng.normal(size=(4, 4))}
    table = correlations(kinds | {"noise": noise}, np.arange(400) // 4, 0.1, rng)
    assert table["x vs turned"]["linear"]["held_out"] > 0.99
    assert table["x vs flipped"]["kernel"]["held_out"] > 0.99
    assert abs(table["x vs flipped"]["linear"]["held_out"]) < 0.3
    assert all(abs(pair["held_out"]) < 0.3 for pair in table["x vs noise"].values())
    assert all(abs(pair["shuffled"]) < 0.3 for methods in table.values() for pair in methods.values())


def test_a_sample_keeps_several_utterances_of_each_speaker():
    speakers = np.random.default_rng(0).permutation(np.arange(50_000) // 50)
    rows = sample(speakers, 200, np.random.default_rng(0))
    assert len(set(rows)) == 200
    assert np.unique(speakers[rows], return_counts=True)[1].tolist() == [10] * 20


def write_vectors(directory, speakers):
    rng = np.random.default_rng(0)
    keys = np.array([f"u{at}" for at in range(6 * speakers)])
    fa = rng.normal(size=(speakers, 20)).repeat(6, axis=0) + rng.normal(size=(len(keys), 20))
    words = []
    for name, vectors in {"hybrid": fa + 10, "ppca": fa @ rng.normal(size=(20, 20)), "fa": fa}.items():
        order = rng.permutation(len(keys))
        rows = [f"[ {' '.join(map(str, row))} ]" for row in vectors[order]]
        words.append(f"{name}=ark,t:{write_lines(directory / name, keys[order], rows)}")
    return write_lines(directory / "utt2spk", keys[1:], np.arange(1, len(keys)) // 6), *words


def test_step_matches_by_key_and_derives_the_normalised_hybrid(tmp_path):
    run(STEP, *write_vectors(tmp_path, 50), tmp_path / "out.json")
    analysis = json.loads((tmp_path / "out.json").read_text())
    assert (analysis["utterances"], analysis["speakers"]) == (299, 50)
    means = {name: [side["mean"] for side in sides.values()] for name, sides in analysis["cosines"].items()}
    assert means["fa"] == pytest.approx([0, 0.5], abs=0.05)
    assert means["hybrid"][0] > 0.95 and abs(means["hybrid_ln"][0]) < 0.02
    assert analysis["correlations"]["fa vs ppca"]["linear"]["held_out"] > 0.99
    assert "ppca vs hybrid_ln" in analysis["correlations"]


def test_step_with_too_little_or_the_wrong_input(tmp_path):
    utt2spk, *words = write_vectors(tmp_path, 2)
    out = tmp_path / "out.json"
    assert "too few speakers" in run(STEP, utt2spk, *words, out).stderr
    assert json.loads(out.read_text())["correlations"] == {}
    assert "the last argument is the JSON file" in refusal(STEP, utt2spk, *words)
    assert "NAME=RSPECIFIER" in refusal(STEP, utt2spk, "ark:vectors", out)
    assert "no utterance of" in refusal(STEP, write_lines(utt2spk, ["other"], ["s"]), *words, out)
