"""A dictionary, learnt by FA or by PPCA, combines freely with any encoding."""

from collections.abc import Callable

import numpy as np

from eigenvox.arrays import Array
from eigenvox.models.ppca import Ppca
from eigenvox.models.stats import Stats
from eigenvox.models.subspace import Subspace
from eigenvox.settings import EncodingSettings

START_DEVIATION = 0.1  # of an offset, in the UBM's standard deviations: small, so that the data lead


def random_loadings(count: int, dim: int, rank: int, seed: int) -> Array:
    loadings = np.random.default_rng(seed).standard_normal((count, dim, rank), dtype=np.float32)
    loadings *= START_DEVIATION / rank**0.5
    return loadings


def encoder(dictionary: Subspace | Ppca, settings: EncodingSettings) -> Callable[[Stats], Array]:
    """The function from statistics to i-vectors. FA encoding with a PPCA dictionary is Madikeri's hybrid."""
    if settings.encoding == "fa":
        return Subspace(dictionary.loadings).factors
    if isinstance(dictionary, Subspace):
        dictionary = Ppca(dictionary.loadings, dictionary.noise, relevance=1.0)  # FA's T is on the scale of s / N
    return dictionary.map_factors if settings.encoding == "ppca_map" else dictionary.ml_factors
