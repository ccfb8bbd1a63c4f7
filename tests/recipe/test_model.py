"""The default conf, and using the model that it leaves."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from eigenvox import DecisionSettings, EigenvoxError, Enrolment, Verifier
from eigenvox.tables.archives import read_arrays
from eigenvox.tables.text import read_table
from recipes import Tiny, assert_close, eigenvox, make_voices, trial
from support import refusal, run

pytestmark = pytest.mark.xdist_group("default")  # one worker trains the default system for all of these


@pytest.fixture
def model(default, tmp_path):
    """Moved, so that nothing can lead back to the experiment."""
    return shutil.copytree(default.exp / "model", tmp_path / "my model")


def test_the_default_is_calibrated_and_says_what_it_chose(default):
    final = default.results()["systems"]["final"]
    assert final["eer"] < 15
    assert final["cllr"] - final["min_cllr"] < 0.25
    assert final["decision"]["false_accepts"] == 0 and final["decision"]["miss_percent"] < 50
    assert "--sample-rate 8000" in default.notices()


def test_calibration_speakers_are_unseen_by_the_subspace_and_the_cohort_that_score_them(default):
    speaker_of = default.table("train/utt2spk")
    held_out = []
    for fold in ("fold1", "fold2"):
        tried = {speaker_of[key] for key in read_table(default.exp / f"vectors/tests_{fold}/vectors.scp")}
        seen = {speaker_of[key.split(":")[0]] for key in read_table(default.exp / f"subspaces/channel_{fold}/groups")}
        seen |= set(read_table(default.exp / f"vectors/cohort_models_{fold}/vectors.scp"))
        assert tried and seen and not tried & seen
        held_out += tried
    assert sorted(held_out) == sorted(set(speaker_of.values()))


def test_verify_gives_the_recipes_score(default, model, tmp_path):
    for row, status in ((default.scores().argmax(), 0), (default.scores().argmin(), 3)):
        files, test, score = trial(default, row)
        eigenvox("enroll", "--replace", model, tmp_path / "speaker", *files)
        done = eigenvox("verify", "--prior", 0.5, model, tmp_path / "speaker", test, check=False)
        decision, ratio, _ = done.stdout.split()
        assert (done.returncode, decision) == (status, "reject" if status else "accept")
        assert float(ratio) == pytest.approx(score, abs=2e-3)
        assert "the threshold is 0.00 (prior 0.5" in done.stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--gender-dependent", "true", "--score-norm", "as"],
        ["--method", "jfa", "--keep", "speaker+phone", "--diagonal", "jfa", "--jfa-rank", 3, "--jfa-iters", 1],
    ],
)
def test_the_api_gives_the_recipes_scores_for_other_systems(tiny, options):
    tiny.run(*options)
    verifier = Verifier(tiny.exp / "model")
    for row in (0, 7, -1):
        files, test, score = trial(tiny, row)
        gender = tiny.table("enroll/spk2gender")[tiny.text().splitlines()[row].split()[0]]
        verdict = verifier.verify(verifier.enroll(files, gender=gender), test)
        assert verdict.score == pytest.approx(score, abs=2e-3)
        assert not verdict  # an uncalibrated score accepts nobody


def test_identify_ranks_speakers_and_embed_writes_vectors(default, model, tmp_path):
    verifier, best = Verifier(model), default.scores().argmax()
    files, test, _ = trial(default, best)
    verifier.enroll(files).save(tmp_path / "own")
    verifier.enroll(default.table("train/wav.scp").popitem()[1]).save(tmp_path / "other")
    lines = eigenvox("identify", model, test, tmp_path / "other", tmp_path / "own").stdout.splitlines()
    assert [(line.split()[0], line.split()[2]) for line in lines] == [
        ("accept", f"{tmp_path}/own"),
        ("reject", f"{tmp_path}/other"),
    ]
    eigenvox("embed", "--output", f"ark:{tmp_path / 'vectors'}", model, test)
    np.testing.assert_array_equal(dict(read_arrays(f"ark:{tmp_path / 'vectors'}"))[test], verifier.embed(test))


def test_silence_and_scraps_of_speech_are_never_accepted(default, model, tmp_path):
    verifier = Verifier(model)
    files, test, _ = trial(default, default.scores().argmax())
    enrolment, speech = verifier.enroll(files), soundfile.read(test)[0]
    hiss = np.random.default_rng(0).normal(0, 0.01, 24000)
    for samples in (np.zeros(24000), hiss, speech[8000:11000]):
        soundfile.write(tmp_path / "x.wav", samples, 8000)
        assert not verifier.verify(enrolment, tmp_path / "x.wav", decision=DecisionSettings(prior=0.5))
        with pytest.raises(EigenvoxError, match="an enrolment needs"):
            verifier.enroll([tmp_path / "x.wav"])


def test_a_channel_is_chosen_and_a_name_is_never_run(default, model, tmp_path, monkeypatch):
    verifier = Verifier(model)
    files, test, score = trial(default, 0)
    enrolment, speech = verifier.enroll(files), soundfile.read(test, dtype="int16")[0]
    monkeypatch.chdir(tmp_path)
    name = "touch ran |"
    soundfile.write(name, np.c_[speech[::-1], speech], 8000, format="WAV")
    assert verifier.verify(enrolment, name, channel=2).score == pytest.approx(score, abs=2e-3)
    with pytest.raises(EigenvoxError, match="--channel"):
        verifier.verify(enrolment, name)
    assert not (tmp_path / "ran").exists()


def test_another_models_enrolment_is_refused_and_no_recording_is_overwritten(default, reference, model, tmp_path):
    files, test, _ = trial(default, 0)
    other = Verifier(reference.exp / "model").enroll(files)
    with pytest.raises(EigenvoxError, match="another model"):
        Verifier(model).verify(other, test)
    recording = shutil.copy(test, tmp_path)
    assert "is not an enrolment" in eigenvox("enroll", model, recording, *files, check=False).stderr
    assert soundfile.info(recording).samplerate == 8000


def test_a_model_scores_a_set_without_training_data_and_is_recalibrated(default, model, tmp_path):
    data = shutil.copytree(default.data, tmp_path / "data", ignore=shutil.ignore_patterns("train", "*.wav"))
    scored = Tiny(data, tmp_path / "scored", "conf/default.conf")
    scored.run("--model", model)
    assert_close(scored.scores(), default.scores())
    assert "cannot change a trained --model" in scored.refusal("--model", model, "--num-gauss", 4)

    files, test, _ = trial(default, 0)
    Verifier(model).enroll(files).save(tmp_path / "speaker")
    run("steps/recalibrate_model.py", model, scored.exp, tmp_path / "new")
    before = scored.results()["systems"]["final"]["cllr"]
    scored.run("--model", tmp_path / "new")
    assert scored.results()["systems"]["final"]["cllr"] < before
    verdict = Verifier(tmp_path / "new").verify(Enrolment.load(tmp_path / "speaker"), test)
    assert verdict.score == pytest.approx(scored.scores()[0], abs=2e-3)
    assert "holds no scores of" in refusal("steps/recalibrate_model.py", model, default.exp, tmp_path / "other")


def test_a_system_that_is_left_out_stays_out_when_an_unprotected_model_is_recalibrated(unprotected, tmp_path):
    scored = Tiny(unprotected.data, tmp_path / "scored")
    scored.run("--model", unprotected.exp / "model")
    run("steps/recalibrate_model.py", unprotected.exp / "model", scored.exp, tmp_path / "new")
    ratios = Verifier(tmp_path / "new").model.calibration(np.array([[1.0, -50], [1, 50], [2, 50]]), None)
    assert ratios[0] == ratios[1] < ratios[2]


def test_a_verifier_keeps_the_model_that_it_opened(default, reference, model):
    verifier, (files, test, score) = Verifier(model), trial(default, 0)
    shutil.rmtree(model)
    shutil.copytree(reference.exp / "model", model)
    assert verifier.verify(verifier.enroll(files), test).score == pytest.approx(score, abs=2e-3)


def test_a_model_that_cannot_tell_voices_apart_is_not_published(tiny):
    speakers = list(tiny.table("train/utt2spk").values())
    tiny.change(
        "train/utt2spk",
        dict(zip(tiny.table("train/utt2spk"), np.random.default_rng(0).permutation(speakers), strict=True)),
    )
    (tiny.data / "train/utt2session").unlink()
    (tiny.data / "train/spk2utt").unlink(missing_ok=True)
    fresh = tiny.at(tiny.exp.with_name("shuffled"))
    fresh.run("--calibrate", "true", "--calibration-folds", 2, "--channel-draws", 0)
    assert "can hardly tell voices apart" in fresh.notices() and not (fresh.exp / "model").exists()


def test_one_narrowband_file_leaves_a_run_wideband(tiny, tmp_path):
    sources = {part: tiny.table(f"{part}/wav.scp") for part in ("train", "enroll", "test")}
    for part, files in sources.items():
        for key, path in list(files.items())[1:]:
            soundfile.write(tmp_path / f"{part}-{key}.wav", np.repeat(soundfile.read(path)[0], 2), 16000)
        tiny.change(f"{part}/wav.scp", {key: tmp_path / f"{part}-{key}.wav" for key in list(files)[1:]})
    for rate in (0, 16000):
        said = tiny.at(tmp_path / f"at{rate}").run("--sample-rate", rate, "--stop-stage", 1)
        assert ("--sample-rate 16000" if rate == 0 else "upsampled to 16000 Hz") in said


def test_a_later_format_is_refused(model):
    manifest = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(manifest | {"format": 4}))
    with pytest.raises(EigenvoxError, match="has format 4"):
        Verifier(model)


def test_a_development_list_calibrates_unless_it_shares_audio(reference, tiny, tmp_path):
    assert "--dev shares audio" in tiny.refusal("--dev", reference.data)
    tiny.run("--dev", make_voices(tmp_path / "dev", "--seed=1"))
    assert not list(tiny.exp.glob("ubm/fold*"))
    assert tiny.results()["systems"]["final"]["cllr"] < 0.9
    assert tiny.text("ivector") == reference.text() != tiny.text()
