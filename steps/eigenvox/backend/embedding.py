"""The back end for i-vectors or other embeddings: whitening, length normalisation, LDA, WCCN, cosine or PLDA."""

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
    channel_changes,
    diagonalise,
    in_batches,
    inverse_root,
    lda,
    length_normalise,
    shrink,
    wccn,
    whitening,
)
from eigenvox.errors import EigenvoxError
from eigenvox.settings import BackendSettings

PLDA_ITERATIONS = 10
# With fewer, the within-speaker variance along LDA's directions can look over twice as small as it is.
LDA_REPEATS_PER_DIMENSION = 3
LEAST_COMMON_COSINE = 0.25  # Embeddings whose mean cosine is higher share an offset that is no voice's.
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
    # Only models of earlier releases have these two.
    cosine_weight: float | None = None  # this much of the plain cosine of the embeddings is added to each score
    choice: str | None = None  # the name of that blend

    @property
    def is_cosine(self) -> bool:
        return self.psi is None and self.cosine_weight is None

    def models(self, enrolments: Sequence[Array]) -> Array:
        """A model vector for each speaker's embeddings."""
        means = np.stack([self.projected(embeddings).mean(axis=0) for embeddings in enrolments])
        if self.psi is None:
            vectors = length_normalise(means)
        else:
            counts = np.array([len(embeddings) for embeddings in enrolments])
            vectors = plda.model_vectors(self._diagonalised(means), counts, self.psi)
        if self.cosine_weight is None:
            return vectors
        plain = np.stack([length_normalise(embeddings).mean(axis=0) for embeddings in enrolments])
        return np.hstack([vectors, self.cosine_weight * length_normalise(plain)])

    def tests(self, embeddings: Array) -> Array:
        """A test vector for each embedding. Its product with a model vector is the score."""
        vectors = self.projected(embeddings)
        if self.psi is not None:
            vectors = plda.probe_vectors(self._diagonalised(vectors))
        return vectors if self.cosine_weight is None else np.hstack([vectors, length_normalise(embeddings)])

    def directions(self, vectors: Array, are_models: bool) -> Array:
        """Recover from model vectors or test vectors the embeddings that they compare, whatever PLDA made of them."""
        if self.cosine_weight:
            return vectors[:, -len(self.mean) :]
        dim = self.projection.shape[1]
        if self.psi is None or self.plda_projection is None or self.plda_mean is None:
            return vectors[:, :dim]
        means = plda.enrolled_means(vectors, self.psi) if are_models else vectors[:, :dim]
        return means @ np.linalg.pinv(self.plda_projection) + self.plda_mean

    def conditioned(self, embeddings: Array) -> Array:
        """Centre the embeddings, then whiten and length-normalise them if this back end does so."""
        if embeddings.shape[1:] != self.mean.shape:
            raise EigenvoxError(f"the back end takes {len(self.mean)} dimensions, not {embeddings.shape[1]}")
        centred = embeddings - self.mean
        return centred if self.whitening is None else length_normalise(centred @ self.whitening)

    def _diagonalised(self, vectors: Array) -> Array:
        assert self.plda_mean is not None and self.plda_projection is not None
        return (vectors - self.plda_mean) @ self.plda_projection

    def projected(self, embeddings: Array) -> Array:
        """The unit vectors that the cosine or PLDA compares."""
        return length_normalise(self.conditioned(embeddings) @ self.projection)


def train_backend(
    embeddings: Rows, labels: Array, settings: BackendSettings, channel_pairs: Array | None = None
) -> Backend:
    """Train the back end that the settings describe.

    `labels` numbers each embedding's speaker. UNLABELLED embeddings count only toward the mean and the whitening.
    `channel_pairs` is (2, pairs, dimensions): embeddings of some speech, and of the same through simulated channels.
    """
    mean, matrix = whitening(embeddings, settings.shrinkage)
    if channel_pairs is not None and settings.channel_whitening:
        mean, matrix = 0 * mean, _channel_whitening(length_normalise(channel_pairs), settings.channel_whitening)
    elif settings.scorer == "auto":
        mean, matrix = 0 * mean, np.eye(len(mean))
    if settings.scorer == "auto":  # A few speakers' labels teach less than the network already knows.
        return Backend(mean, matrix, np.eye(len(mean)))
    cosine = Backend(mean, matrix if settings.length_norm else None, np.eye(len(mean)))
    counts = np.bincount(labels[labels != UNLABELLED], minlength=1)
    speakers = np.count_nonzero(counts)
    if not (settings.lda_dim or settings.wccn or settings.scorer == "plda"):
        return cosine
    if speakers < 2 or counts.max() < 2:
        log.notice("LDA, WCCN and PLDA need two speakers, and two utterances of one: scoring by plain cosine.")
        return cosine

    equal_weights = 1 / np.maximum(counts, 1)
    classes = _classes_of(embeddings, labels, cosine.conditioned, equal_weights)
    if not classes.varies:
        raise EigenvoxError(
            "the vectors do not vary within any speaker, so no back end can be trained on them: "
            "give each utterance its own vector, not a copy of its speaker's"
        )
    shrinkage = _supported_shrinkage(settings.shrinkage, classes.repeats, len(mean))
    projection = cosine.projection
    if settings.lda_dim:
        lda_classes, enough = classes, counts >= settings.lda_min_examples
        if enough.sum() < 2:
            log.notice(f"LDA uses all speakers: fewer than two have {settings.lda_min_examples} examples.")
        elif enough.sum() < speakers:
            lda_labels = np.where(enough[labels], labels, UNLABELLED)
            lda_classes = _classes_of(embeddings, lda_labels, cosine.conditioned, equal_weights)
        projection = _supported_lda(lda_classes, settings, shrinkage)
    if settings.wccn:
        projection = projection @ wccn(classes.projected(projection), shrinkage)
    cosine = replace(cosine, projection=projection)
    if settings.scorer == "cosine":
        return cosine
    return _with_plda(cosine, _classes_of(embeddings, labels, cosine.tests), shrinkage)


