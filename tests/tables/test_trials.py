from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.tables.columns import format_numbers
from eigenvox.tables.trials import line_numbers, read_scores, read_trials, rows_of, write_scores, write_trials
from support import SHARED, needs_shared

NAMES = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4).map("x{}".format)
CLEAN = [("7 s_A", True), ("7 t_B", False), ("8 s_A", False)]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")

    def save(text, name="trials"):
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return folder / name

    return save


def names(trials):
    return [trials.name(row) for row in range(len(trials))]


@pytest.mark.parametrize(
    "text",
    [
        "7 s_A target\n7 t_B nontarget\n8 s_A nontarget\n",
        "\ufeff\r\n7\ts_A  Target\r\n\r\n 7 t_B NONTARGET \r8 s_A nontarget",
        "7 s_A target Y N\n7 t_B nontarget\n8 s_A nontarget Y\n",
        "7 s_A 1\n7 t_B 0\n8 s_A 0\n",
        "1 7 s_A\n0 7 t_B\n0 8 s_A\n",
        "model_id,segment_id,side,key,C1\n7,s,a,target,Y\n7,t,b,nontarget,N\n8,s,A,nontarget,N\n",
        "7 s_A bonafide target\n7 t_B bonafide nontarget\n8 s_A bonafide nontarget\n",
        "label,enrollment_wav,test_wav\n1,7,s_A\n0,7,t_B\n0,8,s_A\n",
        "target,7,s_A\nnontarget,7,t_B\nnontarget,8,s_A\n",
        "label,path1,path2\n1,7,s_A\n0,7,t_B\n0,8,s_A\n",
        "target,test,model\ntarget,s_A,7\nnontarget,t_B,7\nnontarget,s_A,8\n",
        "sep=,\r\nmodel,test,label\r\n7,s_A,1\r\n7,t_B,0\r\n8,s_A,0\r\n",
        '"sep=;"\n1;7;s_A\n0;7;t_B\n0;8;s_A\n',
        "7,s,a,target\n7,t,b,nontarget\n8,s,a,nontarget\n",
        '"model";"test";"label"\n"7";"s_A";"target"\n;;\n7; t_B; nontarget\n8;s_A;nontarget\n',
    ],
)
def test_labelled_forms(saved, text):
    trials = read_trials(saved(text))
    assert list(zip(names(trials), trials.is_target, strict=True)) == CLEAN
    assert (trials.models, trials.tests) == (["7", "8"], ["s_A", "t_B"])
    assert (trials.model_index.dtype, trials.test_index.dtype, trials.is_target.dtype) == ("i4", "i4", bool)


HEADERS = ["", "model test\n", "modelid\tsegmentid\n", "model-id evaluation-file-id\n", "# enrol test\n"]


@pytest.mark.parametrize(
    "text",
    [
        *(header + "7 s_A\n7 t_B\n8 s_A\n" for header in HEADERS),
        "test,enroll\ns_A,7\nt_B,7\ns_A,8\n",
        "Enrollment,Test\n7,s_A\n7,t_B\n8,s_A\n",
        "modelid segmentid side\n7 s.sph a\n7 t.sph b\n8 s.sph a\n",
        "7 m s.sph:A\n7 m data/t.sph:b\n8 f s:a\n",
    ],
)
def test_unlabelled_forms(saved, text):
    trials = read_trials(saved(text))
    assert (names(trials), trials.is_target) == ([name for name, _ in CLEAN], None)
    write_trials(copy := saved("", "copy"), trials)
    assert copy.read_text() == "7 s_A\n7 t_B\n8 s_A\n"


