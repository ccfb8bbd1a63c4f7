"""Unsupervised PLDA adaptation, as Kaldi's ivector-adapt-plda does it."""

from dataclasses import replace

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.embedding import Backend
from eigenvox.backend.transforms import diagonalise


def adapt_plda(
    backend: Backend,
    embeddings: Array,
    within_share: float = 0.3,
    between_share: float = 0.7,
    mean_shift_scale: float = 1.0,
) -> Backend:
    """Move PLDA's mean to that of unlabelled embeddings, and widen its covariances where they vary more.

    Variance beyond what PLDA expects is shared between its within-speaker and between-speaker covariances. The shift
    of the mean counts as variance too. The defaults are Kaldi's. A back end without PLDA is returned as it is.
    """
    if backend.psi is None or backend.plda_mean is None or backend.plda_projection is None:
        return backend
    vectors = backend.projected(embeddings.astype(np.float64))
    mean = vectors.mean(axis=0)
    # In this space the total covariance that PLDA expects is the identity.
    to_unit = backend.plda_projection / np.sqrt(1 + backend.psi)
    centred, shift = (vectors - mean) @ to_unit, (mean - backend.plda_mean) @ to_unit
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred) + mean_shift_scale * np.outer(shift, shift))
    excess = axes * np.maximum(variances - 1, 0) @ axes.T
    between = np.diag(backend.psi / (1 + backend.psi)) + between_share * excess
    within = np.diag(1 / (1 + backend.psi)) + within_share * excess
    psi, rotation = diagonalise(between, within)
    return replace(backend, plda_mean=mean, plda_projection=to_unit @ rotation, psi=psi)
