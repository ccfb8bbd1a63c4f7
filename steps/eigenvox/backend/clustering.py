"""Group the vectors of a recording's windows by speaker, and count the speakers.

Two groups are told apart by their separation: the distance between their centres along the line that joins them, in
standard deviations of the windows. It needs no training, has one scale for every kind of system, and is blind to a
channel that moves all the vectors alike. No window is ever compared with itself, so noise adds nothing to a distance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

WINDOWS_A_GROUP, MOST_GROUPS = 3, 50  # at the start, before any are merged
LARGE_GROUP = 3  # windows
REASSIGNMENTS = 3


class Grouping(NamedTuple):
    labels: Array  # of the windows, from 0
    counts: Array  # of each group's windows
    products: Array  # of each window with the centre of each group's other windows
    centres: Array  # the products of the groups' centres

    @classmethod
    def of(cls, gram: Array, labels: Array) -> "Grouping":
        """`gram` holds the products of the windows, with zeros on its diagonal."""
        labels = np.unique(labels, return_inverse=True)[1]
        members = np.eye(labels.max() + 1)[labels]
        counts = members.sum(axis=0)
        products = gram @ members / np.maximum(counts - members, 1)
        centres = members.T @ products / counts[:, None]
        # A small group says little about the length of its centre, so it borrows from the others.
        lengths = centres.diagonal() * (counts - 1)
        np.fill_diagonal(centres, (lengths + lengths.sum() / max(len(labels) - len(counts), 1)) / counts)
        return cls(labels, counts, products, centres)

    def nearest(self) -> Array:
        """The nearest group to each window. One window alone is no group."""
        return np.where(self.counts > 1, self.products - self.centres.diagonal() / 2, -np.inf).argmax(axis=1)

    def closest_pair(self) -> tuple[int, int, float]:
        """Two groups and their separation. The deviation is pooled over all pairs, since most groups are small."""
        lengths, groups = self.centres.diagonal(), len(self.counts)
        distances = lengths[:, None] + lengths - 2 * self.centres + np.diag(np.full(groups, np.inf))
        residuals = self.products - self.centres[self.labels]
        along_lines = np.take_along_axis(residuals, self.labels[:, None], axis=1) - residuals
        variance = np.square(along_lines).sum() / max((groups - 1) * (len(self.labels) - groups), 1)
        first, second = divmod(int(distances.argmin()), groups)
        return first, second, float(distances[first, second] / np.sqrt(variance + 1e-12))


def find_speakers(vectors: Array, least_separation: float, speakers: int = 0) -> tuple[Array, Array]:
    """Centres and offsets, such that the largest of `vector @ centres.T + offsets` is a window's speaker.

    A number of `speakers` takes the place of the least separation.
    """
    if speakers:
        # A few odd windows must not take a speaker's place: take the coarsest grouping with enough large groups.
        enough = [each for each in _groupings(vectors, speakers) if len(each.counts) >= min(speakers, len(vectors))]
        grouping = max(reversed(enough), key=lambda each: min(np.sort(each.counts)[-speakers:][0], LARGE_GROUP))
    else:
        grouping = next(each for each in _groupings(vectors, 1) if each.closest_pair()[2] > least_separation)
    kept = np.argsort(-grouping.counts, kind="stable")[: speakers or None]
    centres = np.stack([vectors[grouping.labels == group].mean(axis=0) for group in kept])
    return centres, -grouping.centres.diagonal()[kept] / 2


def _groupings(vectors: Array, fewest: int) -> Iterator[Grouping]:
    """From many small groups, by Ward's method, down to one."""
    from scipy.cluster.hierarchy import cut_tree, linkage  # It is slow to load, and verifying does without it.

    gram, count = (vectors @ vectors.T).astype(np.float64), len(vectors)
    distances = np.sqrt((gram.diagonal()[:, None] + gram.diagonal() - 2 * gram).clip(0))[np.triu_indices(count, 1)]
    groups = min(max(min(count // WINDOWS_A_GROUP, MOST_GROUPS), fewest), count)
    labels = cut_tree(linkage(distances, "ward"), groups)[:, 0] if groups > 1 else np.zeros(count, int)
    np.fill_diagonal(gram, 0)
    if fewest > 1:  # Reassignment can leave fewer groups than were asked for.
        yield Grouping.of(gram, labels)
    while True:
        for _ in range(REASSIGNMENTS):
            labels = Grouping.of(gram, labels).nearest()
        yield (grouping := Grouping.of(gram, labels))
        if len(grouping.counts) == 1:
            return
        first, second, _ = grouping.closest_pair()
        labels = np.where(grouping.labels == first, second, grouping.labels)


def halves(vectors: Array) -> Array:
    """Whether each vector lies above the best cut across the direction in which they vary most."""
    centred = vectors - vectors.mean(axis=0)
    places = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    order, below = np.argsort(places), np.arange(1, len(places))
    gains = np.square(np.cumsum(places[order] - places.mean())[:-1]) / (below * below[::-1])
    return np.argsort(order) > gains.argmax()
