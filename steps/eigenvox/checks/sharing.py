"""Training data that the evaluation also uses."""

import hashlib
from collections.abc import Collection, Hashable
from functools import cache

from eigenvox.checks.faults import Findings, some
from eigenvox.checks.timeline import Timeline
from eigenvox.checks.utterances import Part, Utterance
from eigenvox.frontend.timing import Span
from eigenvox.io.recordings import open_recording


def check_shared_audio(train: Part, evaluation: Collection[Part], findings: Findings) -> None:
    """The fault is the training utterance's, so that a repair costs no trial."""
    suspected = _looks(train) & set().union(*map(_looks, evaluation))
    suspects = [
        (part, key, utterance)
        for part in (*evaluation, train)
        for key, utterance in part.utterances.items()
        if _look(utterance) in suspected
    ]
    names: dict[Hashable, set[str]] = {}
    for _, _, utterance in suspects:
        names.setdefault(_look(utterance), set()).add(utterance.source)
    content = cache(_content)

    def identity(utterance: Utterance) -> Hashable:
        look, probe = _look(utterance), utterance.probe
        channel = utterance.channel if probe.distinct_channels else 1
        is_certain = len(names[look]) == 1 or not probe.rate  # A matrix's fingerprint covers all of it.
        return (look, channel) if is_certain else content(utterance.source, channel)

    held_out: dict[Hashable, list[Span]] = {}
    for part, key, utterance in suspects:
        if part is not train:
            path, _, lines = part.listing.utterances
            span = Span(utterance.start, utterance.end, f"{key} ({path}:{lines[key]})")
            held_out.setdefault(identity(utterance), []).append(span)
    timelines = {audio: Timeline(spans) for audio, spans in held_out.items()}
    for part, key, utterance in suspects:
        timeline = timelines.get(identity(utterance)) if part is train else None
        if timeline and (shared := timeline.cut(utterance.start, utterance.end - utterance.start)):
            problem = f"{key} shares its audio with {shared[0].label}: leave it out of training"
            findings.at(train.listing.utterances, key, problem)
            del train.utterances[key]


def note_shared_speakers(train: Part, evaluation: Collection[Part], findings: Findings) -> None:
    if shared := sorted(train.speakers & set().union(*(part.speakers for part in evaluation))):
        notice = "Speakers shared between training and evaluation flatter the results"
        findings.notices.append(f"{notice}: {len(shared)} ({some(shared)}).")


def _look(utterance: Utterance) -> tuple[str, float]:
    return utterance.probe.fingerprint, utterance.probe.seconds


def _looks(part: Part) -> set[tuple[str, float]]:
    return set(map(_look, part.utterances.values()))


def _content(source: str, channel: int) -> bytes:
    digest = hashlib.sha256()
    with open_recording(source) as recording:
        for block in recording.blocks():
            digest.update(block[:, channel - 1].tobytes())
    return digest.digest()
