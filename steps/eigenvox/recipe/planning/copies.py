"""Copies of utterances that the recipe makes for itself: cut short, or passed through a simulated channel."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from eigenvox.recipe.planning.corpus import Part


class Copy(NamedTuple):
    """A line of the table that make_copies.py reads."""

    source: str
    seconds: float  # kept from its start
    change: str = "none"  # or "channel", or the milder "session"
    number: int = 0  # Copies with the same number go through the same channel.


class CopiedPart(Part):
    """The data directory that make_copies.py will write, as the planner knows it beforehand."""

    def __init__(self, label: str, source: Part, copies: Mapping[str, Copy]) -> None:
        super().__init__(Path(), facts=source.facts)
        self.label, self.source, self.copies = label, source, copies
        self.has_channels = any(copy.change == "channel" for copy in copies.values())

    def has(self, table: str) -> bool:
        return table == "wav.scp"

    def table(self, name: str) -> dict[str, str]:
        return {}

    @cached_property
    def seconds(self) -> dict[str, float]:
        return {key: min(copy.seconds, self.source.seconds[copy.source]) for key, copy in sorted(self.copies.items())}
