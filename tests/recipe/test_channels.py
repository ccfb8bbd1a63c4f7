"""Enrolment and test through one channel, with the default's kind of model on generated voices."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from scipy import signal

from eigenvox import DecisionSettings, EigenvoxError, Verifier
from eigenvox.backend.calibration import train_calibration
from eigenvox.service.listener import Voice
from eigenvox.tables.fusion import read_systems
from eigenvox.tables.text import invert, write_table
from eigenvox.tables.trials import read_trials
from recipes import IVECTORS, Tiny, eigenvox, trial
from support import refusal, run

pytestmark = pytest.mark.xdist_group("default")
RATE = 8000
TIME = np.arange(3 * RATE) / RATE
BEEP = np.sin(2 * np.pi * 1000 * TIME[:RATE])
ROOM = np.r_[1, 0.04 * np.random.default_rng(0).standard_normal(3000) * np.exp(-np.arange(3000) / 450)]
CHANNELS = {
    "clean": lambda samples, _: samples,
    "telephone": lambda samples, _: signal.sosfilt(
        signal.butter(8, (300, 3400), "band", fs=RATE, output="sos"), samples
    ),
    "room": lambda samples, _: signal.fftconvolve(samples, ROOM),
    "noise": lambda samples, lots: samples + lots.normal(0, samples.std() / 3, len(samples)),
    "beep": lambda samples, _: np.r_[2 * samples.std() * BEEP, samples],
}


def through(channel, default, part):
    lots = np.random.default_rng(len(part))
    files = default.table(f"{part}/wav.scp")
    return {key: (CHANNELS[channel](soundfile.read(path)[0], lots), RATE) for key, path in files.items()}


def verdicts(verifier, default, channel, enrolled_by=None):
    """Those on impostors, and those on the enrolled speakers."""
    audio, enroll = through(channel, default, "enroll"), (enrolled_by or verifier).enroll
    models = invert(default.table("enroll/utt2spk"))
    enrolments = {name: enroll([audio[key] for key in keys]) for name, keys in models.items()}
    decision = DecisionSettings(threshold=verifier.threshold().value)
    found = {
        key: verifier.identify(enrolments, own, 0, decision) for key, own in through(channel, default, "test").items()
    }
    rows = [line.split() for line in (default.data / "trials").read_text().splitlines()]
    return [[found[test][model] for model, test, own in rows if own == label] for label in ("nontarget", "target")]


def assert_enrolments_carry_over(before, after, recipe):
    """Each recording is heard whole and alone, since the two models may leave out different voices."""
    test = next(iter(through("room", recipe, "test").values()))
    for audio in list(through("room", recipe, "enroll").values())[::9]:
        old, new = (model.enroll_heard([("", Voice(model.hear(audio)))], "pooled") for model in (before, after))
        assert after.verify(old, test).score == pytest.approx(after.verify(new, test).score, abs=1e-3)


def scores(of):
    return np.array([verdict.score for verdict in of])


@pytest.fixture(scope="module")
def verifier(default):
    return Verifier(default.exp / "model")


@pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
@pytest.mark.parametrize("channel", ["telephone", "room", "noise", "beep"])
def test_a_shared_channel_lets_no_impostors_in_and_still_tells_voices_apart(verifier, default, channel):
    impostors, targets = verdicts(verifier, default, channel)
    assert np.mean([verdict.accepted for verdict in impostors]) <= 0.01
    assert np.median(scores(impostors)) <= 0 and np.median(scores(targets)) > np.quantile(scores(impostors), 0.8)


def accepted(of):
    return np.mean([verdict.accepted for verdict in of])


def test_true_speakers_are_accepted_at_the_default_threshold(verifier, default):
    impostors, targets = verdicts(verifier, default, "clean")
    assert accepted(impostors) == 0 and accepted(targets) > 0.5


@pytest.mark.parametrize("channel", CHANNELS)
def test_the_enrolled_audio_itself_is_accepted(verifier, default, channel):
    for audio in list(through(channel, default, "enroll").values())[::12]:
        assert verifier.verify(verifier.enroll(audio), audio)


@pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
def test_the_same_systems_without_protection_let_impostors_in(verifier, default):
    systems, trials = verifier.manifest.systems, read_trials(default.exp / "trials")
    plain = train_calibration(
        read_systems([default.exp / "scores" / name for name in systems], trials), None, trials.is_target
    )
    control = Verifier(verifier.directory)
    control.model.calibration = plain
    assert np.mean(scores(verdicts(control, default, "room")[0]) > control.threshold().value) > 0.1


def test_a_dc_offset_changes_nothing(verifier, default):
    files, test, _ = trial(default, default.scores().argmax())
    quiet, offset = ([(soundfile.read(path)[0] / 30 + level, RATE) for path in [*files, test]] for level in (0, 0.05))
    wanted, found = (verifier.verify(verifier.enroll(audio[:-1]), audio[-1]) for audio in (quiet, offset))
    assert found.score == pytest.approx(wanted.score, abs=0.2) and found.speech_seconds == pytest.approx(
        wanted.speech_seconds, abs=0.05
    )


def site_folder(default, directory, channel, part="train", people=None):
    speaker_of, audio = default.table(f"{part}/utt2spk"), through(channel, default, part)
    for key in audio:
        name = key.split("-")[0] if part == "enroll" else speaker_of[key]
        if (directory / name).exists() or len(list(directory.glob("*"))) != people:
            (directory / name).mkdir(parents=True, exist_ok=True)
            soundfile.write(directory / name / f"{key}.wav", *audio[key], "FLOAT")
    return directory


@pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
def test_adapting_to_the_enrolled_people_lowers_their_misses(verifier, default, tmp_path):
    site = site_folder(default, tmp_path / "site", "telephone", "enroll")
    (leftover := tmp_path / ".model.0123456789ab.partial").mkdir()
    said = eigenvox("adapt", verifier.directory, tmp_path / "model", site).stdout
    assert "of 10 voices" in said and "the default" in said and not leftover.exists()
    adapted = Verifier(tmp_path / "model")
    (_, before), (impostors, after) = (verdicts(model, default, "telephone", verifier) for model in (verifier, adapted))
    assert accepted(impostors) <= 0.01 and accepted(after) > accepted(before) + 0.1
    lenient = adapted.threshold(DecisionSettings(false_accept_rate=0.01)).value
    assert np.mean(scores(impostors) >= lenient) <= 0.02

    scored = default.at(tmp_path / "scored")
    scored.run("--model", tmp_path / "model")
    assert "holds no scores of" in refusal("steps/recalibrate_model.py", verifier.directory, scored.exp, tmp_path / "x")


def test_adaptation_refuses_five_people_and_folders_that_are_not_people(verifier, default, tmp_path):
    with pytest.raises(EigenvoxError, match=r"needs 6 people .* these are 5"):
        verifier.adapt(tmp_path / "model", site_folder(default, tmp_path / "five", "clean", people=5))
    for number, file in enumerate(default.table("train/wav.scp").values()):
        (tmp_path / "mixed" / str(number % 9)).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "mixed" / str(number % 9))
    with pytest.raises(EigenvoxError, match="reject nearly every true speaker"):
        verifier.adapt(tmp_path / "model", tmp_path / "mixed")
    assert not (tmp_path / "model").exists()


def test_a_beep_does_not_sway_the_score(verifier, default):
    files, test, score = trial(default, default.scores().argmin())
    beeped = [(CHANNELS["beep"](soundfile.read(path)[0], None), RATE) for path in [*files, test]]
    assert verifier.verify(verifier.enroll(beeped[:-1]), beeped[-1]).score == pytest.approx(score, abs=0.5)


@pytest.mark.parametrize(
    "carrier", [np.sin(2 * np.pi * 440 * TIME), np.random.default_rng(0).normal(0, 0.3, len(TIME))]
)
def test_a_pulsing_tone_or_noise_neither_enrols_nor_scores(verifier, default, carrier):
    audio = 0.1 * carrier * (1.02 + np.sin(25 * TIME)), RATE
    with pytest.raises(EigenvoxError, match=r"hold 0.00 s"):
        verifier.enroll(audio)
    assert not verifier.verify(verifier.enroll(trial(default, 0)[0]), audio).enough_speech


@pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
def test_an_adapted_model_takes_the_old_enrolments_and_the_recipe_agrees_with_it(verifier, default, tmp_path):
    files = {key: tmp_path / f"{key}.wav" for key in default.table("train/wav.scp")}
    for key, audio in through("room", default, "train").items():
        soundfile.write(files[key], *audio)
    said = json.loads(eigenvox("adapt", "--json", verifier.directory, tmp_path / "model", *files.values()).stdout)
    assert said["recordings"] > 100 and said["changes"]
    adapted = Verifier(tmp_path / "model")
    impostors, targets = verdicts(adapted, default, "room", enrolled_by=verifier)
    assert_enrolments_carry_over(verifier, adapted, default)
    assert np.median(scores(targets)) > np.quantile(scores(impostors), 0.8)

    write_table(tmp_path / "site/wav.scp", files)
    run("steps/adapt_model.py", verifier.directory, tmp_path / "site", tmp_path / "same")
    assert Verifier(tmp_path / "same").manifest == adapted.manifest
    scored = default.at(tmp_path / "scored")
    scored.run("--model", tmp_path / "model")
    assert "holds no scores of" in refusal("steps/recalibrate_model.py", verifier.directory, scored.exp, tmp_path / "x")
    enrolment, test, score = trial(scored, scored.scores().argmax())
    assert adapted.verify(verifier.enroll(enrolment), test).score == pytest.approx(score, abs=0.02)
    assert accepted(impostors) <= 0.01


def test_adaptation_refuses_too_few_recordings_and_too_few_voices(verifier, default, tmp_path):
    files = list(default.table("train/wav.scp").values())
    with pytest.raises(EigenvoxError, match="needs 30 recordings"):
        verifier.adapt(tmp_path / "model", files[::20] * 3)
    with pytest.raises(EigenvoxError, match="too alike"):
        verifier.adapt(tmp_path / "model", files[:36])
    assert not list(tmp_path.iterdir())


def test_calibration_never_takes_a_speaker_for_an_impostor(default):
    speaker_of = default.table("train/utt2spk")
    rows = [line.split() for line in (default.exp / "plan/scoring/calibration.trials").read_text().splitlines()]
    assert any("@" in model for model, _, _ in rows)
    for *sides, label in rows:
        model, test = (speaker_of[name.partition("@")[0]] for name in sides)
        assert (model == test) == (label == "target")


def test_the_report_gives_the_errors_through_each_simulated_channel(default):
    names = {channel["name"] for channel in default.results()["run"]["channels"]}
    assert {"none", "telephone", "room", "noise"} <= names


@pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
def test_a_model_without_protection_says_so_and_does_not_judge_a_beep(unprotected):
    assert "no channel protection" in unprotected.notices()
    files, test, _ = trial(unprotected, unprotected.scores().argmax())
    unprotected = Verifier(unprotected.exp / "model")
    enrolment, lenient = unprotected.enroll(files), DecisionSettings(threshold=-4)
    assert "no channel protection" in (plain := unprotected.verify(enrolment, test)).advice + plain.doubt
    samples = soundfile.read(test)[0]
    for audio, reason in ((CHANNELS["beep"](samples, None), "tones"), ((30 * samples).clip(-0.5, 0.5), "clipped")):
        verdict = unprotected.verify(enrolment, (audio, RATE), decision=lenient)
        assert reason in verdict.doubt and not verdict.accepted


@pytest.mark.filterwarnings("ignore::eigenvox.EigenvoxWarning")
def test_ivectors_get_the_protection_and_an_adapted_plda(more_voices, tmp_path):
    tiny = Tiny(more_voices, tmp_path / "exp")
    tiny.run("--calibrate", "true", "--calibration-folds", 2, "--channel-draws", 24, *IVECTORS)
    before = Verifier(tiny.exp / "model")
    assert np.mean([verdict.accepted for verdict in verdicts(before, tiny, "room")[0]]) <= 0.01
    assert "PLDA" in before.adapt(tmp_path / "site", through("room", tiny, "train").values()).changes[0]
    after = Verifier(tmp_path / "site")
    assert_enrolments_carry_over(before, after, tiny)
