from hypothesis import given
from hypothesis import strategies as st

from eigenvox.checks.timeline import Timeline
from eigenvox.frontend.timing import Span


def test_marks_by_recording_follow_segment_and_channel(corpus):
    corpus.write("train/wav.scp", f"call {corpus.audio('call', seconds=4, channels=2)}")
    corpus.write("train/segments", "a1 call 0 1.5 A", "a2 call 1.5 3 A", "b1 call 1 2 B", "b2 call 3 4 B")
    corpus.write("train/phones.ctm", "call A 1.25 0.5 S", "call B 1.1 0.2 AA", "call A 0 1.25 SIL", "b2 1 0.1 0.2 M")
    corpus.write("speech.ctm", "call 2 0 4 talk", "t1 1 0.2 0.3 common", "t2 1 0.2 0.3 common")
    corpus.write("test/speech.ctm", "t2 1 0.5 0.6 own 0.9")
    corpus.check()
    assert corpus.read("train/phones.ctm") == [
        "a1 1 0.000 1.250 SIL",
        "a1 1 1.250 0.250 S",
        "a2 1 0.000 0.250 S",
        "b1 1 0.100 0.200 AA",
        "b2 1 0.100 0.200 M",
    ]
    assert corpus.read("train/speech.ctm") == ["b1 1 0.000 1.000 talk", "b2 1 0.000 1.000 talk"]
    assert corpus.read("test/speech.ctm") == ["t1 1 0.200 0.300 common", "t2 1 0.500 0.500 own"]


def test_reco2file_and_channel_names_the_sides(corpus):
    corpus.write("test/reco2file_and_channel", "t1 call A", "t2 call B")
    corpus.write("test/speech.ctm", "call B 0.5 0.25 yes")
    corpus.check()
    assert corpus.read("test/speech.ctm") == ["t2 1 0.500 0.250 yes"]


def test_phones_from_htk_files(corpus):
    corpus.write("train/phones/ann/a1.rec", "0 2500000 pau -1.5", "2500000 10000000 e: -7")
    summary = corpus.check("--phone-map=conf/phones/hungarian.map")
    assert corpus.read("train/phones.ctm") == ["a1 1 0.000 0.250 pau", "a1 1 0.250 0.750 e:"]
    assert summary["notices"] == ["Training utterances with no phones: 3 (a2, b1, b2)."]
    corpus.write("train/phones.mlf", "#!MLF!#", '"*/b1.rec"', "0 100000 s", ".")
    corpus.check()
    assert corpus.read("train/phones.ctm") == ["b1 1 0.000 0.010 s"]


def test_bad_marks(corpus):
    lines = ["a1 1 0 0.5 AA1_B", "a1 1 0.5 0.1 Qx", "a1 1 -1 1 S", "a2 1 0,5 1 S", "b1 1 0 30 S", "b2 A 0 1 S"]
    corpus.write("train/phones.ctm", *lines, "b2 B 0 1 Qx")
    corpus.write("test/speech.ctm", "stranger 1 0 1 hello")
    expected = {
        "train/phones.ctm:2": "label Qx is in no class",
        "train/phones.ctm:3": "expected 'id channel start duration label'",
        "train/phones.ctm:4": "0,5",
        "train/phones.ctm:5": "ends at 30 s, but b1 lasts 1 s",
        "train/phones.ctm:7": "b2 has marks on the channels A, B",
        "test/speech.ctm": "none of its names (stranger)",
    }
    corpus.assert_faults(expected, "--phone-map=conf/phones/arpabet.map")
    corpus.remove("test/speech.ctm")
    corpus.check("--phones=false")
    assert not (corpus.out / "train/phones.ctm").exists()


stretches = st.tuples(st.integers(0, 20), st.integers(1, 9))


@given(st.lists(stretches), stretches)
def test_a_cut_holds_the_same_moments_as_the_spans(marks, stretch):
    start, length = stretch
    spans = [Span(first, first + size, str(n)) for n, (first, size) in enumerate(marks)]
    expected = {(t - start, s.label) for s in spans for t in range(s.start, s.end) if 0 <= t - start < length}
    assert {(t, s.label) for s in Timeline(spans).cut(start, length) for t in range(s.start, s.end)} == expected
