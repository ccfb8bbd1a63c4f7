import json

import pytest

from support import refusal, run


def test_rows_run_at_a_small_scale_and_reuse_their_inputs(tmp_path):
    options = ["--scale", "small", "--work", tmp_path]
    table = run("tests/bench/run.sh", *options, "--ours-only", "--only", "ppca,stats,audio-fa").stdout
    record = json.loads((tmp_path / "results.json").read_text())
    ppca, against_fa, stats = record["results"]

    assert table == (tmp_path / "results.md").read_text()
    assert "| features to statistics | 40 utterances of 500 frames |" in table
    assert record["skipped"] == {"audio-fa": "needs --data"}
    assert ppca["peer"] is None
    assert ppca["checks"] == {"60 x": None, "under 2 GB": True}
    assert against_fa["ratio"] == pytest.approx(against_fa["peer"]["cpu"] / ppca["ours"]["cpu"])
    assert 6 <= float(stats["note"].split()[3]) < 7
    assert "generate.py" not in (tmp_path / "log/stats.log").read_text()


def test_an_unknown_row_is_refused(tmp_path):
    assert "there is no row 'mfc'" in refusal("tests/bench/run.sh", "--only", "mfc", "--work", tmp_path)
