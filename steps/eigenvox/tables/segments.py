"""A line of Kaldi's `segments` file: `utterance recording start end [channel]`."""

import math
from typing import NamedTuple

from eigenvox.errors import EigenvoxError

OVERSHOOT_SECONDS = 0.5
SIDES = {"A": 1, "B": 2}


class Segment(NamedTuple):
    utterance: str
    recording: str
    start: float
    end: float  # -1 is the end of the recording.
    channel: int = 0  # From 1, though the file counts from 0 as Kaldi does. 0 if none is given.


def parse_segment(line: str) -> Segment:
    fields = line.split()
    if len(fields) not in (4, 5):
        raise EigenvoxError(f"expected `utterance recording start end [channel]`, found {line[:100]!r}")
    utterance, recording, first, last, *side = fields
    try:
        start, end = float(first), float(last)
    except ValueError:
        raise EigenvoxError(f"{utterance}: times are seconds, such as 1.25, not {first} and {last}") from None
    if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
        raise EigenvoxError(f"{utterance}: needs 0 <= start < end, or an end of -1, not {first} and {last}")
    return Segment(utterance, recording, start, end, _channel(utterance, side[0]) if side else 0)


def format_segment(segment: Segment) -> str:
    """The line without its key."""
    start, end = (f"{time:.7f}".rstrip("0").rstrip(".") for time in (segment.start, segment.end))
    return f"{segment.recording} {start} {end}" + (f" {segment.channel - 1}" if segment.channel else "")


def _channel(utterance: str, field: str) -> int:
    if field.isdecimal() and len(field) < 5:
        return int(field) + 1
    if field.upper() not in SIDES:
        raise EigenvoxError(f"{utterance}: the channel is 0 or A for the first, 1 or B for the second: {field}")
    return SIDES[field.upper()]
