import json

import pytest

from eigenvox.evaluation.metrics import Roc
from evaluation.made_up import write_experiment
from support import refusal, run

STEP = "steps/compare_experiments.py"


def test_differences_are_paired_and_trials_match_by_name(tmp_path):
    is_target, base = write_experiment(tmp_path / "a", {"final": 2})
    _, other = write_experiment(tmp_path / "b:1", {"final": 2, "strong": 5, "weak": 0.5})
    trials = tmp_path / "b:1/trials"
    trials.write_text("\n".join(trials.read_text().splitlines()[::-1]))
    printed = run(STEP, "a", "b:1", "b:1:strong", "b:1:weak", "out", cwd=tmp_path).stdout
    systems = json.loads((tmp_path / "out/results.json").read_text())["systems"]
    strong, first = (100 * Roc(s[is_target], s[~is_target]).eer() for s in (other["strong"], base["final"]))
    assert systems["b:1:strong"]["difference"] == pytest.approx(strong - first)
    assert systems["b:1"]["difference_interval"] == [0, 0]  # the same scores, so every draw agrees
    verdicts = ["baseline", "within noise", "better", "worse"]
    assert all(verdict in line for verdict, line in zip(verdicts, printed.splitlines()[2:], strict=True))
    assert "<svg" in (tmp_path / "out/report.html").read_text("utf-8")


def test_score_files_from_elsewhere_join_in(tmp_path):
    is_target, scores = write_experiment(tmp_path / "a", {"final": 2, "other": 4})
    lines = (tmp_path / "a/scores/other").read_text().splitlines()
    (tmp_path / "kaldi.txt").write_text("\n".join(lines[::-1]))
    expected = 100 * Roc(scores["other"][is_target], scores["other"][~is_target]).eer()
    for words in ("kaldi.txt a out", "--trials=a/trials a/scores/final kaldi.txt out"):
        run(STEP, *words.split(), cwd=tmp_path)
        assert json.loads((tmp_path / "out/results.json").read_text())["systems"]["kaldi.txt"]["eer"] == expected


def test_what_cannot_be_compared_is_refused(tmp_path):
    for name, speakers in {"a": 6, "relabelled": 6, "larger": 8}.items():
        write_experiment(tmp_path / name, {"final": 2}, speakers=speakers)
    trials = tmp_path / "relabelled/trials"
    trials.write_text(trials.read_text().replace("nontarget", "target", 1))
    (tmp_path / "RESULTS.md").write_text("my notes")
    for words, message in {
        "a/scores/final larger/scores/final out": "give --trials FILE",
        "a missing.txt out": "missing.txt is neither an experiment nor a score file",
        "a a/scores/final larger/scores/final": "an output directory that is not one",
        "a a/scores/final .": "RESULTS.md is not as eigenvox wrote it",
        "a larger out": "a/trials and larger/trials are different trial lists",
        "a relabelled out": "are different trial lists",
        "a a:fnal out": "did you mean final?",
        "a relabelled larger": "an output directory that is not one",
    }.items():
        assert message in refusal(STEP, *words.split(), cwd=tmp_path)
