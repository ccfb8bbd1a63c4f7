import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from eigenvox.evaluation import speakers
from eigenvox.evaluation.speakers import components, find_speakers
from eigenvox.tables.trials import read_trials
from evaluation.made_up import as_trials
from support import SHARED, needs_shared


def same(labels):
    return np.equal.outer(labels, labels)


def across_sessions(sessions_each):
    """Each session is a model and a test, tried against every other session of its gender."""
    person = np.repeat(np.arange(len(sessions_each)), sessions_each)
    model, test = np.nonzero(same(person % 2) & ~np.eye(len(person), dtype=bool))
    return as_trials(model, test, person[model] == person[test]), person


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_components_match_scipy(edges):
    first, second = np.array(edges, np.int32).reshape(-1, 2).T
    _, expected = connected_components(coo_array((np.ones(len(first)), (first, second)), (30, 30)))
    assert np.array_equal(same(components(first, second, 30)), same(expected))


@pytest.mark.parametrize("sessions_each", [[2] * 8, [2, 3, 2, 2, 4, 3, 3, 2], [3] * 6])
def test_a_person_with_two_sessions_is_one_speaker(sessions_each, monkeypatch):
    monkeypatch.setattr(speakers, "CHUNK", 50)
    trials, person = across_sessions(sessions_each)
    found = find_speakers(trials)
    assert found.with_targets == len(found.names) == len(sessions_each)
    assert np.array_equal(same(np.r_[found.of_model, found.of_test]), same(np.r_[person, person]))


def test_speakers_who_meet_only_outside_impostors_stay_apart():
    model, test = np.array([(model, test) for model in range(2) for test in (model, 2, 3, 4)]).T
    assert find_speakers(as_trials(model, test, model == test)).with_targets == 2


def test_a_table_joins_what_the_trials_cannot_and_a_placeholder_is_set_aside():
    trials, person = across_sessions([2, 2, 2])
    table = {test: f"p{own}" for test, own in zip(trials.tests, person, strict=True)}
    assert find_speakers(trials, table).names == ["p0", "p1", "p2"]
    placeholder = find_speakers(trials, dict.fromkeys(table, "unknown"))
    assert placeholder.table_contradicts_trials and placeholder.names == find_speakers(trials).names


@needs_shared
def test_librispeechs_readers_are_counted_once():
    trials = read_trials(SHARED / "librispeech-9h/data/trials")
    readers = {trials.models[model].split("-")[0] for model in trials.model_index[trials.is_target]}
    assert find_speakers(trials).with_targets == len(readers) == 31
