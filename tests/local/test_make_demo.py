import numpy as np
import pytest
import soundfile

import voices
from local.prepared import contents, pass_stage_0, prepare, rows, table

SMALL = ("--train-speakers", 16, "--eval-speakers", 6)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("the demo's $HOME") / "demo"
    prepare("make_demo", *SMALL, out)
    return out


def test_it_passes_stage_0_and_says_that_it_is_synthetic(demo):
    pass_stage_0(demo)
    assert "synthetic" in (demo / "notes").read_text()
    assert len(set(table(demo / "train/utt2session").values())) == 16 * 3


def test_the_conditions_share_out_the_trials(demo):
    trials, (clean, noisy) = (rows(demo / "trials"), (rows(demo / "conditions" / n) for n in ("clean", "noisy")))
    assert sorted(clean + noisy) == trials
    assert len(trials) == 18 * 8 * 3
    assert sum(label == "target" for *_, label in trials) == 18 * 2 * 3
    assert {label for *_, label in clean} == {label for *_, label in noisy} == {"target", "nontarget"}


def test_the_seed_alone_decides_the_audio(demo, tmp_path):
    tiny = ("--train-speakers", 2, "--eval-speakers", 2)
    prepare("make_demo", *tiny, tmp_path / "same")
    prepare("make_demo", *tiny, "--seed", 1, tmp_path / "other")
    whole = set(contents(demo / "wav").items())
    assert set(contents(tmp_path / "same/wav").items()) < whole
    assert not set(contents(tmp_path / "other/wav").items()) & whole


def test_phones_are_where_the_ctm_says(demo):
    audio = {key: soundfile.read(path)[0] for key, path in table(demo / "train/wav.scp").items()}
    levels, crossings, ends = {}, {}, dict.fromkeys(audio, 0)
    for key, _, start, duration, phone in rows(demo / "train/phones.ctm"):
        assert round(float(start) * 8000) == ends[key]
        piece = audio[key][ends[key] :][: round(float(duration) * 8000)]
        ends[key] += len(piece)
        levels.setdefault(phone, []).append(piece.std() / audio[key].std())
        crossings.setdefault(phone, []).append(np.mean(np.diff(piece > 0)))
    assert ends == {key: len(samples) for key, samples in audio.items()}
    assert np.median(levels["AA"]) > 5 * np.median(levels["SIL"])
    assert np.median(crossings["S"]) > 2 * np.median(crossings["UW"])


@pytest.mark.parametrize("pitch", [100, 220])
def test_a_vowel_has_the_voice_s_pitch_and_formant(pitch):
    rng = np.random.default_rng(0)
    voice = voices.Voice(np.zeros(voices.FORMANTS.shape), pitch, 1)
    channel = voices.Channel(0 * voices.HERTZ, 0 * voices.HERTZ, snr=60, gain=-26)
    samples = voices.speak(rng, voice, channel, np.array([voices.NAMES.index("AA")]), np.array([1000]))
    power = np.abs(np.fft.rfft(samples.reshape(-1, 400) * np.hanning(400), 1000)) ** 2
    periods = 25 + np.fft.irfft(np.log(power))[:, 25:120].argmax(axis=1)
    assert 8000 / np.median(periods) == pytest.approx(pitch, rel=0.08)
    assert power.mean(axis=0).argmax() * 8 == pytest.approx(720, rel=0.08)
