"""The one scoring contract: a model vector times a test vector, normalised against a cohort."""

from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.settings import ScoreSettings

BLOCK = 2**22  # the most floats in any temporary matrix
GEMM_ADVANTAGE = 40  # a score inside a matrix product costs about this many times less than one alone


class Cohort(NamedTuple):
    """Impostors from the training speakers, as models and as tests."""

    models: Array
    tests: Array
    same_speaker: Array  # (models, tests): pairs that must stay out of the cohort's own Z-norm


class Spread(NamedTuple):
    mean: Array
    deviation: Array

    @classmethod
    def of(cls, impostor_scores: Array, top: int = 0, where: Array | bool = True) -> "Spread":
        """Of each row's scores, or of its `top` highest."""
        if 0 < top < impostor_scores.shape[1]:
            impostor_scores = np.partition(impostor_scores, -top, axis=1)[:, -top:]
        deviation = impostor_scores.std(axis=1, where=where)
        return cls(impostor_scores.mean(axis=1, where=where), np.where(deviation > 0, deviation, 1))

    def normalise(self, scores: Array, rows: Array | slice = slice(None)) -> Array:
        return (scores - self.mean[rows]) / self.deviation[rows]


class Scorer:
    """Holds the models, and takes tests in batches of any size."""

    def __init__(self, models: Array, cohort: Cohort | None, settings: ScoreSettings) -> None:
        self.models, self.cohort, self.method = models, cohort, settings.score_norm
        self.top = settings.cohort_top if self.method == "as" else 0
        if cohort and self.method != "t":
            step = max(1, BLOCK // len(cohort.tests))
            blocks = (models[start : start + step] for start in range(0, len(models), step))
            spreads = [Spread.of(block @ cohort.tests.T, self.top) for block in blocks]
            self.of_models = Spread(*map(np.concatenate, zip(*spreads, strict=True)))
        if cohort and self.method == "zt":
            self.of_cohort = Spread.of(cohort.models @ cohort.tests.T, where=~cohort.same_speaker)

    def __call__(self, tests: Array, model_rows: Array, test_rows: Array) -> Array:
        scores = pair_products(self.models, tests, model_rows, test_rows)
        if not self.cohort:
            return scores
        if self.method == "z":
            return self.of_models.normalise(scores, model_rows)
        impostor_scores = tests @ self.cohort.models.T
        if self.method == "zt":
            scores = self.of_models.normalise(scores, model_rows)
            impostor_scores = self.of_cohort.normalise(impostor_scores)
        t_normed = Spread.of(impostor_scores, self.top).normalise(scores, test_rows)
        if self.method in ("t", "zt"):
            return t_normed
        return (t_normed + self.of_models.normalise(scores, model_rows)) / 2


def pair_products(models: Array, tests: Array, model_rows: Array, test_rows: Array) -> Array:
    """models[model_rows] · tests[test_rows], through the full matrix only where the pairs are dense in it."""
    if len(models) * len(tests) <= GEMM_ADVANTAGE * len(model_rows):
        return (models @ tests.T)[model_rows, test_rows]
    scores = np.empty(len(model_rows), np.float32)
    step = max(1, BLOCK // 16 // models.shape[1])
    for start in range(0, len(scores), step):
        pairs = slice(start, start + step)
        scores[pairs] = np.vecdot(models[model_rows[pairs]], tests[test_rows[pairs]])
    return scores