def test_names_that_look_like_another_form(saved):
    assert names(read_trials(saved("1 id1/a/1.wav id2/b/2.wav\n"))) == ["id1/a/1.wav id2/b/2.wav"]
    assert names(read_trials(saved("1 m target\n0 f nontarget\n"))) == ["1 m", "0 f"]
    assert names(read_trials(saved("model a,b target\n"))) == ["model a,b"]
    assert names(read_trials(saved("x; y; nontarget\n"))) == ["x y"]
    assert names(read_trials(saved("x; y nontarget\n"))) == ["x; y"]
    assert names(read_trials(saved("model1 test1\nmodel2 test1\n"))) == ["model1 test1", "model2 test1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b target\n\na c targt\n", "trials:3: .*'a c targt'"),
        ("a b targt\na c target\n", "trials:1: "),
        ("a b target\na c\nd a c target\n", "trials:2: "),
        ("a b\na c target\n", "trials:2: "),
        ("1 a b\n2 a c\n", "trials:2: "),
        ("sep=,\ntarget,a,b\ntargt,a,c\n", "trials:3: "),
        ("7 m s.sph:A\n7 m s.sph\n", "trials:2: "),
        ("7,s,a,targt\n7,s,b,target\n", "trials:1: "),
        ("7,s,a,target\n7,,a,target\n", "trials:2: "),
        ("7,s,a,target\n7,s t,a,target\n", "trials:2: "),
        ("\n \n", "no trials"),
        ("a b target\n".encode("utf-16"), "UTF-8"),
        ("a b target\n".encode("utf-16-le"), "UTF-8"),
        pytest.param("a" * 10**6, "trials:1: the line is too long", id="long"),
    ],
)
def test_faults_give_the_line(saved, text, message):
    with pytest.raises(EigenvoxError, match=message):
        read_trials(saved(text))


@pytest.mark.parametrize(
    "line", ["{} {} {attack} {label}", "{} {} alaw ita_tx {attack} {label} notrim eval", "{} {} {label}"]
)
def test_spoofs_are_set_aside_and_counted(saved, line):
    rows = [("z", "f1", "spoof"), ("a", "x", "target"), ("a", "f2", "spoof"), ("b", "x", "nontarget")]
    lines = (line.format(m, t, attack="A07" if key == "spoof" else "bonafide", label=key) for m, t, key in rows)
    trials = read_trials(path := saved("\n".join(lines)))
    assert (names(trials), trials.is_target.tolist(), trials.spoofs) == (["a x", "b x"], [True, False], 2)
    assert (trials.models, trials.tests, line_numbers(path, [0, 1])) == (["a", "b"], ["x"], [2, 4])


def test_every_malformed_line_is_named_and_the_rest_is_read(saved):
    path, malformed = saved("a x\na y target\nb x targt\n\nb y nontarget\nb\nc x target\n"), {}
    assert names(read_trials(path, malformed)) == ["a y", "b y", "c x"]
    assert (list(malformed), line_numbers(path, [0, 1, 2])) == ([1, 3, 6], [2, 5, 7])
    with pytest.raises(EigenvoxError, match=r"(?s)trials:1: .*trials:3: .*trials:6: "):
        read_trials(path)
    with pytest.raises(EigenvoxError, match="and 980 more"):
        read_trials(saved("a x target\n" + "?\n" * 10**6), {})


def test_lines_are_counted_across_blocks(saved):
    text = "model test label\n" + "".join(f"m{n % 7} t{n} target\n" + "\n" * (n == 9) for n in range(20000))
    path = saved(text)
    assert names(read_trials(path)) == [f"m{n % 7} t{n}" for n in range(20000)]
    assert line_numbers(path, [19999, 0, 10, 9, 10]) == [20002, 2, 13, 11, 13]
    assert line_numbers(path, []) == []
    with pytest.raises(EigenvoxError, match="trials:20003: "):
        read_trials(saved(text + "m t\n"))


