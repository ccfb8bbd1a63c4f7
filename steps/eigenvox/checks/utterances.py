"""Check the utterances that train/, enroll/ or test/ lists against the audio or features themselves."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Annotated

from eigenvox.audio.recordings import LOWEST_UPSAMPLED_RATE
from eigenvox.audio.stereo import CHOOSE_CHANNEL
from eigenvox.checks.faults import Findings, Table
from eigenvox.checks.listing import Listing
from eigenvox.checks.probes import Probe
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.timing import Span
from eigenvox.options import Range
from eigenvox.sizes import FRAMES_A_SECOND
from eigenvox.tables.segments import OVERSHOOT_SECONDS, Segment

IN_SEGMENTS = "with A or B as the fifth field of `segments`"


@dataclass(frozen=True)
class Needs:
    """What the experiment asks of the data."""

    channel: Annotated[int, "the channel to read, from 1, unless segments names one; 0: none", Range(0)] = 0
    sample_rate: Annotated[int, "training audio below this rate is a fault; 0: any rate", Range(0)] = 0
    use_feats: Annotated[bool, "read feats.scp even if there is a wav.scp"] = False
    embeddings: Annotated[str, "the utterances are those of this file of embeddings, and have no audio"] = ""


@dataclass(slots=True)
class Utterance:
    source: str
    probe: Probe
    segment: Segment | None
    start: float
    end: float
    channel: int  # from 1; 0 if none was chosen
    vad: str = ""
    vad_stamp: str = ""
    speaker: str = ""
    session: str = ""


@dataclass
class Part:
    """One of train/, enroll/ and test/."""

    listing: Listing
    utterances: dict[str, Utterance]  # only those that passed the checks
    speakers: set[str] = field(default_factory=set)  # everyone in utt2spk, even with no usable utterance
    genders: dict[str, str] = field(default_factory=dict)
    alignments: dict[str, dict[str, list[Span]]] = field(default_factory=dict)  # by file name


def check_utterances(listing: Listing, probes: Mapping[str, Probe], needs: Needs, findings: Findings) -> Part:
    def probed(table: Table, key: str) -> Probe | None:
        probe = probes.get(table.values[key])
        if probe is None:
            raise EigenvoxError(
                f"{table.path}:{table.lines[key]}: {key} is in no probe file: run every job of "
                "check_audio.py again, with the same --parts and --use-feats"
            )
        if probe.error:
            findings.at(table, key, f"{key}: {probe.error}")
        return None if probe.error else probe

    sources, segments = listing.sources, listing.segments
    if listing.seconds is not None:  # Each source is a hash of an embedding.
        found = {key: Probe("", listing.seconds[key], hashed, hashed, dim=1) for key, hashed in sources.values.items()}
        return Part(listing, _matrices(sources, found, findings))
    keys = sources.values if segments is None else dict.fromkeys(s.recording for s in segments.values())
    readable = {key: probe for key in keys if (probe := probed(sources, key))}
    if not listing.is_audio:
        utterances = _matrices(sources, readable, findings)
        if vad := listing.vad:
            marks = {key: probed(vad, key) for key in utterances if key in vad.values}
            utterances = _with_vad(utterances, sources, vad, marks, findings)
        return Part(listing, utterances)

    readable = _check_rates(listing, readable, needs.sample_rate, findings)
    return Part(listing, _cut_recordings(listing, readable, needs.channel, findings))


def usual_rate(recordings: Iterable[tuple[int, float]]) -> int:
    """The highest sample rate that more than half of the audio has, from each recording's rate and seconds."""
    ordered = sorted(recordings)
    passed = list(accumulate(seconds for _, seconds in ordered))
    return ordered[bisect_left(passed, passed[-1] / 2)][0] if ordered else 0


def _check_rates(listing: Listing, probes: dict[str, Probe], rate: int, findings: Findings) -> dict[str, Probe]:
    """The recordings whose rate will do. Training mostly on upsampled audio would spoil the model."""
    part = listing.directory.name
    is_spoilt = part == "train" and usual_rate((probe.rate, probe.seconds) for probe in probes.values()) < rate
    lowest = rate if is_spoilt else min(rate, LOWEST_UPSAMPLED_RATE)
    for key, probe in probes.items():
        if probe.rate < lowest:
            problem = f"{key} is sampled at {probe.rate} Hz, below the {lowest} Hz that is needed"
            findings.at(listing.sources, key, f"{problem}: set --sample-rate {probe.rate}, or leave it out")
    upsampled = [key for key, probe in probes.items() if lowest <= probe.rate < rate]
    findings.note(f"Recordings in {part}/ that are upsampled to {rate} Hz may score worse than the others", upsampled)
    return {key: probe for key, probe in probes.items() if probe.rate >= lowest}


def _cut_recordings(
    listing: Listing, readable: dict[str, Probe], default: int, findings: Findings
) -> dict[str, Utterance]:
    utterances = {}
    entries: Mapping[str, Segment | None] = listing.segments or {}
    for key, segment in (dict.fromkeys(readable) if listing.segments is None else entries).items():
        _, recording, start, end, channel = segment or (key, key, 0, -1, 0)
        if (probe := readable.get(recording)) is None:
            continue
        channel = channel or (default if probe.channels > 1 else 0)
        if start >= probe.seconds or end > probe.seconds + OVERSHOOT_SECONDS:
            problem = f"{key} runs from {start:g} to {end:g} s, but {recording} lasts {probe.seconds:g} s"
            findings.at(listing.utterances, key, problem)
        elif channel > probe.channels:
            problem = f"{key} needs channel {channel}, but its audio has only {probe.channels}"
            findings.at(listing.utterances, key, f"{problem} (--channel counts from 1, segments from 0)")
        elif not channel and not probe.default_channel:
            findings.at(listing.utterances, key, f"{key}: {CHOOSE_CHANNEL}, or {IN_SEGMENTS}", curable=False)
        else:
            end = probe.seconds if end < 0 else min(end, probe.seconds)
            utterances[key] = Utterance(listing.sources.values[recording], probe, segment, start, end, channel)
    return utterances


def _matrices(feats: Table, readable: dict[str, Probe], findings: Findings) -> dict[str, Utterance]:
    dims = Counter(probe.dim for probe in readable.values() if probe.dim)
    usual = max(dims, key=dims.__getitem__, default=0)
    utterances = {}
    for key, probe in readable.items():
        if not probe.dim:
            findings.at(feats, key, f"{key} is a vector, not a matrix of features")
        elif probe.dim != usual:
            findings.at(feats, key, f"{key} has {probe.dim} dimensions, where most have {usual}")
        else:
            utterances[key] = Utterance(feats.values[key], probe, None, 0, probe.seconds, 0)
    return utterances


def _with_vad(
    utterances: dict[str, Utterance], feats: Table, vad: Table, marks: dict[str, Probe | None], findings: Findings
) -> dict[str, Utterance]:
    for key, utterance in utterances.items():
        if key not in vad.lines:
            findings.at(feats, key, f"{key} is not in vad.scp")
        elif (probe := marks.get(key)) is None:
            continue
        elif probe.dim:
            findings.at(vad, key, f"{key} is a matrix, not a vector of speech marks")
        elif probe.seconds != utterance.end:
            found, frames = (round(seconds * FRAMES_A_SECOND) for seconds in (probe.seconds, utterance.end))
            findings.at(vad, key, f"{key} has {found} speech marks for {frames} frames")
        else:
            utterance.vad, utterance.vad_stamp = vad.values[key], probe.stamp
    return {key: utterance for key, utterance in utterances.items() if utterance.vad}
