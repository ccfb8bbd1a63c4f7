import json
from itertools import pairwise, permutations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenvox.evaluation.diarisation import WIDTH, compare
from eigenvox.tables.rttm import Stretch, write_rttm
from support import refusal, run

REFERENCE = [Stretch(0, 10, "Ann & Co"), Stretch(8, 15, "bob"), Stretch(18, 20, "Ann & Co")]
RESULT = [Stretch(1, 9, "1"), Stretch(9, 16, "2"), Stretch(18, 20, "3")]
SPANS = st.tuples(st.integers(0, 30), st.integers(1, 10)).map(lambda pair: (pair[0], sum(pair)))
STRETCHES = st.lists(st.builds(lambda span, name: Stretch(*span, name), SPANS, st.sampled_from("abc")), max_size=6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (19, 3, 1, 2)),
        ({"collar": 0.25}, (16.5, 2.25, 0.75, 1.5)),
        ({"skip_overlap": True}, (15, 1, 1, 2)),
        ({"scored": [(5, 12), (15.5, 19)]}, (10, 2, 0.5, 1)),
    ],
)
def test_the_figures_of_pyannote_metrics(options, expected):
    assert compare(REFERENCE, RESULT, **options).errors == pytest.approx(expected)


@given(STRETCHES, STRETCHES, st.none() | st.lists(SPANS, max_size=3), st.integers(0, 2), st.booleans())
def test_against_a_count_of_seconds(reference, result, scored, collar, skip_overlap):
    frames = []
    for time in np.arange(40) + 0.5:
        truth, found = ({s.speaker for s in side if s.start < time < s.end} for side in (reference, result))
        is_near = any(abs(time - edge) < collar for stretch in reference for edge in stretch[:2])
        is_listed = scored is None or any(start < time < end for start, end in scored)
        if is_listed and not is_near and not (skip_overlap and len(truth) > 1):
            frames.append((truth, found))
    renamings = [dict(zip("abc", order, strict=True)) for order in permutations("abc")]
    right = max(sum(names[name] in found for truth, found in frames for name in truth) for names in renamings)
    assert compare(reference, result, scored, collar, skip_overlap).errors == (
        sum(len(truth) for truth, _ in frames),
        sum(max(len(truth) - len(found), 0) for truth, found in frames),
        sum(max(len(found) - len(truth), 0) for truth, found in frames),
        sum(min(len(truth), len(found)) for truth, found in frames) - right,
    )


@pytest.fixture
def files(tmp_path):
    write_rttm(tmp_path / "reference", {"my call": REFERENCE, "lost": [Stretch(0, 1, "cy")]})
    write_rttm(tmp_path / "result", {"my call": RESULT})
    return tmp_path / "reference", tmp_path / "result", tmp_path / "out"


def test_the_table_the_json_and_the_picture(files):
    done = run("steps/score_rttm.py", *files)
    assert done.stdout.splitlines()[-1].split() == ["total", "20.00", "20.00", "5.00", "10.00", "35.00"]
    assert "all missed" in done.stderr and "lost" in done.stderr
    figures = json.loads((files[2] / "der.json").read_text())
    assert figures["total"] == {"der": 0.35, "speech": 20, "missed": 4, "false_alarm": 1, "confusion": 2}
    assert figures["recordings"]["my%20call"]["matches"] == {"Ann%20&%20Co": "1", "bob": "2"}
    marks = list(ElementTree.parse(files[2] / "timeline.svg").getroot()[1])
    bars = {mark.text: after.get("d") for mark, after in pairwise(marks) if mark.text}
    assert bars["unmatched: 3"].startswith(f"M{WIDTH * 18 / 20:.2f} ")
    assert marks[0].text == "lost, DER 100.00%"


def test_a_uem_chooses_recordings_and_admits_silent_ones(files, tmp_path):
    write_rttm(files[1], {"my call": RESULT, "music": [Stretch(0, 9, "1")]})
    assert "music" in refusal("steps/score_rttm.py", *files)
    (uem := tmp_path / "uem").write_text("my%20call 1 0 8\nmusic 1 0 3\n")
    done = run("steps/score_rttm.py", "--uem", uem, *files)
    assert done.stdout.splitlines()[-1].split() == ["total", "8.00", "12.50", "37.50", "0.00", "50.00"]
    uem.write_text("music 1 0 3\n")
    assert "no speech" in refusal("steps/score_rttm.py", "--uem", uem, *files)