@given(st.lists(st.tuples(NAMES, NAMES, st.booleans(), st.floats(-1e4, 1e4)), min_size=1, max_size=9))
def test_round_trip(saved, rows):
    assume(not any(model[-1] == test[-1] in ",;" for model, test, *_ in rows))  # Such a line is CSV.
    text = "".join(f"{model} {test} {'non' * (not same)}target\n" for model, test, same, _ in rows)
    trials, copy, scores = read_trials(saved(text)), saved("", "copy"), np.array([row[3] for row in rows])
    write_trials(copy, trials)
    assert copy.read_bytes().decode() == text
    write_scores(copy, trials, scores)
    assert [line.rpartition(" ")[0] for line in copy.read_bytes().decode().splitlines()] == names(trials)
    assert_allclose(read_scores(copy, trials), scores, rtol=0, atol=5.1e-7)


@given(st.lists(st.integers(-(10**14), 10**14) | st.integers(-(10**7), 10**7), min_size=1))
def test_numbers_are_printed_as_python_does(millionths):
    values = np.array(millionths) / 1e6
    assert format_numbers(values, 6) == [b"%.6f\n" % value for value in values]


@pytest.mark.parametrize("scores", [[1.23456e-5, -7.65432e-6, REJECT_SCORE], [1e30, -2.5, 0]])
def test_small_and_large_scores_keep_their_digits(saved, scores):
    trials, path = read_trials(saved("a x\na y\nb x\n")), saved("", "scores")
    write_scores(path, trials, np.array(scores))
    assert_allclose(read_scores(path, trials), scores, rtol=1e-5)


def test_a_score_that_is_not_finite_is_not_written(saved, tmp_path):
    with pytest.raises(EigenvoxError, match=r"(?s)1 of 2.*a y"):
        write_scores(tmp_path / "scores", read_trials(saved("a x\na y\n")), np.array([1, np.nan]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "a x 1\nb y 2\na x 1\na y 3\n",
        "\ufeffmodel test score\r\na y 3e0 extra\r\n\r\nc z nan\r\nb x 9\r\nb\ty\t+2\r\na x 1.0",
        "b,y,2\na,y,3\na,x,1\na,x,1.000001\n",
    ],
)
def test_scores_are_matched_by_name(saved, text):
    assert read_scores(saved(text, "scores"), read_trials(saved("a x\nb y\na x\na y\n"))).tolist() == [1, 2, 1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a x 1\nb x 2\n", "has no .* 1 of 2.*b y"),
        ("", "has no .* 2 of 2"),
        ("a x 1\nb y inf\n", "not a finite.*b y"),
        ("b y 1,5\na x 1\n", "not a finite.*b y"),
        ("a x 1\nb y 2\na x 3\n", "two different.*a x"),
        ("a x 1\nb y\n", "scores:2: "),
    ],
)
def test_faulty_scores(saved, text, message):
    with pytest.raises(EigenvoxError, match=f"(?s){message}"):
        read_scores(saved(text, "scores"), read_trials(saved("a x\nb y\n")))


PAIRS = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")).map(" ".join), min_size=1)


@given(PAIRS, PAIRS)
def test_rows_of(saved, some, others):
    found = rows_of(read_trials(saved("\n".join(some))), read_trials(saved("\n".join(others))))
    assert found.tolist() == [others.index(pair) if pair in others else -1 for pair in some]


@pytest.mark.parametrize("line", ["a x target\n", "1 a x\n", "a m x.sph:A\n", "a,x,a,target\n", "a x 1.5\n"])
@given(st.integers(0, 99), st.sampled_from(b' \n\r\t,;":0a\0\xff'))
def test_damage_drops_no_line_in_silence(saved, line, place, byte):
    content = bytearray(line.encode() * 3)
    content[place % len(content)] = byte
    trials = read_trials(saved("a x\n"))
    with suppress(EigenvoxError):
        assert len(read_trials(saved(content))) >= sum(bool(row.strip(b" \t,;")) for row in content.splitlines())
    with suppress(EigenvoxError):
        assert np.isfinite(read_scores(saved(content), trials)).all()


@needs_shared
def test_librispeech_list():
    trials = read_trials(SHARED / "librispeech-9h/data/trials")
    assert (len(trials), trials.is_target.sum(), len(trials.models)) == (57143, 2119, 97)
