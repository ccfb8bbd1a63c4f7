import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenvox.errors import EigenvoxError
from eigenvox.frontend.timing import Span
from eigenvox.tables.alignments import class_of, read_alignments, read_class_map, write_ctm
from support import ROOT

MAPS = ROOT / "conf/phones"
ARPABET = "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH"
HUNGARIAN = (
    "A: b b: d d_ d_: dz E e: F f g h h1 i i: int J J: j j: k k: l l: m m: N n n: O o o: p pau r r: S S: s "
    "s: spk t t: tS tS_ ts ts_ t1 t1: u u: v x y y: Z z z: :2 _2"
)

words = st.text("abXé中:_+-1", min_size=1, max_size=5)
spans = st.builds(
    lambda start, size, label: Span(start / 1000, (start + size) / 1000, label),
    *(st.integers(0, 10**7), st.integers(0, 5000), words),
)
alignments = st.dictionaries(words, st.lists(spans, min_size=1, max_size=5), min_size=1, max_size=4)


def htk_lines(spans):
    return "".join(f"{round(s.start * 1e7)} {round(s.end * 1e7)} {s.label} -1.5\n" for s in spans)


def write_any(path, marks):
    if path.suffix == ".ctm":
        write_ctm(path, marks)
    else:
        entries = (f'"*/{key}.rec"\n{htk_lines(spans)}.\n' for key, spans in marks.items())
        path.write_text("#!MLF!#\n" + "".join(entries), "utf-8")


@given(marks=alignments, name=st.sampled_from(["a.ctm", "a.mlf", "folder"]))
def test_round_trip(tmp_path_factory, marks, name):
    path = tmp_path_factory.mktemp("marks") / name
    if name == "folder":
        path.mkdir()
        for key, spans in marks.items():
            (path / f"{key}.rec").write_text(htk_lines(spans), "utf-8")
    else:
        write_any(path, marks)
    found = read_alignments(path)
    assert {key: [Span(s.start, round(s.end, 3), s.label) for s in found[key]] for key in found} == {
        key: sorted(spans) for key, spans in marks.items()
    }


@given(marks=alignments, name=st.sampled_from(["a.ctm", "a.mlf"]), data=st.data())
def test_damage_gives_an_error_or_sound_spans(tmp_path_factory, marks, name, data):
    path = tmp_path_factory.mktemp("marks") / name
    write_any(path, marks)
    content = path.read_bytes()
    place = data.draw(st.integers(0, len(content)))
    junk = data.draw(st.binary(max_size=4) | st.sampled_from([b" nan ", b"-", b"e999 ", b"9" * 400, b"\n"]))
    path.write_bytes(content[:place] + junk + content[place + data.draw(st.integers(0, 30)) :])
    try:
        found = read_alignments(path)
    except EigenvoxError as error:
        assert str(path) in str(error)
    else:
        assert all(0 <= s.start <= s.end < np.inf for spans in found.values() for s in spans)


def test_ctm_as_people_save_it(tmp_path):
    text = ";; made by an aligner\r\nu\tA\t.5 0.25\tb 0.98\r\n\r\nv 1 0 1 c\r\n u A 0 5e-1 a"
    (tmp_path / "a.ctm").write_bytes(text.encode("utf-8-sig"))
    assert read_alignments(tmp_path / "a.ctm") == {"u": [(0, 0.5, "a"), (0.5, 0.75, "b")], "v": [(0, 1, "c")]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ctm", "u 1 0 1 a\nu 1 1 -1 b\n", "a.ctm:2: expected 'id channel"),
        ("a.ctm", "u A 0 1 a\nu B 0 1 b\n", "a.ctm:2: u has marks on a second channel"),
        ("a.rec", "0.00 0.25 a\n", "a.rec:1: expected 'start end label' in units of 100 ns"),
        ("a.mlf", "#!MLF!#\n0 1 a\n", "a.mlf:2: expected a name"),
        ("a.mlf", '#!MLF!#\n"u.rec"\n0 1 a\n', "a.mlf:3: the file is cut short"),
        ("a.mlf", '"x/u.rec"\n.\n"y/u.rec"\n.\n', "a.mlf:3: u is listed twice"),
    ],
)
def test_errors_name_the_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(EigenvoxError, match=message):
        read_alignments(tmp_path / name)


def test_labels_lose_position_and_stress_only_when_they_must(tmp_path):
    (tmp_path / "map").write_text("# classes\none h h# AA  # two\ntwo h1 H\n")
    classes = read_class_map(tmp_path / "map")
    labels = ["h#", "AA2_E", "h1", "h1_B", "h2", "H"]
    assert [class_of(label, classes) for label in labels] == ["one", "one", "two", "two", "one", "two"]
    with pytest.raises(EigenvoxError, match="label aa_B is in no class"):
        class_of("aa_B", classes)
    (tmp_path / "map").write_text("one a\ntwo a\n")
    with pytest.raises(EigenvoxError, match="map:2: a is in both one and two"):
        read_class_map(tmp_path / "map")


@pytest.mark.parametrize(
    ("name", "labels", "count", "examples"),
    [
        ("arpabet", ARPABET + " SIL +NSN+ +SPN+ sil spn_S nsn", 4, {"ER0_I": "vowel", "NG": "glide_nasal"}),
        ("arpabet_fine", ARPABET + " SIL +NSN+ +SPN+ sil spn_S nsn", 8, {"IY": "front_vowel", "K": "stop"}),
        ("hungarian", HUNGARIAN, 4, {"F": "glide_nasal", "f": "obstruent", "y": "vowel", "spk": "pause"}),
    ],
)
def test_the_maps_cover_their_phone_sets(name, labels, count, examples):
    classes = read_class_map(MAPS / f"{name}.map")
    assert len({class_of(label, classes) for label in labels.split()}) == count
    assert {label: class_of(label, classes) for label in examples} == examples
