"""Find the spans that overlap an interval of time, by binary search."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from eigenvox.frontend.timing import Span

SHORTEST_SECONDS = 5e-4  # Spans that only touch may overlap by this much through rounding.


class Timeline:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = sorted(spans)
        self.reach = list(accumulate((span.end for span in self.spans), max))

    def cut(self, start: float, length: float) -> list[Span]:
        """The parts of spans within the interval, timed from its start."""
        spans = self.spans[bisect_right(self.reach, start) : bisect_left(self.spans, (start + length,))]
        if start:
            spans = [Span(max(first - start, 0), end - start, label) for first, end, label in spans]
        clipped = (span if span.end <= length else span._replace(end=length) for span in spans)
        return [span for span in clipped if span.end - span.start > SHORTEST_SECONDS]
