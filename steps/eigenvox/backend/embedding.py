"""The back end for i-vectors or anyone's embeddings: whitening, length normalisation, LDA, WCCN, cosine or PLDA."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.backend import plda
from eigenvox.backend.transforms import (
    Classes,
    Rows,
    diagonalise,
    in_batches,
    lda,
    length_normalise,
    shrink,
    wccn,
    whitening,
)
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
        return plda.model_vectors(self._diagonalised(means), counts, self.psi)

    def tests(self, embeddings: Array) -> Array:
        vectors = self._project(embeddings)
        if self.psi is None:
            return vectors
        return plda.probe_vectors(self._diagonalised(vectors))

    def conditioned(self, embeddings: Array) -> Array:
        if embeddings.shape[1:] != self.mean.shape:
            raise EigenvoxError(f"the back end takes {len(self.mean)} dimensions, not {embeddings.shape[1]}")
        centred = embeddings - self.mean
        return centred if self.whitening is None else length_normalise(centred @ self.whitening)

    def _diagonalised(self, vectors: Array) -> Array:
        assert self.plda_mean is not None and self.plda_projection is not None
        return (vectors - self.plda_mean) @ self.plda_projection

    def _project(self, embeddings: Array) -> Array:
        return length_normalise(self.conditioned(embeddings) @ self.projection)


def train_backend(embeddings: Rows, labels: Array, settings: BackendSettings) -> Backend:
    """`labels` numbers each embedding's speaker. UNLABELLED ones count toward the mean and whitening alone."""
    mean, matrix = whitening(embeddings, settings.shrinkage)
    cosine = Backend(mean, matrix if settings.length_norm else None, np.eye(len(mean)))
    labelled = labels != UNLABELLED
    counts = np.bincount(labels[labelled], minlength=1)
    speakers = np.count_nonzero(counts)
    if not (settings.lda_dim or settings.wccn or settings.scorer == "plda"):
        return cosine
    if speakers < 2 or counts.max() < 2:
        log.notice("LDA, WCCN and PLDA need two speakers, and two utterances of one: scoring by plain cosine.")
        return cosine

    def classes_of(chosen: Array, transform: Callable[[Array], Array], weights: Array | None) -> Classes:
        batches = ((batch[chosen[rows]], labels[rows][chosen[rows]]) for rows, batch in in_batches(embeddings))
        return Classes.of(((transform(batch), own) for batch, own in batches), weights)

    alike = 1 / np.maximum(counts, 1)
    shrinkage = _supported_shrinkage(settings.shrinkage, int(counts.sum() - speakers), len(mean))
    classes, projection = classes_of(labelled, cosine.conditioned, alike), cosine.projection
    if settings.lda_dim:
        enough = counts >= settings.lda_min_examples
        if enough.sum() < 2:
            log.notice(f"LDA uses all speakers: fewer than two have {settings.lda_min_examples} examples.")
        some = 2 <= enough.sum() < speakers
        projection = _capped_lda(
            classes_of(labelled & enough[labels], cosine.conditioned, alike) if some else classes, settings, shrinkage
        )
    if settings.wccn:
        projection = projection @ wccn(classes.projected(projection), shrinkage)
    cosine = replace(cosine, projection=projection)
    return (
        cosine
        if settings.scorer == "cosine"
        else _with_plda(cosine, classes_of(labelled, cosine.tests, None), shrinkage)
    )


def _with_plda(cosine: Backend, classes: Classes, shrinkage: float) -> Backend:
    mean = classes.mean
    classes = classes._replace(means=classes.means - mean)
    covariances = plda.Covariances(classes.between, classes.within)
    for iteration in range(1, PLDA_ITERATIONS + 1):
        covariances, objective = plda.improve(covariances, classes)
        log.info(f"PLDA iteration {iteration}: objective {objective:.6f}")
    psi, plda_projection = diagonalise(*(shrink(covariance, shrinkage) for covariance in covariances))
    return replace(cosine, plda_mean=mean, plda_projection=plda_projection, psi=psi)


def _supported_shrinkage(asked: float, repeats: int, dim: int) -> float:
    """With fewer repeats than dimensions the within-speaker covariance is singular."""
    least = 0.5
    if repeats > dim or asked >= least:
        return asked
    log.notice(f"Shrinkage raised to {least}: {repeats} repeated utterances cannot fill {dim} dimensions.")
    return least


def _capped_lda(classes: Classes, settings: BackendSettings, shrinkage: float) -> Array:
    speakers, dim = classes.means.shape
    asked = settings.lda_dim if settings.lda_dim > 0 else dim + settings.lda_dim
    kept = min(asked if asked > 0 else dim, dim, speakers - 1)
    if kept != asked:
        log.notice(f"LDA keeps {kept} dimensions, not {asked}: it has {speakers} speakers in {dim} dimensions.")
    return lda(classes, kept, shrinkage)
