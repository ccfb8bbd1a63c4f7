"""Kaldi's scp files, which say where each matrix or vector is stored."""

import re
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.tables.matrices import read_array
from eigenvox.tables.specifiers import open_file, open_input

ROW_OVERSHOOT = 3  # Kaldi's allowance for ranges that were worked out from times.


def split_entry(entry: str) -> tuple[str, int, str]:
    """The name, offset and ranges of `file`, `file:offset` or `command |`, with or without `[ranges]`."""
    ranges = ""
    if entry.endswith("]") and "[" in entry:
        entry, _, ranges = entry[:-1].rpartition("[")
    name, colon, offset = entry.rpartition(":")
    return (name, int(offset), ranges) if colon and offset.isdecimal() and len(offset) < 19 else (entry, 0, ranges)


def read_script(name: str) -> Iterator[tuple[int, str, str]]:
    """The number, key and entry of each line."""
    with open_input(name) as stream:
        try:
            lines = TextIOWrapper(stream, encoding="utf-8-sig")
            for number, line in enumerate(lines, 1):
                fields = line.split(maxsplit=1)
                if len(fields) == 1:
                    raise EigenvoxError(f"{name}:{number}: expected `key file:offset`, found {line[:80]!r}")
                if fields:
                    yield number, fields[0], fields[1].rstrip()
            lines.detach()
        except UnicodeDecodeError:
            raise EigenvoxError(f"{name} is not UTF-8 text: if it is an archive, read it as ark:") from None


class Fetcher:
    """Reads entries, keeping the last archive open and the last matrix that was cut into ranges."""

    def __init__(self) -> None:
        self._open: tuple[str, BufferedReader] | None = None
        self._whole: tuple[tuple[str, int], Array] | None = None

    def fetch(self, entry: str) -> Array:
        name, offset, ranges = split_entry(entry)
        if not ranges:
            return self._read(name, offset)
        if self._whole is None or self._whole[0] != (name, offset):
            self._whole = (name, offset), self._read(name, offset)
        return _cut(self._whole[1], ranges)

    def _read(self, name: str, offset: int) -> Array:
        if name.endswith("|"):
            with open_input(name) as stream:
                return read_array(stream)
        if self._open is None or self._open[0] != name:
            self.close()
            self._open = name, open_file(name)
        try:
            self._open[1].seek(offset)
        except OSError:
            raise EigenvoxError(f"cannot go to byte {offset} of {name}") from None
        return read_array(self._open[1])

    def close(self) -> None:
        if self._open:
            self._open[1].close()
        self._open = None

    __del__ = close


def _cut(array: Array, ranges: str) -> Array:
    parts = ranges.replace(" ", "").split(",")
    slices = []
    for part, size, overshoot in zip(parts, array.shape, (ROW_OVERSHOOT, 0), strict=False):
        if part == ":":
            slices.append(slice(None))
        elif ends := re.fullmatch(r"(\d{1,10}):(\d{1,10})", part):
            first, last = map(int, ends.groups())
            if first <= last < size + overshoot and first < size:
                slices.append(slice(first, last + 1))
    if len(slices) != len(parts):
        raise EigenvoxError(f"the range [{ranges}] does not fit the shape {array.shape}; ends are inclusive")
    return array[tuple(slices)].copy()
