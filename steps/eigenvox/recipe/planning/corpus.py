"""The tables of a data directory, read on first use."""

import shutil
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from eigenvox.checks.listing import GUESSED_SECONDS, PARTS
from eigenvox.sizes import Audio
from eigenvox.store.files import read_json
from eigenvox.tables.sources import is_slow_to_decode
from eigenvox.tables.text import read_groups, read_table

SOURCE_TABLES = ("wav.scp", "segments", "feats.scp", "vad.scp", "speech.ctm")
CACHE_SHARE = 4  # Decoded audio may take one part in this many of the free disk.
LABEL_TABLES = ("utt2spk", "utt2session", "spk2gender")


class Part:
    """One Kaldi data directory. `facts` are what stage 0 found out about it, and `original` is where.

    `role` is train, enroll or test for a part of a corpus, and `is_dev` says that the corpus is that of --dev.
    """

    def __init__(
        self,
        directory: Path,
        role: str = "",
        facts: Mapping[str, Any] | None = None,
        original: Path = Path(),
        is_dev: bool = False,
    ) -> None:
        self.directory, self.role, self.facts = directory, role, facts or {}
        self.original, self.is_dev, self.label = original, is_dev, f"dev_{role}" if is_dev else role

    def has(self, table: str) -> bool:
        return (self.directory / table).exists()

    def paths(self, *tables: str) -> list[Path]:
        return [self.directory / table for table in tables]

    def table(self, name: str) -> dict[str, str]:
        return read_table(self.directory / name) if self.has(name) else {}

    @cached_property
    def seconds(self) -> dict[str, float]:
        known = self.table("utt2dur")
        keys = self.segments or self.sources or self.table("feats.scp") or known or self.speaker_of
        return {key: float(known.get(key, GUESSED_SECONDS)) for key in sorted(keys)}

    @cached_property
    def speaker_of(self) -> dict[str, str]:
        return self.table("utt2spk")

    @cached_property
    def session_of(self) -> dict[str, str]:
        return {key: key for key in self.seconds} | self.table("utt2session")

    @cached_property
    def gender_of(self) -> dict[str, str]:
        return self.table("spk2gender")

    @cached_property
    def sources(self) -> dict[str, str]:
        return self.table("wav.scp")

    @cached_property
    def segments(self) -> dict[str, str]:
        return self.table("segments")

    @cached_property
    def by_recording(self) -> list[str]:
        """The utterances in an order in which few jobs have to decode the same recording."""
        return sorted(self.seconds, key=self.recording_of)

    @cached_property
    def longest_recording(self) -> float:
        return max([0, *self.seconds.values(), *(float(line.split()[2]) for line in self.segments.values())])

    @cached_property
    def slow_share(self) -> float:
        """The share of the recordings that are slow to decode."""
        sources = self.sources.values()
        return sum(map(is_slow_to_decode, sources)) / max(len(sources), 1)

    def cache_with_room(self, cache: Path | None, rate: int, disk: Path) -> dict[str, Path]:
        """The option that keeps decoded audio in `cache`, if there is room for it."""
        size = 4 * rate * sum(self.seconds.values()) * self.slow_share
        return {"cache": cache} if cache and self.sources and CACHE_SHARE * size < shutil.disk_usage(disk).free else {}

    def audio(self, keys: Iterable[str] | None = None) -> Audio:
        """How much there is of these utterances, or of all."""
        seconds = self.seconds if keys is None else self.weights(keys)
        return Audio(sum(seconds.values()), self.longest_recording, self.slow_share)

    def recording_of(self, key: str) -> str:
        return self.segments[key].split()[0] if key in self.segments else key

    def up_to(self, limit: float, keys: list[str]) -> list[str]:
        """The first keys that together last `limit` seconds."""
        return keys[: bisect_left(list(accumulate(self.seconds[key] for key in keys)), limit) + 1]

    def weights(self, keys: Iterable[str]) -> dict[str, float]:
        return {key: self.seconds[key] for key in keys}


class Corpus:
    """What stage 0 wrote."""

    def __init__(self, checked: Path, is_dev: bool = False, data: Path = Path()) -> None:
        self.directory, self.summary = checked, read_json(checked / "summary.json")
        self.parts = {
            name: Part(checked / name, name, facts, data / name, is_dev)
            for name, facts in self.summary["parts"].items()
        }

    @cached_property
    def models(self) -> dict[str, list[str]]:
        """Those that some trial uses."""
        enroll = self.parts["enroll"]
        tried = enroll.table("tried")
        return {model: keys for model, keys in read_groups(enroll.directory / "spk2utt").items() if model in tried}


def corpus_files(data: Path, parts: Iterable[str] = PARTS, embeddings: str = "") -> list[Path]:
    """Every file of a --data directory that stage 0 reads."""
    tables = (
        *SOURCE_TABLES,
        *LABEL_TABLES,
        "phones.ctm",
        "phones.mlf",
        *([embeddings, "utt2dur"] if embeddings else []),
    )
    files = [data / "trials", data / "speech.ctm", *(data / part / name for part in parts for name in tables)]
    return [*files, *sorted(data.glob("conditions/*")), *sorted(data.glob("train/phones/**/*"))]