def _with_plda(cosine: Backend, classes: Classes, shrinkage: float) -> Backend:
    """`classes` are those of the back end's test vectors."""
    mean = classes.mean
    classes = classes._replace(means=classes.means - mean)
    covariances = plda.Covariances(classes.between, classes.within)
    for iteration in range(1, PLDA_ITERATIONS + 1):
        covariances, objective = plda.improve(covariances, classes)
        log.info(f"PLDA iteration {iteration}: objective {objective:.6f}")
    psi, plda_projection = diagonalise(*(shrink(covariance, shrinkage) for covariance in covariances))
    return replace(cosine, plda_mean=mean, plda_projection=plda_projection, psi=psi)


def _classes_of(
    embeddings: Rows, labels: Array, transform: Callable[[Array], Array], weights: Array | None = None
) -> Classes:
    """Summarise the labelled embeddings by speaker, after passing them through `transform`."""
    labelled = labels != UNLABELLED
    batches = ((batch[labelled[rows]], labels[rows][labelled[rows]]) for rows, batch in in_batches(embeddings))
    return Classes.of(((transform(batch), own) for batch, own in batches), weights)


def _channel_whitening(pairs: Array, share: float) -> Array:
    """The training voices' mean is not subtracted, since that would make any other voices more alike."""
    mean = pairs[0].mean(axis=0)
    # Embeddings that are never negative owe their offset to that, which holds for any corpus's voices.
    offset = length_normalise(np.ones_like(mean) if pairs.min() >= 0 else mean)
    kept = np.eye(len(mean)) - np.outer(offset, offset) * (mean @ mean > LEAST_COMMON_COSINE)
    changes = channel_changes(*length_normalise(pairs @ kept))
    return kept @ inverse_root(shrink(changes.T @ changes / len(changes), 1 - share))


def _supported_shrinkage(asked: float, repeats: int, dim: int) -> float:
    """Raise the shrinkage where there are fewer repeats than dimensions, which makes a covariance singular."""
    least = 0.5
    if repeats > dim or asked >= least:
        return asked
    log.notice(f"Shrinkage raised to {least}: {repeats} repeated utterances cannot fill {dim} dimensions.")
    return least


def _supported_lda(classes: Classes, settings: BackendSettings, shrinkage: float) -> Array:
    """LDA to as many dimensions as the data supports, or the identity where LDA would mislead PLDA.

    From few vectors, LDA picks the directions in which the training speakers happen not to vary. PLDA would then
    learn that a voice never varies, and reject every trial. One dimension, once length-normalised, is only a sign.
    """
    speakers, dim = classes.means.shape
    asked = settings.lda_dim if settings.lda_dim > 0 else dim + settings.lda_dim
    kept = min(asked if asked > 0 else dim, dim, speakers - 1)
    if settings.scorer == "plda" and (classes.repeats < LDA_REPEATS_PER_DIMENSION * dim or kept < 2):
        log.notice(
            f"LDA is left out: before PLDA it needs two dimensions, three speakers and "
            f"{LDA_REPEATS_PER_DIMENSION * dim} repeated utterances, and has {kept}, {speakers} and {classes.repeats}."
        )
        return np.eye(dim)
    if kept != asked:
        instead = f"not {asked}" if asked > 0 else f"and cannot remove {-settings.lda_dim}"
        log.notice(f"LDA keeps {kept} dimensions, {instead}: it has {speakers} speakers in {dim} dimensions.")
    return lda(classes, kept, shrinkage)
