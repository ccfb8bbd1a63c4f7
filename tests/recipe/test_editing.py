"""Researchers edit run.sh, run steps by hand and change outputs. Each change takes effect, and none is lost."""

import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from eigenvox import Verifier
from eigenvox.models.gmm import Gmm
from eigenvox.store.models import load_model
from eigenvox.tables.archives import read_arrays, write_arrays
from eigenvox.tables.text import read_table
from recipes import snapshot, verified_and_scored
from support import ROOT, refusal, run


def edited_recipe(directory, old, new):
    """A recipe whose run.sh has `new` in place of `old`."""
    directory.mkdir()
    for name in ("steps", "local", "conf", "locks", ".venv", "path.sh", "cmd.sh"):
        (directory / name).symlink_to(ROOT / name)
    script = shutil.copy(ROOT / "run.sh", directory / "run.sh")
    assert script.read_text().count(old) == 1
    script.write_text(script.read_text().replace(old, new))
    return script


def rewrite(directory, name, change):
    """Point a table to an archive of the user's own."""
    entries = list(read_arrays(f"scp:{directory / name}"))
    with write_arrays(f"ark,scp:{directory / 'mine.ark'},{directory / name}") as write:
        for key, array in entries:
            write(key, change(array))


def test_a_line_added_to_run_sh_transforms_the_features(reference, tiny, tmp_path):
    added = "@data @features-raw\n  each features local/drop_dimensions.py @features-raw @features\n"
    script = edited_recipe(tmp_path / "recipe", "@data @features\n", added)
    run(script, *tiny.words())
    assert load_model(tiny.exp / "ubm/pooled/final.npz", Gmm).model.means.shape[1] == 25
    assert tiny.text() != reference.text()
    assert tiny.results()["systems"]["final"]["eer"] != reference.results()["systems"]["final"]["eer"]
    assert "local/drop_dimensions.py" in tiny.notices() and "No model is published" in tiny.notices()
    assert not (tiny.exp / "model").exists() and len(tiny.names("earlier_models")) == 1

    assert run(script, *tiny.words()).stdout.count("up to date") == 8
    assert run(script, *tiny.words("--stage", 2, "--stop-stage", 6)).stdout.count("up to date") == 5
    assert "--num-ceps was 13 and is now 12" in refusal(script, *tiny.words("--stage", 2, "--num-ceps", 12))
    tiny.run()
    assert tiny.text() == reference.text() and (tiny.exp / "model").exists()


def test_a_line_added_to_run_sh_transforms_the_ivectors(reference, tiny, tmp_path):
    added = "@stats @ivectors-raw\n"
    added += "  each ivectors local/drop_dimensions.py --table=ivector --count=7 @ivectors-raw @ivectors\n"
    run(edited_recipe(tmp_path / "recipe", "@stats @ivectors\n", added), *tiny.words("--stage", 5))
    assert {len(vector) for _, vector in read_arrays(f"scp:{tiny.exp}/vectors/ivectors_test/ivector.scp")} == {3}
    assert tiny.results()["systems"]["final"]["eer"] > reference.results()["systems"]["final"]["eer"]
    assert "--count=7" in (tiny.exp / "RESULTS.md").read_text()


def test_an_option_added_in_run_sh_counts_and_no_model_claims_its_scores(reference, tiny, tmp_path):
    script = edited_recipe(
        tmp_path / "recipe", "make_stats.py @options", "make_stats.py @options --posterior-scale=0.2"
    )
    run(script, *tiny.words("--stage", 3))
    assert tiny.text() != reference.text()
    assert "it scores the trial" in tiny.notices() and not (tiny.exp / "model").exists()


@pytest.mark.parametrize(("uncut", "reason"), [(14, "it scores the trial"), (52, "was made with --max-seconds=")])
def test_no_model_claims_the_scores_of_features_of_which_a_few_are_cut(reference, tiny, tmp_path, uncut, reason):
    frames = sorted(map(int, read_table(reference.exp / "features/test/utt2num_frames").values()))
    cut = f"make_features.py @options --max-seconds={frames[uncut] / 100}"
    run(edited_recipe(tmp_path / "recipe", "make_features.py @options", cut), *tiny.words())
    assert reason in tiny.notices() and not (tiny.exp / "model").exists()


