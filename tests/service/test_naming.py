from eigenvox import Verdict
from eigenvox.service.diarisation import named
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
