"""Check speech.ctm and the phone alignments, and give each utterance its own marks."""

from collections.abc import Iterable
from pathlib import Path

from eigenvox.checks.faults import Findings, some
from eigenvox.checks.timeline import Timeline
from eigenvox.checks.utterances import Part, Utterance
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.timing import Span
from eigenvox.tables.alignments import ONLY_CHANNEL, Track, Tracks, class_of, read_class_map, read_tracks
from eigenvox.tables.datadir import phone_source
from eigenvox.tables.segments import OVERSHOOT_SECONDS, SIDES

Sides = dict[str, tuple[str, int]]  # the file and channel under which a CTM knows a recording


def check_speech_marks(data: Path, parts: Iterable[Part], findings: Findings) -> None:
    """An utterance takes its marks from the speech.ctm of its own part, or else from the one at the top."""
    common = data / "speech.ctm"
    common_tracks = _read(common, findings) if common.exists() else {}
    is_used = False
    for part in parts:
        marks = _cut(common_tracks, part, _sides(part, findings), findings) if common_tracks else {}
        is_used |= bool(marks)
        if (path := part.listing.directory / "speech.ctm").exists():
            marks |= _cut_file(path, _read(path, findings), part, findings)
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
    if phones := _cut_file(path, tracks, train, findings):
        train.alignments["phones.ctm"] = phones
    findings.note("Training utterances with no phones", sorted(train.utterances.keys() - phones.keys()))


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


def _cut_file(path: Path, tracks: Tracks, part: Part, findings: Findings) -> dict[str, list[Span]]:
    listing, sides = part.listing, _sides(part, findings)
    files = {file for file, _ in sides.values()}
    unknown = sorted(tracks.keys() - listing.utterances.lines.keys() - listing.sources.lines.keys() - files)
    if unknown and len(unknown) == len(tracks) and listing.utterances.lines:
        findings.fault(path, 0, f"none of its names ({some(unknown)}) is an utterance or a recording")
    else:
        findings.note(f"Unknown names in {listing.directory.name}/{path.name} are ignored", unknown)
    return _cut(tracks, part, sides, findings)


def _sides(part: Part, findings: Findings) -> Sides:
    table = findings.table(part.listing.directory / "reco2file_and_channel")
    return {key: (value.split()[0], _number(value.split()[-1])) for key, value in table.values.items()}


def _number(channel: str, first: int = 1) -> int:
    return int(channel) + 1 - first if channel in tuple("0123456789") else SIDES.get(channel.upper(), 0)


def _cut(tracks: Tracks, part: Part, sides: Sides, findings: Findings) -> dict[str, list[Span]]:
    timelines: dict[int, Timeline] = {}
    alignments = {}
    for key, utterance in part.utterances.items():
        name, track = _track_of(key, utterance, tracks, sides, findings)
        if track is None:
            continue
        length = utterance.end - utterance.start
        start, extent = (0.0, length) if name == key else (utterance.start, utterance.probe.seconds)
        if id(track) not in timelines:
            timelines[id(track)] = Timeline(_in_range(track, name, extent, findings))
        if spans := timelines[id(track)].cut(start, length):
            alignments[key] = spans
    return alignments


def _track_of(
    key: str, utterance: Utterance, tracks: Tracks, sides: Sides, findings: Findings
) -> tuple[str, Track | None]:
    recording = utterance.segment.recording if utterance.segment else key
    file, side = sides.get(recording, (recording, utterance.channel))
    name = next((name for name in (key, recording) if name in tracks), file)
    if not (channels := tracks.get(name)):
        return name, None
    *_, last = channels.values()
    has_two_sides = utterance.probe.distinct_channels or name not in (key, recording)
    # Aligners write channel 1 for every utterance, whichever side it came from.
    is_by_utterance = name == key and (key != recording or ONLY_CHANNEL in channels)
    if len(channels) == 1 and (is_by_utterance or not has_two_sides):
        return name, last
    if not side:
        problem = f"{name} has marks on the channels {some(list(channels))}, but {key} is on no chosen one"
        findings.fault(last.path, last.lines[0], f"{problem}: keep the marks of one channel")
        return name, None
    first = 0 if "0" in channels else 1
    return name, next((track for channel, track in channels.items() if _number(channel, first) == side), None)


def _in_range(track: Track, name: str, seconds: float, findings: Findings) -> list[Span]:
    limit = seconds + OVERSHOOT_SECONDS
    spans = [span for span in track.spans if span.end <= limit]
    if len(spans) < len(track.spans):
        line, span = next(pair for pair in zip(track.lines, track.spans, strict=True) if pair[1].end > limit)
        findings.fault(track.path, line, f"a mark ends at {span.end:g} s, but {name} lasts {seconds:g} s")
    return spans