def test_an_edited_step_of_ones_own_runs_again(tiny, tmp_path):
    step = shutil.copy(ROOT / "steps/make_stats.py", tmp_path / "my_stats.py")
    script = edited_recipe(tmp_path / "recipe", "steps/make_stats.py", str(step))
    words = tiny.words("--stage", 3, "--stop-stage", 3)
    assert ["up to date" in run(script, *words).stdout for _ in range(2)] == [False, True]
    step.write_text(step.read_text().replace("only(frame_counts(scp), utterances)", "{min(frame_counts(scp)): 1}"))
    run(script, *words)
    assert len(read_table(tiny.exp / "stats/train/stats.scp")) == 1


def test_a_line_runs_again_when_a_directory_that_it_names_changes(tiny, tmp_path):
    (tmp_path / "lists/deep").mkdir(parents=True)
    added = f"each ubm cp -R {tmp_path}/lists/. @ubm-lists\n#"
    script, words = edited_recipe(tmp_path / "recipe", "# A diagonal UBM", added), tiny.words("--stage", 2)
    for text in ("first", "the second"):
        (tmp_path / "lists/deep/list").write_text(text)
        run(script, *words, "--stop-stage", 2)
        assert (tiny.exp / "ubm/pooled-lists/deep/list").read_text() == text
    assert "up to date" in run(script, *words, "--stop-stage", 2).stdout


def test_old_features_do_not_stand_in_for_a_mistyped_output(reference, tiny, tmp_path):
    script = edited_recipe(tmp_path / "recipe", "@data @features\n", "@data @features-raw\n")
    assert "no line has made @features" in refusal(script, *tiny.words("--num-ceps", 12))
    assert tiny.results() == reference.results()


def test_plain_lines_run_in_their_turn_and_a_mistyped_name_is_caught(tiny, tmp_path):
    added = 'export SIZE=11\n  each ubm sh -c \'echo "$SIZE $0" >"$1"\' @ubm @exp/seen\n'
    added += '  cp "$exp/seen" "$exp/copy"\n  each ubm true @feature\n  # A diagonal UBM'
    said = refusal(edited_recipe(tmp_path / "recipe", "# A diagonal UBM", added), *tiny.words())
    assert (tiny.exp / "copy").read_text() == f"11 {tiny.exp}/ubm/pooled\n"
    assert "has no @feature; did you mean features?" in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("if stage 5.5; then :; fi", "expected `stage N` with a whole number, found `stage 5.5`"),
        ("stage", "expected `stage N`"),
        ("each", "expected `each KIND COMMAND...`"),
        ("each ivectors @options", "`each ivectors` needs a program"),
        ("each ubm @list", "@list stands for nothing"),
    ],
)
def test_a_malformed_line_is_a_clear_error(tiny, tmp_path, line, message):
    assert message in refusal(edited_recipe(tmp_path / "recipe", "# A diagonal UBM", f"{line}\n#"), *tiny.words())


def test_every_command_in_the_run_log_runs_by_hand(reference, tmp_path):
    again = reference.at(tmp_path / "exp")
    again.run()
    commands = [
        line.split(maxsplit=2)[2] for line in (again.exp / "run.log").read_text().splitlines() if " steps/" in line
    ]
    assert len({command.split()[0] for command in commands}) == 13
    for name in (
        "checked",
        "features",
        "ubm",
        "stats",
        "subspaces",
        "vectors",
        "scoring",
        "scores",
        "analysis",
        "model",
    ):
        shutil.rmtree(again.exp / name)
    for command in commands:
        run(*shlex.split(command), "--cmd", "steps/jobs/run.py", "--nj", 1)
    assert again.text() == reference.text() and (again.exp / "model/model.json").exists()
    assert again.run("--stop-stage", 6).count("up to date") == 7


def test_what_a_step_makes_by_hand_is_used_until_the_conf_changes(reference, tiny):
    ubm = tiny.exp / "ubm/pooled"
    run("steps/train_ubm.py", "--num-gauss", 4, "--nj", 2, tiny.exp / "features/train", ubm)
    assert "stats/train is out of date" in tiny.refusal("--stage", 4)
    for options in (["--stage", 3], []):
        tiny.run(*options)
        assert next(read_arrays(f"scp:{tiny.exp}/stats/test/stats.scp"))[1].shape[0] == 4
        assert "made outside run.sh" in tiny.notices() and "--num-gauss 4" in tiny.notices()
    tiny.run("--num-gauss", 6)
    assert f"is now {ubm}.kept1" in tiny.notices()
    assert len(load_model(tiny.exp / "ubm/pooled.kept1/final.npz", Gmm).model.weights) == 4


