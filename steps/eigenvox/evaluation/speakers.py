"""Work out which models and tests of a trial list are the same person."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.tables.trials import Trials

CHUNK = 2**21
MAX_SPEAKERS_TO_PAIR = 5000  # the search for a person's two halves holds a square matrix of this size


class Speakers(NamedTuple):
    """Speakers are numbered from 0. The first `with_targets` have target trials; the rest are only impostors."""

    names: list[str]
    of_model: Array
    of_test: Array
    with_targets: int
    table_contradicts_trials: bool = False


def find_speakers(trials: Trials, speaker_of: Mapping[str, str] | None = None) -> Speakers:
    """A target trial shows that its model and its test are one speaker, and `speaker_of` may name that speaker.

    The table is set aside if it makes one speaker of the two sides of a non-target trial, as a placeholder may.
    """
    assert trials.is_target is not None
    keys, models = trials.models + trials.tests, len(trials.models)
    root = components(trials.model_index[trials.is_target], trials.test_index[trials.is_target] + models, len(keys))
    has_targets = np.bincount(root, minlength=len(keys))[root] > 1
    named = {node: speaker_of[key] for node, key in enumerate(keys) if speaker_of and speaker_of.get(key)}
    first_named = {name: node for node, name in reversed(named.items())}
    joined = _join(root, np.array([(node, first_named[name]) for node, name in named.items()], int))
    contradicts = bool(named) and _self_impostor_trials(trials, joined) > _self_impostor_trials(trials, root)
    if contradicts:
        named, joined = {}, root
    root = _join(joined, _halves(trials, joined, has_targets))

    with_targets = np.flatnonzero(np.bincount(root[has_targets]))
    roots = np.r_[with_targets, np.setdiff1d(root, with_targets)]
    number = np.zeros(len(keys), np.int32)
    number[roots] = np.arange(len(roots))
    given = {root[node]: name for node, name in reversed(named.items()) if name != keys[node]}
    names = [given.get(node, keys[node]) for node in roots.tolist()]
    return Speakers(names, number[root[:models]], number[root[models:]], len(with_targets), contradicts)


def components(first: Array, second: Array, nodes: int) -> Array:
    """For each node, the lowest node that the edges (first, second) connect it to."""
    root = np.arange(nodes, dtype=np.int32)
    while len(first):
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while (root[root] != root).any():
            root = root[root]
        first, second = root[first], root[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return root


def _join(root: Array, pairs: Array) -> Array:
    first, second = root[pairs.reshape(-1, 2).T]
    return components(first, second, len(root))[root]


def _nontarget_sides(trials: Trials, value: Array) -> Iterator[tuple[Array, Array]]:
    """The `value` of the model and of the test of every non-target trial, a chunk at a time."""
    assert trials.is_target is not None
    for start in range(0, len(trials), CHUNK):
        rows = start + np.flatnonzero(~trials.is_target[start : start + CHUNK])
        yield value[trials.model_index[rows]], value[len(trials.models) :][trials.test_index[rows]]


def _self_impostor_trials(trials: Trials, root: Array) -> int:
    return sum(int(np.count_nonzero(model == test)) for model, test in _nontarget_sides(trials, root))


def _halves(trials: Trials, root: Array, has_targets: Array) -> Array:
    """Pairs of nodes that are one person, although no target trial links them.

    Where target trials always span two sessions, a person with only sessions A and B falls into two halves: model A
    with tests B, and model B with tests A. The halves meet the same impostors, but never each other.
    """
    roots = np.flatnonzero(np.bincount(root[has_targets]))
    if not 0 < len(roots) <= MAX_SPEAKERS_TO_PAIR:
        return np.empty(0, int)
    number = np.full(len(root), len(roots))  # All who have no target trials share a last row and column.
    number[roots] = np.arange(len(roots))
    opposed = np.zeros((len(roots) + 1, len(roots) + 1), bool)
    for model, test in _nontarget_sides(trials, number[root]):
        opposed[model, test] = opposed[test, model] = True
    alike: dict[bytes, list[int]] = {}
    for speaker, opponents in enumerate(opposed[:-1, :-1]):
        if np.count_nonzero(opponents) > 1 and not opponents[speaker]:
            alike.setdefault(np.packbits(opponents).tobytes(), []).append(int(roots[speaker]))
    return np.array([pair for pair in alike.values() if len(pair) == 2], int)
