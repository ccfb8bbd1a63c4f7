import numpy as np
import pytest

from eigenvox.backend.embedding import UNLABELLED
from eigenvox.backend.selection import choose_backend
from eigenvox.backend.transforms import length_normalise
from eigenvox.evaluation.metrics import Roc
from eigenvox.tables.embeddings import read_embeddings
from eigenvox.tables.text import invert, read_table
from eigenvox.tables.trials import read_trials
from support import SHARED, needs_shared

DIM, EACH = 64, 4


def eers(speakers, noise, offset=0, seed=0):
    """Of the chosen back end and of the plain cosine, on 200 new speakers."""
    random = np.random.default_rng(seed)
    voices = offset + random.standard_normal((speakers + 200, 1, DIM))
    vectors = voices + noise * random.standard_normal((speakers + 200, EACH, DIM))
    backend = choose_backend(np.vstack(vectors[:speakers]), np.arange(speakers).repeat(EACH))
    enrolled, tests = vectors[speakers:, 0], vectors[speakers:, 1]
    chosen = backend.models(list(enrolled[:, None])) @ backend.tests(tests).T
    cosines = length_normalise(enrolled) @ length_normalise(tests).T
    return [Roc(scores.diagonal(), scores[~np.eye(200, dtype=bool)]).eer() for scores in (chosen, cosines)]


@pytest.mark.parametrize("speakers", [2, 5, 10, 20, 50, 100])
def test_where_the_cosine_is_the_best_there_is_nothing_is_lost(speakers):
    for seed in range(3):
        chosen, cosine = eers(speakers, 1.3, seed=seed)
        assert chosen <= cosine + 0.005


@pytest.mark.parametrize("speakers", [20, 100])
@pytest.mark.parametrize(("noise", "offset"), [(np.r_[[6] * 4, [0.8] * (DIM - 4)], 0), (np.linspace(0.2, 3, DIM), 5)])
def test_where_the_cosine_is_poor_its_errors_fall(speakers, noise, offset):
    chosen, cosine = eers(speakers, noise, offset)
    assert chosen < cosine * (0.5 if speakers == 100 else 0.85)


def test_targets_must_span_sessions_and_unlabelled_vectors_are_not_a_speaker(capsys):
    vectors, labels = np.random.default_rng(0).standard_normal((120, 8)), np.arange(30).repeat(EACH)
    sessions = np.where(labels < 4, np.arange(120), 1000 + labels)
    backend = choose_backend(vectors, np.where(labels == 0, UNLABELLED, labels), sessions)
    assert "with two sessions, and has 3." in capsys.readouterr().err
    np.testing.assert_allclose(backend.tests(vectors), length_normalise(vectors))


@needs_shared
def test_resemblyzer_through_the_chosen_back_end_beats_its_own_cosine():
    data = SHARED / "librispeech-9h/data"
    train, enroll, test = (
        dict(read_embeddings(data.parent / f"resemblyzer/{part}.npz")) for part in ("train", "enroll", "test")
    )
    tables = (read_table(data / "train" / name) for name in ("utt2spk", "utt2session"))
    labels, sessions = (np.unique([table[key] for key in train], return_inverse=True)[1] for table in tables)
    backend = choose_backend(np.stack(list(train.values())), labels, sessions)
    trials, utterances = read_trials(data / "trials"), invert(read_table(data / "enroll/utt2spk"))
    models = backend.models([np.stack([enroll[key] for key in utterances[model]]) for model in trials.models])
    tests = backend.tests(np.stack([test[key] for key in trials.tests]))
    scores = (models @ tests.T)[trials.model_index, trials.test_index]
    assert Roc(scores[trials.is_target], scores[~trials.is_target]).eer() < 0.066  # The cosine has 0.0685.
