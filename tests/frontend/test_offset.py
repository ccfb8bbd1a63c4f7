import sys

import numpy as np
import pytest
import soundfile

import format_1
from eigenvox import Enrolment, Verifier
from eigenvox.frontend.nonspeech import find_nonspeech, muted
from eigenvox.frontend.offset import without_offset
from eigenvox.frontend.pipeline import FrontEnd
from eigenvox.settings import FeatureSettings, NonspeechSettings
from eigenvox.tables.archives import read_arrays
from support import ROOT, run

sys.path.append(str(ROOT / "local"))
import voices

RATE = voices.RATE
OFFSET = 1638  # 0.05 of full scale


def quiet_speech(seed=0):
    lots = np.random.default_rng(seed)
    voice, channel = voices.new_voice(lots, "f"), voices.new_channel(lots, 30)
    samples = voices.speak(lots, voice, channel, *voices.new_sentence(lots, 20))
    return np.rint(100 * (samples / samples.std())).astype(np.float32)


@pytest.mark.parametrize("offset", [OFFSET, -OFFSET, 5])
def test_an_offset_changes_neither_the_samples_nor_the_speech(offset):
    samples, front_end = quiet_speech(), FrontEnd(FeatureSettings(sample_rate=RATE, low_freq=0))
    heard = muted(samples + offset, RATE, None)
    np.testing.assert_allclose(heard[:], samples, atol=0.5)
    assert np.mean(front_end(heard).is_speech != front_end(samples).is_speech) < 0.01


def test_an_offset_does_not_hide_a_faint_beep():
    beep = np.r_[np.sin(np.arange(RATE) * 0.8), quiet_speech() / 100].astype(np.float32)
    wanted = find_nonspeech(beep, NonspeechSettings(sample_rate=RATE))
    assert len(wanted) == 1
    np.testing.assert_array_equal(find_nonspeech(beep + 20_000, NonspeechSettings(sample_rate=RATE)), wanted)


def test_a_lopsided_voice_rumble_and_a_negligible_offset_are_left_alone():
    lopsided = quiet_speech()
    assert abs(lopsided.mean()) > 0.02 * lopsided.std()
    rumble = lopsided + 30 * np.sin(3 * np.arange(len(lopsided), dtype=np.float32) / RATE)
    faint = np.r_[np.sign(np.sin(np.arange(RATE))) * 1000, np.sin(np.arange(RATE))].astype(np.float32) + 2
    for samples in (lopsided, rumble, faint):
        assert without_offset(samples, RATE) is samples


@pytest.mark.parametrize("level", [0, OFFSET])
def test_digital_silence_stays_silence_in_any_slice(level):
    samples, gap = np.tile(quiet_speech(), 20), np.full(RATE + 7, level, np.float32)
    heard = without_offset(np.r_[gap, samples + OFFSET, gap], RATE)
    whole = heard[:]
    assert len(whole) > 60 * RATE
    assert not whole[: len(gap)].any()
    assert not whole[-len(gap) :].any()
    np.testing.assert_allclose(whole[len(gap) : -len(gap)], samples, atol=0.5)
    np.testing.assert_array_equal(heard[len(gap) - 3 : -len(gap) + 3], whole[len(gap) - 3 : -len(gap) + 3])


def test_an_offset_alone_is_silence_and_so_is_what_was_muted():
    assert not without_offset(np.full(RATE, OFFSET, np.float32), RATE)[:].any()
    assert not muted(quiet_speech() + OFFSET, RATE, np.array([[1.0, 2]]))[RATE : 2 * RATE].any()


def test_a_stored_model_gives_the_same_score(tmp_path):
    enrolment, verifier = Enrolment.load(format_1.write_model(tmp_path / "model")), Verifier(tmp_path / "model")
    plain, shifted = (verifier.verify(enrolment, ((quiet_speech() + n) / 2**15, RATE)).score for n in (0, OFFSET))
    assert shifted == pytest.approx(plain, abs=0.02)


def test_the_recipe_computes_the_same_features(tmp_path):
    for name, offset in (("plain", 0), ("shifted", OFFSET)):
        soundfile.write(tmp_path / f"{name}.wav", (quiet_speech() + offset).astype(np.int16), RATE)
    (tmp_path / "wav.scp").write_text("".join(f"{name} {tmp_path}/{name}.wav\n" for name in ("plain", "shifted")))
    run("steps/compute_features.py", f"--sample-rate={RATE}", tmp_path / "wav.scp", f"ark:{tmp_path}/feats.ark")
    features = dict(read_arrays(f"ark:{tmp_path}/feats.ark"))
    np.testing.assert_allclose(features["shifted"], features["plain"], atol=0.1)
