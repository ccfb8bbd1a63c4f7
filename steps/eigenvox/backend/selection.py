"""Choose a back end for outside embeddings, by cross-validation over the training speakers.

A neural embedding is trained to be compared by its cosine, and a back end learnt from a few speakers easily does
worse. So we start from the plain cosine, try equal blends of it with each learnt back end, and then each learnt
back end alone. One replaces the choice so far only if it clearly beats it on held-out speakers.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.backend.embedding import UNLABELLED, Backend, classes_of, require_variation_within_speakers, with_plda
from eigenvox.backend.transforms import Classes, Rows, in_batches, inverse_root, moments, shrink

FOLDS = 4
MIN_TARGET_SPEAKERS = 10  # with fewer, the standard error of a gain is itself too uncertain
MIN_STANDARD_ERRORS = 2.5  # more than the usual two, because several candidates each have a chance to be lucky
# A blend holds up better on audio unlike the training set, so a back end alone must clearly cut the error to this.
ERROR_SHARE_ALONE = 0.8
MAX_SPEAKERS, MAX_UTTERANCES_EACH = 600, 10  # in the cross-validation; the final back end is trained on everything
PLDA_ITERATIONS = 3
SPREAD_SPEAKERS = 500  # whose scores against each other put two back ends on one scale


class Candidate(NamedTuple):
    kind: Literal["whitened cosine", "PLDA"]
    shrinkage: float

    def __str__(self) -> str:
        return f"{self.kind} with shrinkage {self.shrinkage}"

    def train(self, embeddings: Rows, labels: Array, classes: Classes) -> Backend:
        mean = classes.means.mean(axis=0)
        cosine = Backend(mean, None, inverse_root(shrink(classes.within + classes.between, self.shrinkage)))
        if self.kind != "PLDA":
            return cosine
        return with_plda(cosine, classes_of(embeddings, labels, cosine.tests), self.shrinkage, PLDA_ITERATIONS)[0]


# In order of how much each trusts the training data.
CANDIDATES = (Candidate("whitened cosine", 0.8), Candidate("PLDA", 0.8), Candidate("PLDA", 0.2))
PLAIN = "the plain cosine"
BLENDS = {f"a blend of {PLAIN} and {candidate}": candidate for candidate in CANDIDATES}
ALONE = {str(candidate): candidate for candidate in CANDIDATES}


def choose_backend(embeddings: Rows, labels: Array, sessions: Array | None = None) -> Backend:
    """`labels` and `sessions` number each embedding's speaker and session. A target trial spans two sessions."""
    moments(embeddings)  # This refuses constant vectors.
    sessions = np.arange(len(labels)) if sessions is None else sessions
    folds, target_speakers = _folds(labels, sessions)
    if target_speakers < MIN_TARGET_SPEAKERS:
        log.notice(
            f"The back end is {PLAIN}: to test another it needs {MIN_TARGET_SPEAKERS} training speakers "
            f"with two sessions, and has {target_speakers}."
        )
        return train_choice(PLAIN, embeddings, labels)
    rows = folds >= 0
    sample = np.concatenate([batch[rows[part]] for part, batch in in_batches(embeddings)])
    require_variation_within_speakers(classes_of(sample, labels[rows]))
    errors = _cross_validate(sample, labels[rows], sessions[rows], folds[rows])
    for name, by_speaker in errors.items():
        log.info(f"held-out error {by_speaker.mean():.4f} with {name}")
    choice = PLAIN
    for name in [*BLENDS, *ALONE]:
        share = ERROR_SHARE_ALONE if name in ALONE and choice not in ALONE else 1
        gains = share * errors[choice] - errors[name]
        if gains.mean() > MIN_STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(target_speakers):
            choice = name
    log.notice(f"The back end is {choice}, chosen on held-out training speakers.")
    return train_choice(choice, embeddings, labels)


