"""Who is who among a site's unlabelled recordings."""

import numpy as np

from eigenvox.arrays import Array

SAME_PERSON_DEVIATIONS = 2.5  # Groups of recordings that are this much more alike than usual are one person's.


def count_voices(products: Array) -> int:
    """About how many voices there are, from the products of the recordings' centred middles and endings.

    The two parts of a recording share the voice and not the words, so the noise cancels and leaves the voices' rank.
    """
    chance = 3 * np.mean(np.square(products)) / len(products)  # what noise alone could add to the denominator
    rank = max(products.diagonal().mean(), 0) ** 2 / max(np.mean(products * products.T), chance, 1e-20)
    return 1 + round(rank)


def people_of(products: Array) -> Array:
    """A number for each recording's person, from the products of the centred recordings."""
    from scipy.cluster.hierarchy import fcluster, linkage

    pairs = products[np.triu_indices(len(products), 1)].astype(np.float64)
    lower, middle = np.quantile(pairs, [0.16, 0.5])  # The lower side holds no pairs of one person.
    alike = middle + SAME_PERSON_DEVIATIONS * (middle - lower)
    return fcluster(linkage(pairs.max() - pairs, "average"), pairs.max() - alike, "distance")
