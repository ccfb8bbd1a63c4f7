"""Text files of millions of lines, read and written a block of columns at a time."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError

BLOCK_CHARACTERS = 2**16  # Small enough for a block's words to stay in the cache.
LONGEST_LINE = 2**15
END = "\0"
DELIMITERS = ",;"
EXCEL_HINT = re.compile(r'(?i)\A"?sep=."?[,;]*(?=\n)')  # a first line that tells Excel the delimiter
CONTENT = re.compile(rf"[^\s{DELIMITERS}]")


class Block(NamedTuple):
    """Some whole lines of a file, each ending in a newline. Its rows are the lines that are not blank."""

    path: Path
    first_line: int
    text: str

    def rows(self) -> Iterator[tuple[int, str]]:
        lines = enumerate(self.text.split("\n"), self.first_line)
        return ((number, line) for number, line in lines if CONTENT.search(line))

    def error(self, row: int, expected: str) -> EigenvoxError:
        number, line = next(islice(self.rows(), row, None))
        return EigenvoxError(f"{self.path}:{number}: expected {expected}, found {line.strip()[:100]!r}")

    def columns(self, count: int, expected: str, delimiter: str, exact: bool = False) -> list[list[str]]:
        """The first `count` columns. More are allowed unless `exact`."""
        if not delimiter or not any(mark in self.text for mark in ' \t"'):
            # Splitting the whole block at once is fastest. A mark at the end of each line shows whether
            # all lines have the same number of words, which this needs.
            gap = delimiter or " "
            words = self.text.replace("\n", gap + END + gap)[:-1].split(delimiter or None)
            width, lines = words.index(END), self.text.count("\n")
            regular = len(words) == lines * (width + 1) and words[width :: width + 1].count(END) == lines
            if regular and (width == count or (width > count and not exact)):
                columns = [words[column :: width + 1] for column in range(count)]
                if not delimiter or all(map(all, columns)):
                    return columns
        rows = [split(line, delimiter) for _, line in self.rows()]
        for row, fields in enumerate(rows):
            words = fields[:count]
            if len(words) < count or (exact and len(fields) > count) or " ".join(words).split() != words:
                raise self.error(row, expected)
        return [[fields[column] for fields in rows] for column in range(count)]


def split(line: str, delimiter: str) -> list[str]:
    """Split a line as CSV, or at white space if there is no delimiter."""
    if not delimiter:
        return line.split()
    return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def delimiter_of(line: str) -> str:
    """A comma, a semicolon, or "" for white space. Where white space separates the fields, names may hold commas."""
    marks = (mark for mark in DELIMITERS if mark in line)
    return next((mark for mark in marks if all(len(field.split()) < 2 for field in line.split(mark))), "")


def read_blocks(path: Path) -> Iterator[Block]:
    number = 1
    try:
        with path.open(encoding="utf-8-sig") as stream:
            while text := stream.read(BLOCK_CHARACTERS):
                rest = stream.readline(LONGEST_LINE)
                text += rest if (rest or text).endswith("\n") else rest + "\n"
                if END in text:
                    raise UnicodeError
                if number == 1:
                    text = EXCEL_HINT.sub("", text, 1)
                lines = text.count("\n")
                if len(rest) == LONGEST_LINE:
                    raise EigenvoxError(f"{path}:{number + lines - 1}: the line is too long")
                if CONTENT.search(text):
                    yield Block(path, number, text)
                number += lines
    except UnicodeError:
        raise EigenvoxError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def spaced(names: Sequence[str]) -> Array:
    """Each name as bytes with a space after it, to be picked by index and joined."""
    return np.array([f"{name} ".encode() for name in names], object)


def join_rows(*columns: list[bytes]) -> bytes:
    cells = [b""] * sum(map(len, columns))
    for place, column in enumerate(columns):
        cells[place :: len(columns)] = column
    return b"".join(cells)


def format_numbers(values: Array, decimals: int) -> list[bytes]:
    """Each value in fixed point, with a newline after it."""
    magnitudes = np.abs(values, dtype=np.float64)
    if magnitudes.max() >= 10.0 ** (15 - decimals):
        return [b"%.*f\n" % (decimals, value) for value in values.tolist()]
    rest = np.rint(magnitudes * 10**decimals).astype(np.int64)
    digits = max(len(str(rest.max())), decimals + 1)
    characters = np.zeros((digits + 3, len(values)), np.uint8)
    characters[0] = ((values < 0) & (rest > 0)) * ord("-")
    characters[-decimals - 2], characters[-1] = ord("."), ord("\n")
    for place in range(digits):
        higher = rest // 10
        digit = rest - 10 * higher + ord("0")
        characters[-2 - place - (place >= decimals)] = digit * (rest > 0) if place > decimals else digit
        rest = higher
    return characters.T.tobytes().translate(None, b"\0").splitlines(keepends=True)
