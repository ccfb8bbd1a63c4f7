"""Nothing overwrites or deletes what it did not make, or a model that enrolments depend on."""

import json
import shutil

import pytest

from eigenvox import EigenvoxError, Verifier
from eigenvox.settings import JfaSettings
from eigenvox.store.manifest import CALIBRATION
from recipes import make_voices, snapshot, verified_and_scored
from support import refusal


def test_an_experiment_refuses_other_data_and_says_what_made_it(reference, tiny, tmp_path):
    other, before = make_voices(tmp_path / "other", "--seed=1", "--train-speakers=8"), snapshot(tiny.exp)
    for options in ([], ["--data", other]):
        said = refusal("run.sh", "--config", "conf/tiny.conf", "--exp", tiny.exp, *options)
        assert "name another --exp" in said and f"./run.sh {' '.join(reference.words())}" in said
    assert snapshot(tiny.exp) == before
    assert reference.at(tiny.exp).run("--stop-stage", 6).count("up to date") == 7  # the same corpus in another place


def test_a_published_model_outlives_retraining_with_the_users_files(reference, tiny):
    (tiny.exp / "model/notes.txt").write_text("mine")
    tiny.run()
    before = snapshot(tiny.exp)
    tiny.run()
    assert {path.name for path, state in snapshot(tiny.exp).items() if before.get(path) != state} == {"run.log"}

    tiny.run("--ivector-dim", 9)
    (earlier,) = (tiny.exp / "earlier_models").iterdir()
    assert str(earlier) in tiny.notices() and (earlier / "notes.txt").read_text() == "mine"
    verified, scored = verified_and_scored(reference, Verifier(earlier), 0)
    assert verified == pytest.approx(scored, abs=2e-3)
    enrolment = Verifier(earlier).enroll(list(tiny.table("enroll/wav.scp").values())[:3])
    with pytest.raises(EigenvoxError, match=str(earlier)):
        Verifier(tiny.exp / "model").verify(enrolment, tiny.table("test/wav.scp").popitem()[1])


def test_the_model_is_always_that_of_the_final_scores(reference, tiny):
    model, earlier = tiny.exp / "model", tiny.exp / "earlier_models"
    assert str(earlier) in tiny.run("--ivector-dim", 9, "--stop-stage", 6) and not model.exists()
    (first,) = earlier.iterdir()
    assert (first / "model.json").read_text() == (reference.exp / "model/model.json").read_text()
    tiny.run("--ivector-dim", 9)
    right = (model / "model.json").read_text()
    assert right != (first / "model.json").read_text()

    shutil.copytree(first, model, dirs_exist_ok=True)
    tiny.run("--ivector-dim", 9)
    assert (model / "model.json").read_text() == right and len(tiny.names("earlier_models")) == 2

    shutil.rmtree(model)
    model.mkdir()
    tiny.run("--ivector-dim", 9)
    assert (model / "model.json").read_text() == right and len(tiny.names("earlier_models")) == 2


@pytest.mark.parametrize(
    "name", ["trials", "scores/final", "RESULTS.md", "run.json", "model/x", "features/train/feats.scp"]
)
def test_a_folder_of_the_users_own_is_refused_as_exp(reference, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("[1]")
    before = snapshot(tmp_path)
    assert name.partition("/")[0] in reference.at(tmp_path).refusal()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["features", "features/train", "scores"])
def test_a_copy_never_writes_through_the_originals_link(tiny, tmp_path, name):
    (tmp_path / "disk/of").mkdir(parents=True)
    disk = (tiny.exp / name).rename(tmp_path / "disk/of/mine")
    (tiny.exp / name).symlink_to(disk)
    tiny.run()
    copy, before = tiny.at(shutil.copytree(tiny.exp, tmp_path / "copy", symlinks=True)), snapshot(disk)
    assert f"which belongs to {tiny.exp}" in copy.refusal("--num-ceps", 12)
    (copy.exp / name).unlink()
    copy.run("--num-ceps", 12, "--share", tiny.exp)
    assert snapshot(disk) == before
    tiny.at(tiny.exp.rename(tmp_path / "moved")).run("--num-ceps", 12)
    assert snapshot(disk) != before


def test_a_step_refuses_a_directory_that_is_not_its_own(tiny):
    tiny.run()
    before, ubm, features = snapshot(tiny.exp) | snapshot(tiny.data), tiny.exp / "ubm/pooled", tiny.exp / "features"
    assert "is the output of make_features.py" in refusal(
        "steps/make_stats.py", ubm, features / "train", features / "test"
    )
    assert "is an input" in refusal("steps/make_stats.py", ubm, features / "train", features / "train")
    assert "no step made" in refusal("steps/make_stats.py", ubm, features / "train", tiny.data / "test")
    assert "does not exist" in refusal("steps/make_stats.py", ubm, features / "typo", tiny.exp / "stats/test")
    assert "no step made" in refusal("steps/check_corpus.py", tiny.exp / "checked/data", tiny.data)
    assert snapshot(tiny.exp) | snapshot(tiny.data) == before


@pytest.fixture(scope="module")
def fused(reference, tmp_path_factory):
    """Two systems whose names are not in alphabetical order."""
    tiny = reference.at(tmp_path_factory.mktemp("fused") / "exp")
    tiny = tiny.extended("system cosine method=jfa jfa_scoring=cosine jfa_rank=4 score_norm=s\nfinal=ivector,cosine")
    tiny.run("--calibrate", "true", "--calibration-folds", 2)
    return tiny


@pytest.mark.xdist_group("fused")
def test_any_damage_to_a_model_names_the_file(fused, tmp_path):
    model = shutil.copytree(fused.exp / "model", tmp_path / "model")
    files = [path for path in model.rglob("*") if path.is_file()]
    assert {"vectors.ark", "speakers", "final.npz", CALIBRATION, "model.json"} <= {path.name for path in files}
    for path in files:
        whole = path.read_bytes()
        middle = len(whole) // 2
        for damaged in (
            whole[:middle],
            whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
            files[files.index(path) - 1].read_bytes(),
        ):
            path.write_bytes(damaged)
            with pytest.raises(EigenvoxError, match=str(path)):
                Verifier(model)
        path.write_bytes(whole)


@pytest.mark.xdist_group("fused")
def test_neither_key_order_nor_the_codes_defaults_change_a_stored_models_scores(fused, tmp_path):
    model = shutil.copytree(fused.exp / "model", tmp_path / "model")
    manifest = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(manifest, sort_keys=True))
    verified, scored = verified_and_scored(fused, Verifier(model), fused.scores().argmax())
    assert verified == pytest.approx(scored, abs=2e-3)
    assert manifest["settings"]["cosine"]["compression"] == str(JfaSettings.compression)
