"""Intermediate archives can go, and come back unasked."""

import shutil

import grid
from recipes import assert_close, snapshot
from support import refusal, run

CALIBRATED = ["--calibrate", "true", "--calibration-folds", 2, "--channel-draws", 24]


def clean(tiny):
    return run("steps/clean_experiment.py", tiny.exp).stdout


def with_archives(tiny):
    files = (path for pattern in ("*.ark", "*.wav") for path in tiny.exp.rglob(pattern))
    return {"/".join(path.relative_to(tiny.exp).parts[:2]) for path in files if "/split" in str(path)}


def test_a_cleaned_experiment_keeps_its_results_and_is_up_to_date(tiny):
    tiny.run()
    before = snapshot(tiny.exp)
    assert clean(tiny).startswith("Deleted 5 MiB") and not with_archives(tiny)
    assert tiny.run().count("up to date") == 8
    changed = before.items() ^ snapshot(tiny.exp).items()
    assert {path.name for path, _ in changed if path.suffix != ".ark"} == {"stamp.json", "run.log"}
    assert "were cleaned away" in refusal("steps/train_ubm.py", tiny.exp / "features/train", tiny.exp / "mine")


def test_a_later_stage_remakes_what_it_needs_and_trains_nothing_again(reference, tiny):
    tiny.run()
    clean(tiny)
    moved = tiny.at(tiny.exp.rename(tiny.exp.with_name("moved")))
    trained = snapshot(moved.exp / "subspaces/fa/log")
    shutil.rmtree(moved.exp / "scoring/ivector")
    assert moved.run("--stage", 6, "--dry-run").count("make_features.py") == 1 and not with_archives(moved)
    moved.run("--stage", 6)
    assert moved.text() == reference.text() and not tiny.exp.exists()
    assert "features/enroll" in with_archives(moved) and "features/train" not in with_archives(moved)

    moved.run("--stage", 3, "--nj", 2)
    assert with_archives(moved) == with_archives(reference)
    assert moved.run("--nj", 2).count("up to date") == 8
    assert snapshot(moved.exp / "subspaces/fa/log") == trained and "edited" not in moved.notices()


def test_what_is_cleaned_comes_back_on_a_grid_and_in_an_experiment_that_shares_it(reference, tiny, tmp_path):
    tiny.run()
    variant = tiny.at(tmp_path / "variant")
    variant.run("--share", tiny.exp)
    assert clean(variant).startswith("Deleted 0 bytes")
    clean(tiny)
    before = snapshot(tiny.exp)
    (variant.exp / "scoring/ivector").unlink()
    with grid.kaldi_like() as (cmd, env):
        variant.run("--stage", 6, "--cmd", cmd, env=env)
    assert_close(variant.scores(), reference.scores())
    assert "features/enroll" in with_archives(variant) and snapshot(tiny.exp) == before


def test_what_the_user_made_edited_or_names_is_not_cleaned(tiny, tmp_path):
    tiny.run()
    exp = tiny.exp
    stats = [exp / name for name in ("ubm/pooled", "features/train", "stats/train")]
    run("steps/make_stats.py", "--posterior-floor=0.001", *stats)
    (exp / "features/train/mine.scp").write_text((exp / "features/train/feats.scp").read_text().splitlines()[0])
    with (exp / "features/enroll/utt2num_frames").open("a") as table:
        table.write("mine 1\n")
    (split,) = exp.glob("vectors/tests/split*")
    split.symlink_to(split.rename(tmp_path / "elsewhere"))
    (split,) = exp.glob("vectors/models/split*")
    (split / "mine.ark").write_text("mine")
    clean(tiny)
    assert with_archives(tiny) == {"stats/train", "features/train", "features/enroll", "vectors/models"}
    assert [path.name for path in split.glob("*.ark")] == ["mine.ark"]
    assert (tmp_path / "elsewhere/vectors.1.ark").exists()
    assert "is not an experiment" in refusal("steps/clean_experiment.py", tiny.data)


def test_what_only_calibration_reads_does_not_outlive_the_run(reference, tiny):
    tiny.run(*CALIBRATED)
    scores, kept = tiny.text(), with_archives(tiny)
    assert with_archives(reference) <= kept and not [name for name in kept if "fold" in name or "copies" in name]
    assert tiny.run(*CALIBRATED).count("up to date") == 8
    assert tiny.run(*CALIBRATED, "--stage", 1).count("up to date") == 7

    shutil.rmtree(tiny.exp / "scoring")
    tiny.run(*CALIBRATED, "--stage", 6, "--keep-temporary", "true")
    assert tiny.text() == scores and any(name.startswith("copies/") for name in with_archives(tiny))
