import pytest

from eigenvox import DecisionSettings, Verdict
from eigenvox.service.diarisation import MeetingSettings, named
from eigenvox.tables.rttm import Stretch


def test_one_name_goes_to_the_likelier_speaker_and_no_stranger_keeps_an_enrolments_name():
    stretches = [Stretch(number, number + 1, label) for number, label in enumerate(["speaker1", "b", "c", "bob"])]
    scores = {"speaker1": ("ann", 5), "b": ("ann", 9), "c": ("bob", 1), "bob": ("bob", -4)}
    nearest = {label: (name, Verdict(score, 2, 10)) for label, (name, score) in scores.items()}
    turns = named(stretches, nearest, {"ann", "bob", "speaker2"}, 1).turns
    assert [(turn.name, turn.score) for turn in turns] == [
        ("speaker1", None),
        ("ann", 9),
        ("c", None),
        ("speaker3", None),
    ]


@pytest.mark.parametrize(("enrolments", "speakers", "prior"), [(1, 1, 0.5), (1, 4, 0.2), (12, 4, 0.75), (900, 4, 0.9)])
def test_the_prior_suits_the_meeting_unless_the_caller_decides(enrolments, speakers, prior):
    assert MeetingSettings().among(enrolments, speakers) == DecisionSettings(prior=prior)
    for given in ({"prior": 0.5}, {"threshold": 0}, {"false_accept_rate": 0.01}):
        assert MeetingSettings(**given).among(enrolments, speakers) == DecisionSettings(**given)
