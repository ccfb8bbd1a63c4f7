"""Models and enrolments of format 1 give the scores that release 0.1.0 gave."""

import json

import pytest

import format_1
from eigenvox import EigenvoxError, Verifier

RELEASED_SCORES = [-2.50294, -3.46596, 2.30887, -0.63969]


def test_the_scores_are_those_of_the_release(tmp_path):
    assert format_1.scores(tmp_path) == pytest.approx(RELEASED_SCORES, abs=1e-3)


def test_damage_is_refused_and_so_is_a_lost_order_of_systems(tmp_path):
    format_1.write_model(model := tmp_path / "model")
    manifest = (model / "model.json").read_text()
    (model / "model.json").write_text(json.dumps(json.loads(manifest), sort_keys=True))
    with pytest.raises(EigenvoxError, match=r"model.json has format 1, and its keys have been reordered"):
        Verifier(model)
    (model / "model.json").write_text(manifest)
    cohort = model / "vectors-1/vectors.ark"
    cohort.write_bytes(cohort.read_bytes()[: cohort.stat().st_size * 4 // 5])
    with pytest.raises(EigenvoxError, match=r"vectors-1/vectors.ark"):
        Verifier(model)
