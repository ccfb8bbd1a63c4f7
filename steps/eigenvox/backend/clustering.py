"""Group the vectors of a recording's windows by speaker, and count the speakers.

A group is a speaker if it has enough separation: the distance from its centre to the nearest other, in standard
deviations of the windows. That needs no training, has one scale for every kind of system, and is blind to a channel
that moves all the vectors alike. No window is ever compared with itself, so noise adds nothing to a distance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

WINDOWS_A_GROUP, MOST_GROUPS = 3, 50  # at the start, before any are merged
LEAST_SEPARATION = 3.4
# A group of this many windows has its separation halved, since so few are often alike for being odd or mixed.
DOUBTFUL_GROUP = 2
REASSIGNMENTS = 3


class Grouping(NamedTuple):
    gram: Array  # the products of the windows, with zeros on the diagonal
    labels: Array  # of the windows, from 0
    counts: Array  # of each group's windows
    products: Array  # of each window with the centre of each group's other windows
    centres: Array  # the products of the groups' centres

    @classmethod
    def of(cls, gram: Array, labels: Array) -> Grouping:
        labels = np.unique(labels, return_inverse=True)[1]
        members = np.eye(labels.max() + 1)[labels]
        counts = members.sum(axis=0)
        products = gram @ members / np.maximum(counts - members, 1)
        centres = members.T @ products / counts[:, None]
        # A small group says little about the length of its centre, so it borrows from the others.
        lengths = centres.diagonal() * (counts - 1)
        np.fill_diagonal(centres, (lengths + lengths.sum() / max(len(labels) - len(counts), 1)) / counts)
        return cls(gram, labels, counts, products, centres)

    def nearness(self) -> Array:
        """Of each window to each group."""
        return self.products - self.centres.diagonal() / 2

    def separations(self) -> Array:
        """Of each group. The deviation is pooled over all of them, since most are small."""
        lengths, groups, windows = self.centres.diagonal(), len(self.counts), len(self.labels)
        distances = lengths[:, None] + lengths - 2 * self.centres + np.diag(np.full(groups, np.inf))
        residuals = self.products - self.centres[self.labels]
        along_lines = np.take_along_axis(residuals, self.labels[:, None], axis=1) - residuals
        along_windows = self.gram - self.products[:, self.labels] - residuals[:, self.labels].T
        np.fill_diagonal(along_windows, 0)
        # The lines between centres are few, and the windows' own directions miss what matters, so both have a say.
        by_lines = np.square(along_lines).sum() / max((groups - 1) * (windows - groups), 1)
        variance = np.sqrt(by_lines * np.square(along_windows).mean())
        return distances.min(axis=1) / (1 + DOUBTFUL_GROUP / self.counts) / np.sqrt(variance + 1e-12)


def find_speakers(vectors: Array, speakers: int = 0) -> tuple[Array, Array]:
    """Centres and offsets, such that the largest of `vector @ centres.T + offsets` is a window's speaker."""
    if speakers:
        # A few odd windows must not take a speaker's place: take the coarsest grouping with enough large groups.
        enough = [each for each in _groupings(vectors, speakers) if len(each.counts) >= min(speakers, len(vectors))]
        grouping = max(reversed(enough), key=lambda each: min(np.sort(each.counts)[-speakers:][0], DOUBTFUL_GROUP + 1))
    else:
        grouping = next(each for each in _groupings(vectors, 1) if each.separations().min() > LEAST_SEPARATION)
    kept = np.argsort(-grouping.counts, kind="stable")[: speakers or None]
    centres = np.stack([vectors[grouping.labels == group].mean(axis=0) for group in kept])
    return centres, -grouping.centres.diagonal()[kept] / 2


def _groupings(vectors: Array, fewest: int) -> Iterator[Grouping]:
    """From many small groups, by Ward's method, down to one. At each step the least separate group is shared out."""
    from scipy.cluster.hierarchy import cut_tree, linkage  # It is slow to load, and verifying does without it.

    gram, count = (vectors @ vectors.T).astype(np.float64), len(vectors)
    distances = np.sqrt((gram.diagonal()[:, None] + gram.diagonal() - 2 * gram).clip(0))[np.triu_indices(count, 1)]
    groups = min(max(min(count // WINDOWS_A_GROUP, MOST_GROUPS), fewest), count)
    labels = cut_tree(linkage(distances, "ward"), groups)[:, 0] if groups > 1 else np.zeros(count, int)
    np.fill_diagonal(gram, 0)
    grouping = Grouping.of(gram, labels)
    if fewest > 1:  # Reassignment can leave fewer groups than were asked for.
        yield grouping
    while True:
        for _ in range(REASSIGNMENTS):  # One window alone is no group.
            grouping = Grouping.of(gram, np.where(grouping.counts > 1, grouping.nearness(), -np.inf).argmax(axis=1))
        yield grouping
        if len(grouping.counts) == 1:
            return
        weakest, nearness = grouping.separations().argmin(), grouping.nearness()
        nearness[:, weakest] = -np.inf
        grouping = Grouping.of(gram, np.where(grouping.labels == weakest, nearness.argmax(axis=1), grouping.labels))


def halves(vectors: Array) -> Array:
    """Whether each vector lies above the best cut across the direction in which they vary most."""
    centred = vectors - vectors.mean(axis=0)
    places = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    order, below = np.argsort(places), np.arange(1, len(places))
    gains = np.square(np.cumsum(places[order] - places.mean())[:-1]) / (below * below[::-1])
    return np.argsort(order) > gains.argmax()
