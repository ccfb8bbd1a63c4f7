import sys
from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.signal import fftconvolve

from eigenvox.frontend.nonspeech import Muted, find_nonspeech, nonspeech_share
from eigenvox.options import from_texts
from eigenvox.settings import NonspeechSettings
from eigenvox.store.versions import FORMAT_2_SETTINGS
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


def in_a_hall(samples, seconds=1):
    """`seconds` is the time that an echo takes to fall by 60 dB."""
    decay = np.logspace(0, -3, seconds * RATE)
    heard = fftconvolve(samples, np.random.default_rng(0).standard_normal(len(decay)) * decay).astype(np.float32)
    return 1000 * heard / heard.std()


def drawl(pitch, bandwidth, pace):
    """Long vowels on a nearly level pitch, with one formant that glides."""
    pitches, formant = pitch * (1 + 0.05 * np.sin(3 * TIME)), 1100 + 700 * np.sin(pace * TIME)
    vowel = sum(sine(n * pitches) / (1 + ((n * pitches - formant) / bandwidth) ** 2) for n in range(1, 3700 // pitch))
    vowel *= np.maximum(np.sin(2 * pace * TIME) + 0.7, 0)
    return (1000 * vowel / vowel.std() + np.random.default_rng(0).normal(0, 10, len(TIME))).astype(np.float32)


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


@pytest.mark.parametrize("seed", range(6))
def test_reverberant_speech_is_kept(seed):
    assert not len(find_nonspeech(in_a_hall(speech(seed)), SETTINGS))


@pytest.mark.parametrize(("pitch", "bandwidth", "pace"), [(300, 200, 3), (350, 150, 2), (350, 120, 5)])
def test_a_slow_high_voice_is_neither_music_nor_a_tone(pitch, bandwidth, pace):
    assert not len(find_nonspeech(drawl(pitch, bandwidth, pace), SETTINGS))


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


@pytest.fixture(scope="module")
def medley():
    """Three minutes, much of it near the limits, so that a small change to the detector moves some boundary."""
    hiss = np.random.default_rng(0).normal(0, 110, len(TIME))
    sounds = [1000 * sound / sound.std() + hiss for sound in SOUNDS.values()]
    parts = [
        (sound, speech(n), in_a_hall(speech(n)) / 3, drawl(350, 60 + 20 * n, 2 + n)) for n, sound in enumerate(sounds)
    ]
    parts += [
        (speech(n)[: (n + 3) * RATE // 5], 100 * n * SOUNDS[name][: n * RATE // 8])
        for n in range(1, 11)
        for name in ("beep", "buzzer")
    ]
    parts += [(speech(n)[: n * RATE // 8], 500 * SOUNDS["buzzer"][: 2 * RATE]) for n in range(4, 14)]
    return np.concatenate([part for group in parts for part in group], dtype=np.float32)


FORMAT_2 = from_texts(
    NonspeechSettings,
    FORMAT_2_SETTINGS | {"sample_rate": str(RATE), "tone_purity": "20", "noise_change": "2.1", "music_change": "4"},
)
# The boundaries that release 0.2.0 finds in the medley, in hops of 24 ms.
RELEASED_HOPS = """0 168 451 959 1396 1428 1434 1457 1458 1468 1475 1516 1521 1544 1546 1556 1590 1729 1927 2486
    2896 2913 2914 2921 2953 2965 2967 2973 2975 2981 3001 3017 3055 3206 3663 3669 3750 3756 3822
    3971 4211 4364 4534 4711 5382 5388 5462 5481 5575 5598 5718 5744 5883 5916 6079 6115 6298 6341
    6424 6460 6546 6594 6688 6724 6822 6874 6976 7021 7121 7182 7276 7781 7836 7910 7962 8045 8097
    8175 8239 8313 8389 8462 8528 8614"""


def test_a_model_of_format_2_mutes_what_its_release_did(medley):
    hops = find_nonspeech(medley, FORMAT_2).ravel() / 0.024
    assert hops == pytest.approx(list(map(int, RELEASED_HOPS.split())))


@pytest.mark.parametrize("name", [field.name for field in fields(NonspeechSettings) if field.name != "sample_rate"])
def test_the_detector_follows_each_setting(medley, name):
    changed = replace(FORMAT_2, **{name: 4 * getattr(FORMAT_2, name)})
    assert find_nonspeech(medley, changed).tolist() != find_nonspeech(medley, FORMAT_2).tolist()


def test_muted_audio_slices_like_the_whole():
    audio = Muted(np.arange(1.0, 101), 10, np.array([[1, 2], [5.5, 7], [9.5, 11]]))
    assert np.flatnonzero(audio[:] == 0).tolist() == [*range(10, 20), *range(55, 70), *range(95, 100)]
    np.testing.assert_array_equal(audio[15:60], audio[:][15:60])
    np.testing.assert_array_equal(audio.rest(), audio[:][audio[:] > 0])


@pytest.mark.parametrize("length", [0, 1, 500, 2400, RATE])
def test_digital_silence_of_any_length_is_no_fault(length):
    with np.errstate(all="raise", under="ignore"):
        assert not kept(np.zeros(length, np.float32)).any()
