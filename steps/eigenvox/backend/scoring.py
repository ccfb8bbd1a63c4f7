"""The one scoring contract: a model vector times a test vector, normalised against a cohort."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.settings import ScoreSettings

REJECT_SCORE = -1000.0  # The score of a trial with no speech on one side.
BLOCK = 2**22  # the most floats in any temporary matrix
GEMM_ADVANTAGE = 40  # a score inside a matrix product costs about this many times less than one alone
ORDERS = {"none": [], "z": ["z"], "t": ["t"], "zt": ["zt"], "s": ["z", "t"], "as": ["z", "t"], "szt": ["zt", "tz"]}


@dataclass(frozen=True)
class Cohort:
    """Impostors from the training speakers, as models and as tests."""

    models: Array
    tests: Array
    same_speaker: Array  # (models, tests): pairs that must stay out of the cohort's own Z-norm

    @cached_property
    def among(self) -> Array:
        return self.models @ self.tests.T

    def explained(self, model_scores: Array, tests: Array) -> Array:
        """The part of each model's product with each test that lies among the cohort's voices, if it is symmetric."""
        return model_scores @ np.linalg.solve(self.among + 1e-4 * np.eye(len(self.among)), self.models @ tests.T)


class Spread(NamedTuple):
    mean: Array
    deviation: Array

    @classmethod
    def of(cls, impostor_scores: Array, top: int = 0, where: Array | bool = True) -> Spread:
        """Of each row's scores, or of its `top` highest."""
        if 0 < top < impostor_scores.shape[1]:
            impostor_scores = np.partition(impostor_scores, -top, axis=1)[:, -top:]
        deviation = impostor_scores.std(axis=1, where=where)
        return cls(impostor_scores.mean(axis=1, where=where), np.where(deviation > 0, deviation, 1))

    def normalise(self, scores: Array, rows: Array | slice = slice(None)) -> Array:
        return (scores - self.mean[rows]) / self.deviation[rows]


class Scorer:
    """Holds the models, and takes tests in batches of any size.

    Z-norm standardises a score among its model's scores on the cohort, and T-norm among its test's.
    In ZT-norm the test's scores on the cohort are Z-normalised first, and TZ-norm is the mirror of that.
    """

    def __init__(
        self, models: Array, cohort: Cohort | None, settings: ScoreSettings, model_scores: Array | None = None
    ) -> None:
        """`model_scores` are the models' scores on the cohort's tests, if those are known already."""
        self.models, self.cohort, self.orders = models, cohort, ORDERS[settings.score_norm]
        self.top = settings.cohort_top if settings.score_norm == "as" else 0
        if not cohort:
            return
        model_scores = models @ cohort.tests.T if model_scores is None else model_scores
        self.z = Spread.of(model_scores, self.top)
        if "zt" in self.orders:
            self.cohort_z = Spread.of(cohort.among, where=~cohort.same_speaker)
            self.z_after_t = Spread.of(Spread.of(cohort.among.T, where=~cohort.same_speaker.T).normalise(model_scores))

    def __call__(self, tests: Array, model_rows: Array, test_rows: Array) -> Array:
        scores = pair_products(self.models, tests, model_rows, test_rows)
        if not self.cohort:
            return scores
        test_scores = tests @ self.cohort.models.T
        t = Spread.of(test_scores, self.top)

        def normalised(order: str) -> Array:
            first = self.z.normalise(scores, model_rows) if order[0] == "z" else t.normalise(scores, test_rows)
            if order == "zt":
                return Spread.of(self.cohort_z.normalise(test_scores)).normalise(first, test_rows)
            return self.z_after_t.normalise(first, model_rows) if order == "tz" else first

        return np.mean([normalised(order) for order in self.orders], axis=0)


def apart_from_rejection(scores: Array) -> Array:
    """A real score may lie below the one that means no speech, but must never equal it."""
    return np.where(np.abs(scores - REJECT_SCORE) < 1e-3, REJECT_SCORE + 1e-3, scores)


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
