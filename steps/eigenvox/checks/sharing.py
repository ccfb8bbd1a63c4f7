"""Find what would flatter the results: audio shared with training, and trials of audio against itself."""

import hashlib
from collections.abc import Callable, Collection, Hashable
from functools import cache

import numpy as np

from eigenvox.audio.recordings import open_entry
from eigenvox.checks.faults import Findings
from eigenvox.checks.timeline import Timeline
from eigenvox.checks.trials import Protocol
from eigenvox.checks.utterances import Part, Utterance
from eigenvox.frontend.timing import Span
from eigenvox.tables.trials import Trials, rows_of

Appearance = tuple[str, float]


class Overlaps:
    """Some utterances, indexed to find those that may hold the same audio as another."""

    def __init__(self, utterances: dict[str, Utterance], others: Collection[Utterance]) -> None:
        suspected = set(map(_appearance, others))
        spans: dict[Appearance, list[Span]] = {}
        for key, utterance in utterances.items():
            if (appearance := _appearance(utterance)) in suspected:
                spans.setdefault(appearance, []).append(Span(utterance.start, utterance.end, key))
        self.timelines = {appearance: Timeline(found) for appearance, found in spans.items()}

    def suspects(self, utterance: Utterance) -> list[str]:
        """The keys of those that overlap it in time, in a recording that looks like its own."""
        timeline = self.timelines.get(_appearance(utterance))
        return [s.label for s in timeline.cut(utterance.start, utterance.end - utterance.start)] if timeline else []


def check_shared_audio(train: Part, evaluation: Collection[Part], findings: Findings) -> None:
    """The training utterance is the one at fault, so that fix_data.py drops no trial."""
    digest = cache(_digest)
    for part in evaluation:
        overlaps = Overlaps(part.utterances, train.utterances.values())
        path, _, lines = part.listing.utterances
        for key, utterance in list(train.utterances.items()) if overlaps.timelines else ():
            copies = (k for k in overlaps.suspects(utterance) if _is_same(utterance, part.utterances[k], digest))
            if copy := next(copies, None):
                problem = f"{key} shares its audio with {copy} ({path}:{lines[copy]}): leave it out of training"
                findings.at(train.listing.utterances, key, problem)
                del train.utterances[key]


def note_self_trials(enroll: Part, test: Part, protocol: Protocol, findings: Findings) -> None:
    """Count the trials whose test audio is also among the model's enrolment audio."""
    trials, overlaps = protocol.trials, Overlaps(enroll.utterances, test.utterances.values())
    if not overlaps.timelines:
        return
    models_of: dict[str, list[int]] = {}
    for model, name in enumerate(trials.models):
        for key in protocol.models.get(name, ()):
            models_of.setdefault(key, []).append(model)
    tested = [test.utterances.get(protocol.tests[name]) for name in trials.tests]
    suspects = [
        (model, place, enroll.utterances[key], utterance)
        for place, utterance in enumerate(tested)
        if utterance
        for key in overlaps.suspects(utterance)
        for model in models_of.get(key, ())
    ]
    model_index, test_index = np.array([suspect[:2] for suspect in suspects], np.int32).reshape(-1, 2).T
    rows = rows_of(Trials(trials.models, trials.tests, model_index, test_index, None), trials)
    digest = cache(_digest)
    found = {row for row, (*_, a, b) in zip(rows, suspects, strict=True) if row >= 0 and _is_same(a, b, digest)}
    names = [trials.name(row) for row in sorted(found)]
    findings.note("Trials that test a model on its own enrolment audio flatter the results", names)


def _appearance(utterance: Utterance) -> Appearance:
    """Equal for copies of a recording, and seldom otherwise."""
    return utterance.probe.fingerprint, utterance.probe.seconds


def _is_same(first: Utterance, second: Utterance, digest: Callable[[str, int], Hashable]) -> bool:
    """Whether two utterances whose recordings look alike come from the same channel of the same audio."""
    if first.source == second.source or not first.probe.rate:  # A matrix's fingerprint covers all of it.
        return _channel(first) == _channel(second)
    return digest(first.source, _channel(first)) == digest(second.source, _channel(second))


def _channel(utterance: Utterance) -> int:
    return (utterance.channel or utterance.probe.default_channel) if utterance.probe.distinct_channels else 1


def _digest(source: str, channel: int) -> bytes:
    digest = hashlib.sha256()
    with open_entry(source) as recording:
        for block in recording.blocks():
            digest.update(block[:, channel - 1].tobytes())
    return digest.digest()
