"""Training data that the evaluation also uses."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from eigenvox.checks.faults import Findings, some
from eigenvox.checks.utterances import Part, Utterance
from eigenvox.io.recordings import open_recording

TOUCHING_SECONDS = 1e-3


def check_sharing(train: Part, evaluation: Mapping[str, Part], findings: Findings) -> None:
    """Shared audio is a fault of the training utterance. Shared speakers are a notice."""
    held_out: dict[str, list[tuple[Part, str]]] = {}
    for part in evaluation.values():
        for key, utterance in part.utterances.items():
            held_out.setdefault(utterance.probe.fingerprint, []).append((part, key))
    content = cache(_content)
    for key, ours in [item for item in train.utterances.items() if item[1].probe.fingerprint in held_out]:
        for part, other in held_out[ours.probe.fingerprint]:
            if _overlap(ours, part.utterances[other], content):
                listed = part.listing.utterances
                problem = f"{key} shares its audio with {other} ({listed.path}:{listed.lines[other]})"
                findings.at(train.listing.utterances, key, f"{problem}: leave it out of training")
                del train.utterances[key]
                break

    evaluated = set().union(*(part.speakers for part in evaluation.values()))
    if shared := sorted(train.speakers & evaluated):
        findings.notices.append(
            f"Speakers in both training and evaluation make the results look better: {len(shared)} ({some(shared)})."
        )


def _overlap(one: Utterance, other: Utterance, content: Callable[[str, int], str]) -> bool:
    if min(one.end, other.end) - max(one.start, other.start) < TOUCHING_SECONDS:
        return False
    if not one.probe.rate:
        return True  # the fingerprint of a matrix covers all of it
    first, second = (u.channel if u.probe.distinct_channels else 1 for u in (one, other))
    if _same_source(one.source, other.source):
        return first == second
    return one.probe.seconds == other.probe.seconds and content(one.source, first) == content(
        other.source, second
    )


def _same_source(one: str, other: str) -> bool:
    is_pipe = one.endswith("|") or other.endswith("|")
    return one == other or (not is_pipe and Path(one).samefile(other))


def _content(source: str, channel: int) -> str:
    digest = hashlib.sha256()
    with open_recording(source) as recording:
        for block in recording.blocks():
            digest.update(block[:, channel - 1].tobytes())
    return digest.hexdigest()
