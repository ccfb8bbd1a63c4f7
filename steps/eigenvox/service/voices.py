"""One voice at a time: leave out a prompt, a voice in the background or a second person, so that they cannot match."""

from collections.abc import Iterator, Sequence

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.speakers import SamplesAt
from eigenvox.backend.clustering import halves
from eigenvox.backend.segmentation import UNKNOWN, resegment
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.fbank import SHIFT_SECONDS
from eigenvox.frontend.ticks import TICKS_A_SECOND
from eigenvox.options import from_texts
from eigenvox.service.listener import BATCH_WINDOWS, Listener, Voice
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.settings import VoiceSettings
from eigenvox.store.versions import VOICE_SETTINGS
from eigenvox.tables.rttm import Span


def main_voice(model: TrainedModel, samples_at: SamplesAt, gender: str) -> Voice:
    """A recording of one voice is heard whole, exactly as the recipe hears it."""
    listener, rules, others = Listener(model, samples_at, gender), _rules(model), list[Array]()
    main = _spread(np.arange(len(listener.windows)), BATCH_WINDOWS)
    while voices := _two_voices(listener, main, rules):
        main, other = voices if _share(listener, *voices, rules) > 1 else voices[::-1]
        others.append(other)
    if not others:
        return Voice(model.hear_prepared(listener.audio, gender))
    labels = np.full(len(listener.windows), UNKNOWN)
    for label, numbers in enumerate([main, *others]):
        labels[numbers] = label
    labels = np.repeat(labels, listener.lengths)
    # What either the windows or the HMM give to another voice is left out.
    is_other = (labels > 0) | (resegment(listener.speech, labels) > 0)
    return Voice(
        listener.hear(np.flatnonzero(~is_other), gender).recording,
        tuple(span for label, span in listener.turns(is_other.astype(int)) if label),
        max(_share(listener, numbers, main, rules) for numbers in others),
    )


def require_no_rival(model: TrainedModel, heard: Sequence[tuple[str, Voice]]) -> None:
    """One short answer after a prompt is no reason to refuse, so the recordings are weighed together."""
    seconds, most = np.array([voice.recording.speech_seconds for _, voice in heard]), _rules(model).rival_share
    if seconds @ [voice.rivalry for _, voice in heard] > most * seconds.sum():
        names = ", ".join(name for name, voice in heard if voice.rivalry > most)
        raise EigenvoxError(
            f"two people speak at length in {names}. Enrol one of them with --start and --end: "
            "`eigenvox diarize` says who speaks when"
        )


def odd_ones(model: TrainedModel, recordings: Sequence[tuple[str, Recording]], gender: str) -> list[int]:
    """The places of the recordings that are not of the person who speaks most. Two people in earnest are refused."""
    if not model.calibration or len(recordings) < 2:
        return []
    rules, tests = _rules(model), [_as_test(model, [recording], gender) for _, recording in recordings]
    ratios = model.judge(model.enroll([recording for _, recording in recordings], gender), tests, gender).scores
    # Recordings are grouped by whom they resemble. A very high ratio says no more of that than a high one.
    resemblances = np.tanh((ratios + ratios.T) / 8)
    main, odd = np.arange(len(recordings)), list[int]()
    while len(main) > 1:
        side = halves(resemblances[np.ix_(main, main)])
        fewer, most = sorted([main[side], main[~side]], key=lambda group: sum(tests[n].speech_seconds for n in group))
        speaker = model.pool([recordings[n][1] for n in most], gender)
        rest = _as_test(model, [recordings[n][1] for n in fewer], gender)
        if _ratio(model, speaker, rest, gender) >= -rules.voice_ratio:
            break
        if rest.speech_seconds > rules.rival_share * speaker.speech_seconds:
            one, other = (", ".join(recordings[n][0] for n in group) for group in (most, fewer))
            raise EigenvoxError(f"these are two people, so enrol each alone: one in {one}, and another in {other}")
        main, odd = most, [*odd, *fewer.tolist()]
    return sorted(odd)


def described(spans: Sequence[Span]) -> str:
    times = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in spans[:5]) + ", ..." * (len(spans) > 5)
    return f"{sum(end - start for start, end in spans):.1f} s of another voice ({times})"


def _rules(model: TrainedModel) -> VoiceSettings:
    return from_texts(VoiceSettings, VOICE_SETTINGS | model.manifest.settings[model.manifest.systems[0]])