def train_choice(choice: str, embeddings: Rows, labels: Array) -> Backend:
    """Train the back end that a `Backend.choice` names. The folds of a calibration must all use the same one."""
    backend = _plain(embeddings[:1].shape[1])
    if choice != PLAIN:
        classes = _balanced_classes(embeddings, labels)
        require_variation_within_speakers(classes)
        backend = (BLENDS | ALONE)[choice].train(embeddings, labels, classes)
        if choice in BLENDS:
            backend = _blend(backend, classes)
    return replace(backend, choice=choice)


def _plain(dim: int) -> Backend:
    return Backend(np.zeros(dim), None, np.eye(dim))


def _blend(learnt: Backend, classes: Classes) -> Backend:
    """Add the plain cosine to a back end, weighted so that the two spread their impostor scores equally."""
    voices, plain = classes.means[:SPREAD_SPEAKERS], _plain(len(learnt.mean))
    spreads = [_all_scores(backend, voices)[np.triu_indices(len(voices), 1)].std() for backend in (learnt, plain)]
    return replace(learnt, cosine_weight=float(spreads[0] / max(spreads[1], 1e-6)))


def _all_scores(backend: Backend, vectors: Array) -> Array:
    return backend.models(list(vectors[:, None])) @ backend.tests(vectors).T


def _folds(labels: Array, sessions: Array) -> tuple[Array, int]:
    """The fold of each embedding, or -1 where it is left out, and the number of speakers with target trials."""
    by_speaker: dict[int, dict[int, list[int]]] = {}
    for row in np.random.default_rng(0).permutation(np.flatnonzero(labels != UNLABELLED)).tolist():
        by_speaker.setdefault(int(labels[row]), {}).setdefault(int(sessions[row]), []).append(row)
    # Speakers with several sessions come first, so that they are kept and the folds share them evenly.
    speakers = sorted(by_speaker.values(), key=lambda own: len(own) < 2)[:MAX_SPEAKERS]
    folds = np.full(len(labels), -1)
    for number, own in enumerate(speakers):
        sessions_in_turn = sorted((turn, row) for rows in own.values() for turn, row in enumerate(rows))
        folds[[row for _, row in sessions_in_turn[:MAX_UTTERANCES_EACH]]] = number % FOLDS
    return folds, sum(len(own) > 1 for own in speakers)


def _balanced_classes(embeddings: Rows, labels: Array) -> Classes:
    """Every speaker counts equally, so that a few with many utterances cannot pull the mean toward their voices."""
    return classes_of(embeddings, labels, weights=1 / np.maximum(np.bincount(labels[labels != UNLABELLED]), 1))


def _cross_validate(vectors: Array, labels: Array, sessions: Array, folds: Array) -> dict[str, Array]:
    """For each choice of back end, the error of each held-out speaker."""
    plain, errors = _plain(vectors.shape[1]), []
    for held_out in (folds == fold for fold in range(FOLDS)):
        training = vectors[~held_out], labels[~held_out]
        classes = _balanced_classes(*training)
        learnt = [candidate.train(*training, classes) if classes.varies else plain for candidate in CANDIDATES]
        backends = [plain, *(_blend(backend, classes) for backend in learnt), *learnt]
        errors.append([_errors(one, vectors[held_out], labels[held_out], sessions[held_out]) for one in backends])
    return dict(zip([PLAIN, *BLENDS, *ALONE], np.hstack(errors), strict=True))


def _errors(backend: Backend, vectors: Array, labels: Array, sessions: Array) -> Array:
    """For each speaker with target trials, the mean root of the false-accept rate at which each would be accepted.

    The root stresses the low false-accept rates at which systems are used. Unlike an EER, this error is a mean over
    speakers, so a gain in it has a standard error.
    """
    scores = _all_scores(backend, vectors)
    same_speaker = labels[:, None] == labels
    is_target = same_speaker & (sessions[:, None] != sessions)
    nontargets = np.sort(scores[~same_speaker])
    rates = 1 - np.searchsorted(nontargets, scores[is_target]) / len(nontargets)
    speakers = np.unique(labels[np.nonzero(is_target)[0]], return_inverse=True)[1]
    return np.bincount(speakers, np.sqrt(rates)) / np.bincount(speakers)
