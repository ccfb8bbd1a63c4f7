"""Speech marks and phones, cut to the utterances that they belong to."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path

from eigenvox.checks.faults import Findings, some
from eigenvox.checks.utterances import Part, Utterance
from eigenvox.errors import EigenvoxError
from eigenvox.io.alignments import Span, Track, Tracks, class_of, read_class_map, read_tracks
from eigenvox.io.datadir import phone_source
from eigenvox.io.segments import OVERSHOOT_SECONDS, SIDES

SHORTEST_SECONDS = 5e-4


def check_speech_marks(data: Path, parts: Iterable[Part], findings: Findings) -> None:
    """A part's own speech.ctm wins over the one at the top, utterance by utterance."""
    common = data / "speech.ctm"
    common_tracks = _read(common, findings) if common.exists() else {}
    is_used = False
    for part in parts:
        marks = _cut(common_tracks, part, findings) if common_tracks else {}
        is_used |= bool(marks)
        if (own := part.listing.directory / "speech.ctm").exists():
            marks |= _cut_own(own, _read(own, findings), part, findings)
        if marks:
            part.alignments["speech.ctm"] = marks
    if common_tracks and not is_used:
        findings.notices.append("The speech.ctm at the top of the data marks none of the utterances in use.")


def check_phones(train: Part, class_maps: Iterable[Path], findings: Findings) -> None:
    if (path := phone_source(train.listing.directory)) is None:
        return
    tracks = _read(path, findings)
    for class_map in class_maps:
        with findings.reading(class_map):
            _check_classes(tracks, class_map, findings)
    if phones := _cut_own(path, tracks, train, findings):
        train.alignments["phones.ctm"] = phones
        if lacking := sorted(train.utterances.keys() - phones.keys()):
            findings.notices.append(f"Training utterances with no phones: {len(lacking)} ({some(lacking)}).")


def _read(path: Path, findings: Findings) -> Tracks:
    with findings.reading(path):
        if not (tracks := read_tracks(path, findings.fault)):
            findings.fault(path, 0, "it holds no marks: fill it or remove it")
        return tracks
    return {}


def _check_classes(tracks: Tracks, path: Path, findings: Findings) -> None:
    class_map = read_class_map(path)
    seen: set[str] = set()
    for track in (track for channels in tracks.values() for track in channels.values()):
        labels = [span.label for span in track.spans]
        for label in set(labels) - seen:
            seen.add(label)
            try:
                class_of(label, class_map)
            except EigenvoxError as error:
                findings.fault(track.path, track.lines[labels.index(label)], f"{error} {path}")


def _cut_own(path: Path, tracks: Tracks, part: Part, findings: Findings) -> dict[str, list[Span]]:
    listing = part.listing
    files = {file for file, _ in _sides(part, findings).values()}
    strangers = sorted(tracks.keys() - listing.utterances.lines.keys() - listing.sources.lines.keys() - files)
    if strangers and len(strangers) == len(tracks):
        findings.fault(path, 0, f"none of its names ({some(strangers)}) is an utterance or a recording")
    elif strangers:
        name = f"{listing.directory.name}/{path.name}"
        findings.notices.append(f"Unknown names in {name} are ignored: {len(strangers)} ({some(strangers)}).")
    return _cut(tracks, part, findings)


def _sides(part: Part, findings: Findings) -> dict[str, tuple[str, str]]:
    """Kaldi's names for a recording in a CTM: a file and a channel."""
    table = Findings().table(part.listing.directory / "reco2file_and_channel")
    return {key: (value.split()[0], value.split()[-1]) for key, value in table.values.items()}


def _cut(tracks: Tracks, part: Part, findings: Findings) -> dict[str, list[Span]]:
    sides = _sides(part, findings)
    timelines: dict[int, Timeline] = {}
    alignments = {}
    for key, utterance in part.utterances.items():
        recording = utterance.segment.recording if utterance.segment else key
        file, side = sides.get(recording, (recording, ""))
        name = next((name for name in (key, recording, file) if name in tracks), None)
        if name is None:
            continue
        channels = tracks[name]
        if name not in (key, recording):
            track = channels.get(side)
        elif len(channels) > 1 and not utterance.channel:
            track = channels.get(side)
            if track is None:
                first = list(channels.values())[1]
                problem = f"{name} has marks for channels {some(list(channels))}, but {key} has no choice of"
                findings.fault(first.path, first.lines[0], f"{problem} channel: keep the marks of one")
        else:
            track = _on_channel(channels, utterance, by_utterance=name == key)
        if track is None:
            continue
        start, length = (
            (0, utterance.end - utterance.start)
            if name == key
            else (utterance.start, utterance.probe.seconds)
        )
        if id(track) not in timelines:
            timelines[id(track)] = Timeline(_in_range(track, name, length, findings))
        if spans := timelines[id(track)].cut(start, utterance.end - utterance.start):
            alignments[key] = spans
    return alignments


def _on_channel(channels: Mapping[str, Track], utterance: Utterance, by_utterance: bool) -> Track | None:
    """Aligners write channel 1 for any utterance, so the name matters only where it can tell sides apart."""
    if len(channels) == 1 and (not utterance.probe.distinct_channels or (by_utterance and "1" in channels)):
        return next(iter(channels.values()))
    if len(channels) == 1 and by_utterance and utterance.segment:
        return next(iter(channels.values()))
    first = 0 if "0" in channels else 1
    for name, track in channels.items():
        if name == str(utterance.channel - 1 + first) or SIDES.get(name.upper()) == utterance.channel:
            return track
    return None


def _in_range(track: Track, name: str, seconds: float, findings: Findings) -> list[Span]:
    limit = seconds + OVERSHOOT_SECONDS
    spans = [span for span in track.spans if span.end <= limit]
    if len(spans) < len(track.spans):
        line, span = next(pair for pair in zip(track.lines, track.spans, strict=True) if pair[1].end > limit)
        findings.fault(track.path, line, f"a mark ends at {span.end:g} s, but {name} lasts {seconds:g} s")
    return spans


class Timeline:
    """Spans that may overlap, in an order that finds those of a segment without a walk through them all."""

    def __init__(self, spans: list[Span]) -> None:
        self.spans = sorted(spans)
        self.reach = list(accumulate((span.end for span in self.spans), max))

    def cut(self, start: float, length: float) -> list[Span]:
        near = self.spans[bisect_right(self.reach, start) : bisect_left(self.spans, (start + length,))]
        moved = (
            s
            if not start and s.end <= length
            else Span(max(s.start - start, 0), min(s.end - start, length), s.label)
            for s in near
        )
        return [span for span in moved if span.end - span.start > SHORTEST_SECONDS]