def test_a_ubm_copied_over_remakes_the_later_stages(reference, tiny, tmp_path):
    run("steps/train_ubm.py", "--num-gauss", 8, "--seed", 1, tiny.exp / "features/train", tmp_path / "other")
    shutil.copy(tmp_path / "other/final.npz", tiny.exp / "ubm/pooled/final.npz")
    assert "up to date" not in tiny.run("--stage", 3)
    assert tiny.text() != reference.text()
    assert "ubm/pooled: final.npz was edited by hand" in tiny.notices()
    verified, scored = verified_and_scored(tiny, Verifier(tiny.exp / "model"), 0)
    assert verified == pytest.approx(scored, abs=2e-3)


def test_the_report_describes_the_scores_of_rewritten_ivectors(tiny, tmp_path):
    random = np.random.default_rng(0)
    rewrite(tiny.exp / "vectors/ivectors_test", "ivector.scp", lambda vector: random.permutation(vector))
    shutil.rmtree(tiny.exp / "vectors/tests")
    shutil.rmtree(tiny.exp / "scores")
    tiny.run("--stop-stage", 6)
    assert not (tiny.exp / "RESULTS.md").exists()
    tiny.run()
    run("steps/evaluate_scores.py", tiny.exp / "trials", tiny.exp / "scores/final", tmp_path / "alone")
    alone = json.loads((tmp_path / "alone/results.json").read_text())
    assert tiny.results()["systems"]["final"]["eer"] == alone["systems"]["final"]["eer"] > 35
    assert "ivector.scp was edited by hand" in tiny.notices() and not (tiny.exp / "model").exists()

    mine = dict(read_arrays(f"scp:{tiny.exp}/vectors/ivectors_test/ivector.scp"))
    tiny.run("--ivector-dim", 9)
    (kept,) = tiny.exp.glob("vectors/*.kept1/ivector.scp")
    np.testing.assert_equal(dict(read_arrays(f"scp:{kept}")), mine)


def test_edited_scores_are_reported_and_then_kept(reference, tiny):
    negated = "".join(
        f"{model} {test} {-float(score)}\n" for model, test, score in map(str.split, tiny.text().splitlines())
    )
    (tiny.exp / "scores/final").write_text(negated)
    tiny.run()
    assert tiny.text() == negated and tiny.results()["systems"]["final"]["eer"] > 45
    assert "final was edited by hand" in tiny.notices()
    assert "final.kept1" in tiny.run("--scorer", "cosine")
    assert tiny.text("final.kept1") == negated != tiny.text()


def test_scores_from_elsewhere_join_the_report(reference, tiny, tmp_path):
    (tmp_path / "kaldi").write_text("".join(reversed(reference.text().splitlines(keepends=True))))
    tiny.run("--stage", 7, "--other-scores", tmp_path / "kaldi")
    assert tiny.results()["systems"]["kaldi"]["eer"] == reference.results()["systems"]["final"]["eer"]


def test_a_copy_goes_on_without_touching_the_original(reference, tmp_path):
    copy, before = reference.at(tmp_path / "copy"), snapshot(reference.exp)
    run("cp", "-R", reference.exp, copy.exp)
    for log in copy.exp.glob("*/*/log/*.log"):
        pasted = subprocess.run(["bash", "-c", log.read_text().splitlines()[0][2:]], capture_output=True, text=True)
        assert pasted.returncode == 0 and "first delete" in pasted.stderr
    assert "To train again" in (copy.exp / "ubm/pooled/log/acc1.1.log").read_text()
    assert copy.run("--stop-stage", 6).count("up to date") == 7
    run(
        "steps/make_stats.py",
        "--posterior-floor=0.001",
        *(copy.exp / name for name in ("ubm/pooled", "features/test", "stats/test")),
    )
    copy.run("--stage", 4)
    assert "edited" not in copy.notices()
    assert copy.text() != reference.text() and snapshot(reference.exp) == before


def test_an_output_of_the_users_own_is_adopted_and_a_link_to_another_disk_is_kept(reference, tiny, tmp_path):
    (tiny.exp / "ubm/pooled/stamp.json").unlink()
    shutil.rmtree(tiny.exp / "stats/train")
    (tmp_path / "disk").mkdir()
    (tiny.exp / "stats/train").symlink_to(tmp_path / "disk")
    tiny.run()
    assert "ubm/pooled: It was made outside run.sh" in tiny.notices()
    assert (tmp_path / "disk/stats.scp").exists() and tiny.text() == reference.text()
    assert tiny.run("--stop-stage", 6).count("up to date") == 7
