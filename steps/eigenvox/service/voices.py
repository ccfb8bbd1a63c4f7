"""One voice at a time: leave out a prompt, a voice in the background or a second person, so that they cannot match."""

from collections.abc import Sequence

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.speakers import SamplesAt
from eigenvox.backend.clustering import halves
from eigenvox.backend.segmentation import UNKNOWN, resegment
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.fbank import SHIFT_SECONDS
from eigenvox.frontend.ticks import TICKS_A_SECOND, ticks_of
from eigenvox.service.listener import BATCH_WINDOWS, Listener, Voice
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.tables.rttm import Span

OTHER_VOICE_RATIO = -2  # Two parts of a recording are two voices if their log-likelihood ratio is lower.
# They are also two voices if their levels differ by more than this. One window alone varies more.
BACKGROUND_DECIBELS, LONE_WINDOW_DECIBELS = 7, 10
TENFOLD_DECIBELS = 12  # In choosing the main voice, a second of one that is this much louder counts as ten.
PROMPT_SECONDS, PROMPT_SHARE = 5, 0.25  # Up to this much of the opening turn counts less, since it may be a prompt.
EARNEST_SHARE = 0.5  # An enrolment is refused if a second voice counts for more than this share of the first.
SAME_PERSON_RATIO = 0  # A recording joins an enrolment only if it is likelier the same person than not.
SCREENED_WINDOWS = 6  # If so many windows from start to end have one voice, the others are not looked at.


def main_voice(model: TrainedModel, samples_at: SamplesAt, gender: str) -> Voice:
    """A recording of one voice is heard whole, exactly as the recipe hears it."""
    listener, others = Listener(model, samples_at, gender), list[Array]()
    main = _spread(np.arange(len(listener.windows)), BATCH_WINDOWS)
    while (side := _two_voices(listener, main)) is not None:
        side = side if _share(listener, main[side], main[~side]) > 1 else ~side
        main, others = main[side], [*others, main[~side]]
    if not others:
        return Voice(model.hear_prepared(listener.audio, gender))
    labels = np.full(len(listener.windows), UNKNOWN)
    for label, numbers in enumerate([main, *others]):
        labels[numbers] = label
    labels = np.repeat(labels, listener.lengths)
    # What either the windows or the HMM give to another voice is left out.
    turns = listener.turns((labels > 0) | (resegment(listener.speech, labels) > 0))
    kept = np.array([tick for is_other, span in turns if not is_other for tick in ticks_of(span)], int)
    recording = listener.hear(kept, gender).recording
    rival = max(others, key=lambda numbers: _share(listener, numbers, main))
    rivalry = _share(listener, rival, main)
    if rivalry > EARNEST_SHARE and model.calibration and recording.speech_seconds:
        # Windows that are normalised together also tell one person's two rooms apart, so the rival is heard alone.
        test = listener.hear(listener.ticks_in(rival), gender).recording
        rivalry *= _ratio(model, recording, test, gender) < OTHER_VOICE_RATIO
    return Voice(recording, tuple(span for is_other, span in turns if is_other), rivalry)


def require_no_rival(heard: Sequence[tuple[str, Voice]]) -> None:
    """One short answer after a prompt is no reason to refuse, so the recordings are weighed together."""
    seconds = np.array([voice.recording.speech_seconds for _, voice in heard])
    if seconds @ [voice.rivalry for _, voice in heard] > EARNEST_SHARE * seconds.sum():
        names = ", ".join(name for name, voice in heard if voice.rivalry > EARNEST_SHARE)
        raise EigenvoxError(
            f"two people speak at length in {names}. Enrol one of them with --start and --end: "
            "`eigenvox diarize` says who speaks when"
        )


