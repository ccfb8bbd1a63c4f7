import pytest

from eigenvox.errors import EigenvoxError
from eigenvox.tables.rttm import Stretch, read_rttm, read_uem, rttm_lines, write_rttm


def test_names_are_escaped_once_and_come_back(tmp_path):
    recordings = {"my call": [Stretch(0.1, 0.3, "Ann Lee"), Stretch(0.3, 2, "Zoë%20\n\udcff", 2)]}
    write_rttm(path := tmp_path / "a.rttm", recordings)
    assert path.read_text().splitlines() == [
        "SPEAKER my%20call 1 0.100 0.200 <NA> <NA> Ann%20Lee <NA> <NA>",
        "SPEAKER my%20call 2 0.300 1.700 <NA> <NA> Zoë%2520%0A%FF <NA> <NA>",
    ]
    assert read_rttm(path) == recordings
    path.write_text("my%20call 1 0.000 1.500\nmy%20call 1 3.000 4.000\n")
    assert read_uem(path) == {"my call": [(0, 1.5), (3, 4)]}


def test_rounding_leaves_no_overlap():
    lines = rttm_lines("r", [Stretch(0.0006, 1.0002, "a"), Stretch(1.0002, 2, "b")])
    assert [line.split()[3:5] for line in lines] == [["0.001", "0.999"], ["1.000", "1.000"]]


def test_what_other_tools_write(tmp_path):
    (path := tmp_path / "a.rttm").write_text(
        ";; a comment\nSPKR-INFO r 1 <NA> <NA> <NA> unknown 50% <NA>\n"
        "SPEAKER\tr  B 1 2.5 <NA> <NA> 50% 0.9\r\n\nSPEAKER s <NA> 0 1e1 <NA> <NA> b <NA> <NA>"
    )
    assert read_rttm(path) == {"r": [Stretch(1, 3.5, "50%", 2)], "s": [Stretch(0, 10, "b", 1)]}


@pytest.mark.parametrize(
    ("read", "line", "message"),
    [
        (read_rttm, "SPEAKER r 1 0 1 <NA> <NA> Ann Lee <NA> <NA>", "expected `SPEAKER"),
        (read_rttm, "SPEAKER r 1 0 1 <NA> <NA> An", "expected `SPEAKER"),
        (read_rttm, "SPEAKR r 1 0 1 <NA> <NA> a <NA> <NA>", "expected `SPEAKER"),
        (read_rttm, "SPEAKER r 1 0,5 1 <NA> <NA> a <NA> <NA>", "not 0,5"),
        (read_rttm, "SPEAKER r 1 2 -1 <NA> <NA> a <NA> <NA>", "not -1"),
        (read_uem, "r 0 1", "expected `recording"),
        (read_uem, "r 1 0 nan", "not nan"),
        (read_uem, "r 1 5 4", "before its start"),
    ],
)
def test_a_bad_line_is_named(tmp_path, read, line, message):
    (path := tmp_path / "bad").write_text(f"\n{line}\n")
    with pytest.raises(EigenvoxError, match=f"bad:2: .*{message}"):
        read(path)