def _two_voices(listener: Listener, numbers: Array, rules: VoiceSettings) -> tuple[Array, Array] | None:
    """The windows of each, if these hold two."""
    if len(numbers) < 2:
        return None
    model, gender = listener.model, listener.gender

    def ratio_alone(one: Array, other: Array) -> float:
        """Windows that are normalised together also tell one person's two rooms apart, so each part is heard alone."""
        speaker, test = (listener.hear(listener.rows(part), gender).recording for part in (one, other))
        return _ratio(model, speaker, test, gender) if model.calibration and speaker.speech_seconds else 0

    is_loud = halves(np.array([[_decibels(listener, [number])] for number in numbers]))
    one, other = numbers[is_loud], numbers[~is_loud]
    is_behind = abs(_decibels(listener, one) - _decibels(listener, other)) > rules.background_decibels
    is_enough = min(_seconds(listener, one), _seconds(listener, other)) >= rules.least_voice_seconds
    if is_behind and is_enough and ratio_alone(one, other) < rules.voice_ratio:
        return one, other
    if not model.calibration:
        return None
    screened = _spread(numbers, rules.screened_windows)
    if len(screened) < len(numbers) and all(ratio > 0 for ratio, *_ in _cuts(listener, screened, rules)):
        return None
    for ratio, one, other in _cuts(listener, numbers, rules):
        # A prompt is too short to be judged alone.
        is_prompt = any(_prompt_ticks(listener, part, rules) == listener.lengths[part].sum() for part in (one, other))
        if is_prompt and ratio < -rules.prompt_ratio:
            return one, other
        if ratio < -rules.voice_ratio and ratio_alone(one, other) < -rules.voice_ratio:
            return one, other
    return None


def _cuts(listener: Listener, numbers: Array, rules: VoiceSettings) -> Iterator[tuple[float, Array, Array]]:
    """Ways to part these windows in two: the ratio between the parts, and the parts.

    The first window is also tried alone, since a prompt hardly sways the main direction of a long recording.
    """
    model, gender, observed = listener.model, listener.gender, listener.observe(numbers)

    def part(is_member: Array) -> Recording | None:
        stacks = [[each for place, each in observations.items() if is_member[place]] for observations in observed]
        windows = Recording(list(map(np.array, stacks)), _seconds(listener, numbers[is_member]))
        is_enough = all(stacks) and windows.speech_seconds >= rules.least_voice_seconds
        return _as_test(model, [windows], gender) if is_enough else None

    for side in (halves(listener.vectors(observed, len(numbers))), numbers == numbers[0]):
        if (one := part(side)) and (other := part(~side)):
            yield _ratio(model, one, other, gender), numbers[side], numbers[~side]


def _as_test(model: TrainedModel, recordings: Sequence[Recording], gender: str) -> Recording:
    """With one observation for each system, as if they had been heard as one."""
    pooled = model.pool(recordings, gender)
    return Recording([stack.mean(axis=0, keepdims=True) for stack in pooled.observations], pooled.speech_seconds)


def _ratio(model: TrainedModel, speaker: Recording, test: Recording, gender: str) -> float:
    return float(model.judge(model.enroll([speaker], gender), [test], gender).scores[0, 0])


def _share(listener: Listener, one: Array, other: Array, rules: VoiceSettings) -> float:
    """How much the voice in some windows counts, as a share of the voice in others."""
    length, other_length = (
        listener.lengths[part].sum() - (1 - rules.prompt_share) * _prompt_ticks(listener, part, rules)
        for part in (one, other)
    )
    # A few decibels say nothing of who is meant to be heard, and many say much, so the difference is squared.
    louder = (_decibels(listener, one) - _decibels(listener, other)) / rules.tenfold_decibels
    return float(length / other_length * 10 ** (louder * abs(louder)))


def _prompt_ticks(listener: Listener, numbers: Array, rules: VoiceSettings) -> float:
    """How much of these windows opens the recording, and so may be a prompt."""
    opening = listener.lengths[numbers][numbers == np.arange(len(numbers))].sum()
    return float(min(opening, rules.prompt_seconds * TICKS_A_SECOND))


def _seconds(listener: Listener, numbers: Array) -> float:
    return float(listener.speech.is_spoken[listener.rows(numbers)].sum() * SHIFT_SECONDS)


def _decibels(listener: Listener, numbers: Sequence[int] | Array) -> float:
    return float(10 * np.log10(listener.speech.powers[listener.rows(numbers)].mean()))


def _spread(numbers: Array, most: int) -> Array:
    return numbers[np.linspace(0, len(numbers) - 1, min(len(numbers), most)).round().astype(int)]