def odd_ones(model: TrainedModel, recordings: Sequence[tuple[str, Recording]], gender: str) -> list[int]:
    """The places of the recordings that are not of the person who speaks most. Two people in earnest are refused."""
    if not model.calibration or len(recordings) < 2:
        return []
    tests = [_as_test(model, [recording], gender) for _, recording in recordings]
    ratios = model.judge(model.enroll([recording for _, recording in recordings], gender), tests, gender).scores
    # Recordings are grouped by whom they resemble. A very high ratio says no more of that than a high one.
    resemblances = np.tanh((ratios + ratios.T) / 8)
    main, odd = np.arange(len(recordings)), list[int]()
    while len(main) > 1:
        side = halves(resemblances[np.ix_(main, main)])
        fewer, most = sorted([main[side], main[~side]], key=lambda group: sum(tests[n].speech_seconds for n in group))
        speaker = model.pool([recordings[n][1] for n in most], gender)
        rest = _as_test(model, [recordings[n][1] for n in fewer], gender)
        if (ratio := _ratio(model, speaker, rest, gender)) >= SAME_PERSON_RATIO:
            break
        if ratio < OTHER_VOICE_RATIO and rest.speech_seconds > EARNEST_SHARE * speaker.speech_seconds:
            one, other = (", ".join(recordings[n][0] for n in group) for group in (most, fewer))
            raise EigenvoxError(f"these are two people, so enrol each alone: one in {one}, and another in {other}")
        main, odd = most, [*odd, *fewer.tolist()]
    return sorted(odd)


def described(spans: Sequence[Span]) -> str:
    times = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in spans[:5]) + ", ..." * (len(spans) > 5)
    return f"{sum(end - start for start, end in spans):.1f} s of another voice ({times})"


def _two_voices(listener: Listener, numbers: Array) -> Array | None:
    """If these windows hold two voices, whether each belongs to the one."""
    if len(numbers) < 2:
        return None
    levels = np.array([_decibels(listener, [number]) for number in numbers])
    side = halves(levels[:, None])
    is_lone = min(side.sum(), (~side).sum()) == 1
    if abs(levels[side].mean() - levels[~side].mean()) > (LONE_WINDOW_DECIBELS if is_lone else BACKGROUND_DECIBELS):
        return side
    if not listener.model.calibration:
        return None
    if len(numbers) > SCREENED_WINDOWS and _by_sound(listener, _spread(numbers, SCREENED_WINDOWS)) is None:
        return None
    return _by_sound(listener, numbers)


def _by_sound(listener: Listener, numbers: Array) -> Array | None:
    """The first window is also tried alone, since a prompt hardly sways the main direction of a long recording."""
    model, gender, observed = listener.model, listener.gender, listener.observe(numbers)
    seconds = (
        np.array([listener.speech.is_spoken[listener.windows[number]].sum() for number in numbers]) * SHIFT_SECONDS
    )

    def part(is_member: Array) -> Recording | None:
        stacks = [[each for place, each in observations.items() if is_member[place]] for observations in observed]
        windows = Recording(list(map(np.array, stacks)), seconds[is_member].sum())
        return _as_test(model, [windows], gender) if all(stacks) and windows.speech_seconds else None

    for side in (halves(listener.vectors(observed, len(numbers))), numbers == numbers[0]):
        one, other = part(side), part(~side)
        if one and other and _ratio(model, one, other, gender) < OTHER_VOICE_RATIO:
            return side
    return None


def _as_test(model: TrainedModel, recordings: Sequence[Recording], gender: str) -> Recording:
    """With one observation for each system, as if they had been heard as one."""
    pooled = model.pool(recordings, gender)
    return Recording([stack.mean(axis=0, keepdims=True) for stack in pooled.observations], pooled.speech_seconds)


def _ratio(model: TrainedModel, speaker: Recording, test: Recording, gender: str) -> float:
    return float(model.judge(model.enroll([speaker], gender), [test], gender).scores[0, 0])


def _share(listener: Listener, one: Array, other: Array) -> float:
    """How much the voice in some windows counts, as a share of the voice in others."""

    def length(numbers: Array) -> float:
        lengths = listener.lengths[numbers]
        opening = min(lengths[numbers == np.arange(len(numbers))].sum(), PROMPT_SECONDS * TICKS_A_SECOND)
        return float(lengths.sum() - (1 - PROMPT_SHARE) * opening)

    # A few decibels say nothing of who is meant to be heard, and many say much, so the difference is squared.
    louder = (_decibels(listener, one) - _decibels(listener, other)) / TENFOLD_DECIBELS
    return length(one) / length(other) * 10 ** (louder * abs(louder))


def _decibels(listener: Listener, numbers: Sequence[int] | Array) -> float:
    energies = np.concatenate([listener.speech.energies[listener.windows[number]] for number in numbers])
    return float(10 * np.log10(energies.mean()))


def _spread(numbers: Array, most: int) -> Array:
    return numbers[np.linspace(0, len(numbers) - 1, min(len(numbers), most)).round().astype(int)]
