"""Where the speaker changes, from Gaussians of one recording's cepstra. Nothing here is trained."""

from itertools import pairwise

import numpy as np

from eigenvox.arrays import Array
from eigenvox.frontend.ticks import BLOCK_TICKS, Speech

SHORTEST_WINDOW, LONGEST_WINDOW = 8, 30  # ticks
CONTEXT_TICKS, CHANGE_CEPSTRA = 15, 12  # A change is judged from these, on each side.
CUT_COST = 1.7  # In standard deviations of the signs of a change. Windows then last about 2.3 s.
CHANGE_PRIOR_FRAMES, SPEAKER_PRIOR_FRAMES = 5, 50  # A Gaussian starts from this many frames of the whole recording's.
SWITCH_COST = 80  # In log likelihood. It is high because neighbouring frames are far from independent.
UNKNOWN = -1  # the label of a tick that the HMM has to give to a speaker


def cut_windows(speech: Speech) -> list[slice]:
    """Windows of the speech's rows, which end where the sound changes or pauses, so that few hold two people."""
    count = len(speech.ticks)
    if count < 2 * SHORTEST_WINDOW:
        return [slice(0, count)] if count else []
    changes = _changes(_whitened(speech, CHANGE_CEPSTRA))
    gains = np.r_[(changes - np.median(changes)) / (changes.std() or 1) + np.log1p(speech.pauses) / 2 - CUT_COST, 0]
    best, previous = np.r_[0, np.full(count, -np.inf)], np.zeros(count + 1, int)
    for end in range(SHORTEST_WINDOW, count + 1):
        earliest = max(end - LONGEST_WINDOW, 0)
        previous[end] = earliest + best[earliest : end - SHORTEST_WINDOW + 1].argmax()
        best[end] = best[previous[end]] + gains[end]
    bounds = [count]
    while bounds[-1]:
        bounds.append(int(previous[bounds[-1]]))
    return [slice(start, end) for start, end in pairwise(reversed(bounds))]


def resegment(speech: Speech, labels: Array) -> Array:
    """Better labels for the ticks, from an HMM with a Gaussian for each speaker. A switch is cheaper in a pause."""
    speakers = np.unique(labels[labels != UNKNOWN])
    if len(speakers) < 2:
        return labels
    frames, scores = _whitened(speech), np.empty((len(labels), len(speakers)))
    for column, speaker in enumerate(speakers):
        spoken = frames[labels == speaker].reshape(-1, frames.shape[2])
        moments = _smoothed(spoken.T @ spoken, SPEAKER_PRIOR_FRAMES)
        distances = np.vecdot(frames @ np.linalg.inv(moments).astype(np.float32), frames).sum(axis=1)
        scores[:, column] = -(distances + speech.is_spoken.sum(axis=1) * np.linalg.slogdet(moments)[1]) / 2
    return speakers[best_path(scores, SWITCH_COST / np.sqrt(1 + speech.pauses.clip(0, 5)))]


def best_path(scores: Array, switch_costs: Array) -> Array:
    """Viterbi's, through (steps, states), where any switch into a step has that step's cost."""
    totals, stays, leaders = np.zeros(scores.shape[1]), np.empty(scores.shape, bool), []
    for step, cost in enumerate(switch_costs.tolist()):
        leaders.append(totals.argmax())
        switched = totals[leaders[-1]] - cost
        stays[step] = totals >= switched
        totals = np.maximum(totals, switched) + scores[step]
    path, state = np.empty(len(scores), int), totals.argmax()
    for step in reversed(range(len(scores))):
        path[step], state = state, state if stays[step, state] else leaders[step]
    return path


def _whitened(speech: Speech, dim: int | None = None) -> Array:
    """The cepstra with a 1 after them, so that one matrix of moments holds a count, a mean and a covariance.

    Frames that are not speech are all zeros.
    """
    frames = np.pad(speech.cepstra[:, :, :dim], ((0, 0), (0, 0), (0, 1)), constant_values=1)
    frames *= speech.is_spoken[:, :, None]
    rows = frames.reshape(-1, frames.shape[2])
    moments = np.einsum("fi,fj->ij", rows, rows, dtype=np.float64) / rows[:, -1].sum()
    # The added variance keeps a band that a telephone line has emptied from counting.
    moments[:-1, :-1] += 0.1 * np.eye(len(moments) - 1)
    # A lower triangular factor leaves the 1 as it is.
    return frames @ np.linalg.cholesky(np.linalg.inv(moments)).astype(np.float32)


def _smoothed(sums: Array, prior_frames: float) -> Array:
    """Mean moments of whitened frames. Their determinant is that of the covariance."""
    return (sums + prior_frames * np.eye(sums.shape[-1])) / (sums[..., -1:, -1:] + prior_frames)


def _changes(frames: Array) -> Array:
    """For the start of each tick, how much better a Gaussian on each side fits than one for both."""

    def cost(sums: Array) -> Array:
        return (sums[:, -1, -1] + CHANGE_PRIOR_FRAMES) * np.linalg.slogdet(_smoothed(sums, CHANGE_PRIOR_FRAMES))[1]

    padded, changes = np.pad(frames, ((CONTEXT_TICKS + 1, CONTEXT_TICKS - 1), (0, 0), (0, 0))), []
    for first in range(0, len(frames), BLOCK_TICKS):
        block = padded[first : first + BLOCK_TICKS + 2 * CONTEXT_TICKS]
        totals = np.cumsum(block.mT @ block, axis=0, dtype=np.float64)
        sides = totals[CONTEXT_TICKS:] - totals[:-CONTEXT_TICKS]
        costs = cost(sides)
        both = cost(sides[CONTEXT_TICKS:] + sides[:-CONTEXT_TICKS])
        changes.append(both - costs[CONTEXT_TICKS:] - costs[:-CONTEXT_TICKS])
    return np.concatenate(changes)
