import sys

import numpy as np
import pytest

from eigenvox.frontend.nonspeech import Muted, find_nonspeech, nonspeech_share
from eigenvox.settings import NonspeechSettings
from support import ROOT

sys.path.append(str(ROOT / "local"))
import voices

RATE = voices.RATE
SETTINGS = NonspeechSettings(sample_rate=RATE)
TIME = np.arange(4 * RATE) / RATE


def speech(seed, snr=25):
    lots = np.random.default_rng(seed)
    voice, channel = voices.new_voice(lots, "fm"[seed % 2]), voices.new_channel(lots, snr)
    samples = voices.speak(lots, voice, channel, *voices.new_sentence(lots, 20)).astype(np.float32)
    return 1000 * samples / samples.std()


def sine(hertz):
    return np.sin(2 * np.pi * np.cumsum(hertz * np.ones(len(TIME))) / RATE)


def notes(choices, seconds):
    return np.random.default_rng(len(choices)).choice(choices, 100)[(TIME / seconds).astype(int)]


PULSE, KEYED = 1.02 + np.sin(25 * TIME), TIME % 0.2 < 0.1
ROOTS = notes([196, 220, 262, 294, 330], 0.5)
SOUNDS = {
    "beep": sine(1000),
    "pulsing tone": sine(440) * PULSE,
    "sweep": sine(300 + 700 * TIME),
    "DTMF": (sine(notes([697, 770, 852, 941], 0.2)) + sine(notes([1209, 1336, 1477], 0.2))) * KEYED,
    "buzzer": np.sign(sine(200)) * PULSE,
    "pulsing noise": np.random.default_rng(0).standard_normal(len(TIME)) * PULSE,
    "chords": sum(sine(ROOTS * note * n) / n for note in (1, 1.26, 1.5) for n in range(1, 8))
    * np.exp(-3 * (TIME % 0.5)),
}


def kept(samples):
    return Muted(samples, RATE, find_nonspeech(samples, SETTINGS))[:]


@pytest.mark.parametrize("snr", [10, 30])
def test_speech_is_kept(snr):
    shares = [np.square(kept(own)).sum() / np.square(own).sum() for own in (speech(seed, snr) for seed in range(12))]
    assert min(shares) > 0.97


@pytest.mark.parametrize("name", SOUNDS)
def test_other_sounds_go_alone_or_between_speech(name):
    sound, words = (1000 * SOUNDS[name] / SOUNDS[name].std()).astype(np.float32), speech(1)
    assert not kept(sound).any()
    before, between, after = np.split(kept(np.concatenate([words, sound, words])), [len(words), -len(words)])
    assert np.square(between).sum() < 0.2 * np.square(sound).sum()
    assert min(np.square(before).sum(), np.square(after).sum()) > 0.9 * np.square(words).sum()


def test_a_beep_is_found_to_within_a_few_frames_and_counts_as_its_share():
    samples = np.concatenate([3000 * sine(1000)[:RATE], speech(2)], dtype=np.float32)
    assert find_nonspeech(samples, SETTINGS).tolist() == [[0, pytest.approx(1.08, abs=0.08)]]
    assert 0.15 < nonspeech_share(samples, SETTINGS) < 0.35
    assert nonspeech_share(speech(2), SETTINGS) == 0


def test_muted_audio_slices_like_the_whole():
    audio = Muted(np.arange(1.0, 101), 10, np.array([[1, 2], [5.5, 7], [9.5, 11]]))
    assert np.flatnonzero(audio[:] == 0).tolist() == [*range(10, 20), *range(55, 70), *range(95, 100)]
    np.testing.assert_array_equal(audio[15:60], audio[:][15:60])
    np.testing.assert_array_equal(audio.rest(), audio[:][audio[:] > 0])


@pytest.mark.parametrize("length", [0, 1, 500, 2400, RATE])
def test_digital_silence_of_any_length_is_no_fault(length):
    with np.errstate(all="raise", under="ignore"):
        assert not kept(np.zeros(length, np.float32)).any()
