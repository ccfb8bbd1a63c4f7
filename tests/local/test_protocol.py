from itertools import product

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from corpus import Utterance, key_of
from eigenvox.errors import EigenvoxError
from eigenvox.store.directories import new_directory
from protocol import TrialOptions, hold_out, make_protocol


def corpus(shape, genders="fm"):
    """`shape` holds, for each speaker, the size of each session."""
    return [
        Utterance(f"{s}-{v}-{u}", str(s), "", f"{s}-{v}", genders[s % len(genders)])
        for s, sessions in enumerate(shape)
        for v, size in enumerate(sessions)
        for u in range(size)
    ]


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=3), min_size=3, max_size=6))
def test_unbounded_trials_are_all_pairs_of_one_gender_across_sessions(shape):
    assume(max(map(len, shape)) > 1)
    utterances = corpus(shape)
    expected = {
        (a.session, b.key, a.speaker == b.speaker)
        for a, b in product(utterances, repeat=2)
        if a.gender == b.gender and a.session != b.session
    }
    protocol = make_protocol(utterances, TrialOptions(enroll_utterances=2))
    assert protocol.trials == sorted(expected)
    models = {model for model, _, _ in expected}
    assert {(u.key, u.speaker) for u in protocol.enroll} == {
        (u.key, u.session) for u in utterances if u.session in models and u.key[-1] in "01"
    }


def test_bounded_trials_are_a_seeded_sample_of_billions():
    utterances = corpus([[1, 1]] * 25_000)
    first, again, other = (
        make_protocol(utterances, TrialOptions(max_targets=50, max_nontargets=300, seed=seed)).trials
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert (len(set(first)), sum(t.target for t in first)) == (350, 50)


def test_one_woman_and_one_man_are_tried_on_each_other():
    trials = make_protocol(corpus([[1, 1], [1]]), TrialOptions()).trials
    assert ("1-0", "0-1-0", False) in trials


@pytest.mark.parametrize(("shape", "message"), [([[3], [3]], "no target trial"), ([[2, 2]], "one evaluation speaker")])
def test_a_list_needs_both_kinds_of_trial(shape, message):
    with pytest.raises(EigenvoxError, match=message):
        make_protocol(corpus(shape), TrialOptions())


@pytest.mark.parametrize(
    ("several", "single", "held_several", "held_single"),
    [(20, 0, 5, 0), (12, 8, 5, 0), (6, 34, 3, 7), (2, 18, 2, 3), (0, 4, 0, 2)],
)
def test_speakers_with_several_sessions_are_held_out_first(several, single, held_several, held_single):
    utterances = corpus([[1, 1]] * several + [[2]] * single)
    train, held = hold_out(utterances, 0.25, 0)
    speakers = {int(u.speaker) for u in held}
    assert sorted(train + held) == sorted(utterances)
    assert not speakers & {int(u.speaker) for u in train}
    assert sorted(s < several for s in speakers) == [False] * held_single + [True] * held_several


@given(st.sets(st.lists(st.text(" \t/%20Fa\xa0", min_size=1), min_size=1, max_size=3).map(tuple)))
def test_keys_hold_no_space_and_never_collide(paths):
    keys = " ".join(key_of(*names) for names in paths).split()
    assert len(set(keys)) == len(keys) == len(paths)


def fill(out, name):
    with new_directory(out) as folder:
        (folder / name).write_text(name)


def test_a_directory_is_replaced_whole_or_not_at_all(tmp_path):
    out = tmp_path / "out"
    fill(out, "first")
    fill(out, "second")
    with pytest.raises(FileNotFoundError):
        fill(out, "no/such/folder")
    assert sorted(p.name for p in tmp_path.rglob("*")) == [".prepared", "out", "second"]


def test_an_edited_output_is_kept(tmp_path):
    fill(tmp_path, "trials")
    (tmp_path / "trials").write_text("TRIALS")
    with pytest.raises(EigenvoxError, match=r"(?s)added or edited.*trials"):
        fill(tmp_path, "trials")
    assert (tmp_path / "trials").read_text() == "TRIALS"


@pytest.mark.parametrize("ours", [False, True])
def test_files_of_others_are_never_destroyed(tmp_path, ours):
    if ours:
        fill(tmp_path, "first")
    (tmp_path / "thesis").write_text("years of work")
    with pytest.raises(EigenvoxError, match="name a new directory"):
        fill(tmp_path, "second")
    assert (tmp_path / "thesis").read_text() == "years of work"
