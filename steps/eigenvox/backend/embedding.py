"""The back end for i-vectors or anyone's embeddings: whitening, length normalisation, LDA, WCCN, cosine or PLDA."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.backend import plda
from eigenvox.backend.transforms import Classes, diagonalise, lda, length_normalise, shrink, wccn, whitening
from eigenvox.errors import EigenvoxError
from eigenvox.settings import BackendSettings

PLDA_ITERATIONS = 10
UNLABELLED = -1


@dataclass(frozen=True)
class Backend:
    kind: ClassVar[str] = "back end"

    mean: Array
    whitening: Array | None  # followed by length normalisation
    projection: Array  # LDA, then WCCN
    plda_mean: Array | None = None
    plda_projection: Array | None = None
    psi: Array | None = None

    def models(self, enrolments: Sequence[Array]) -> Array:
        """A model vector for each speaker's embeddings."""
        means = np.stack([self._project(embeddings).mean(axis=0) for embeddings in enrolments])
        if self.psi is None:
            return length_normalise(means)
        counts = np.array([len(embeddings) for embeddings in enrolments])
        return plda.model_vectors((means - self.plda_mean) @ self.plda_projection, counts, self.psi)

    def tests(self, embeddings: Array) -> Array:
        vectors = self._project(embeddings)
        if self.psi is None:
            return vectors
        return plda.probe_vectors((vectors - self.plda_mean) @ self.plda_projection)

    def _project(self, embeddings: Array) -> Array:
        if embeddings.shape[1:] != self.mean.shape:
            raise EigenvoxError(f"the back end takes {len(self.mean)} dimensions, not {embeddings.shape[1]}")
        return length_normalise(_condition(embeddings, self.mean, self.whitening) @ self.projection)


def train_backend(embeddings: Array, labels: Array, settings: BackendSettings) -> Backend:
    """`labels` numbers each embedding's speaker. UNLABELLED ones count toward the mean and whitening alone."""
    mean, matrix = whitening(embeddings, settings.shrinkage)
    white = matrix if settings.length_norm else None
    projection = np.eye(len(mean))
    vectors, labels = _condition(embeddings[labels != UNLABELLED], mean, white), labels[labels != UNLABELLED]
    if len(set(labels)) < 2 or len(set(labels)) == len(labels):
        if settings.lda_dim or settings.wccn or settings.scorer == "plda":
            log.notice("LDA, WCCN and PLDA need two speakers, and two utterances of one: scoring by plain cosine.")
        return Backend(mean, white, projection)

    shrinkage = _supported_shrinkage(settings.shrinkage, len(labels) - len(set(labels)), len(mean))
    if settings.lda_dim:
        projection = _capped_lda(vectors, labels, settings, shrinkage)
    if settings.wccn:
        projection = projection @ wccn(Classes.of(vectors @ projection, labels), shrinkage)
    if settings.scorer == "cosine":
        return Backend(mean, white, projection)

    vectors = length_normalise(vectors @ projection)
    plda_mean = vectors.mean(axis=0)
    classes = Classes.of(vectors - plda_mean, labels)
    covariances = plda.Covariances(classes.between, classes.within)
    for iteration in range(1, PLDA_ITERATIONS + 1):
        covariances, objective = plda.improve(covariances, classes)
        log.info(f"PLDA iteration {iteration}: objective {objective:.6f}")
    psi, plda_projection = diagonalise(*(shrink(covariance, shrinkage) for covariance in covariances))
    return Backend(mean, white, projection, plda_mean, plda_projection, psi)


def _condition(embeddings: Array, mean: Array, white: Array | None) -> Array:
    return embeddings - mean if white is None else length_normalise((embeddings - mean) @ white)


def _supported_shrinkage(asked: float, repeats: int, dim: int) -> float:
    """With fewer repeats than dimensions the within-speaker covariance is singular."""
    least = 0.5
    if repeats > dim or asked >= least:
        return asked
    log.notice(f"Shrinkage raised to {least}: {repeats} repeated utterances cannot fill {dim} dimensions.")
    return least


def _capped_lda(vectors: Array, labels: Array, settings: BackendSettings, shrinkage: float) -> Array:
    enough = np.bincount(labels)[labels] >= settings.lda_min_examples
    if len(set(labels[enough])) < 2:
        log.notice(f"LDA uses all speakers: fewer than two have {settings.lda_min_examples} examples.")
        enough[:] = True
    classes = Classes.of(vectors[enough], labels[enough])
    dim, speakers = vectors.shape[1], len(classes.counts)
    asked = settings.lda_dim if settings.lda_dim > 0 else dim + settings.lda_dim
    kept = min(asked if asked > 0 else dim, dim, speakers - 1)
    if kept != asked:
        log.notice(f"LDA keeps {kept} dimensions, not {asked}: it has {speakers} speakers in {dim} dimensions.")
    return lda(classes, kept, shrinkage)
