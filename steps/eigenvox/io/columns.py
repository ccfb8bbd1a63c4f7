"""Text files of millions of lines, read and written a block of columns at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError

BLOCK_CHARACTERS = 2**16  # Small enough for a block's words to stay in the cache.
LONGEST_LINE = 2**16
END = "\0"


class Block(NamedTuple):
    """Whole lines, each ending in a newline. Its rows are the lines that hold something."""

    path: Path
    first_line: int
    text: str

    def rows(self) -> Iterator[tuple[int, str]]:
        return (
            (number, line)
            for number, line in enumerate(self.text.split("\n"), self.first_line)
            if line.strip()
        )

    def error(self, row: int, expected: str) -> EigenvoxError:
        number, line = next(islice(self.rows(), row, None))
        return EigenvoxError(f"{self.path}:{number}: expected {expected}, found {line.strip()[:100]!r}")

    def columns(
        self, count: int, expected: str, commas: bool = False, exact: bool = False
    ) -> list[list[str]]:
        """The first `count` columns. More are allowed unless `exact`."""
        text = self.text.replace(",", " ") if commas else self.text
        if not commas or ",," not in self.text:
            # One split serves where all lines have the same number of words, as the end marks show.
            words = text.replace("\n", f" {END} ").split()
            width, lines = words.index(END), text.count("\n")
            regular = len(words) == lines * (width + 1) and words[width :: width + 1].count(END) == lines
            if regular and (width == count or (width > count and not exact)):
                return [words[column :: width + 1] for column in range(count)]
        rows = [split(line, commas) for line in self.text.split("\n") if line.strip()]
        for row, fields in enumerate(rows):
            if len(fields) < count or (exact and len(fields) > count) or not all(fields[:count]):
                raise self.error(row, expected)
        return [[fields[column] for fields in rows] for column in range(count)]


def split(line: str, commas: bool) -> list[str]:
    return [field.strip() for field in line.split(",")] if commas else line.split()


def has_commas(line: str) -> bool:
    """Whether commas part the fields. Names may hold commas where white space does."""
    return "," in line and all(len(field.split()) < 2 for field in line.split(","))


def read_blocks(path: Path) -> Iterator[Block]:
    number = 1
    try:
        with path.open(encoding="utf-8-sig") as stream:
            while text := stream.read(BLOCK_CHARACTERS):
                rest = stream.readline(LONGEST_LINE)
                text += rest if rest.endswith("\n") else rest + "\n"
                if END in text:
                    raise UnicodeError
                lines = text.count("\n")
                if len(rest) == LONGEST_LINE:
                    raise EigenvoxError(f"{path}:{number + lines - 1}: the line is too long")
                if not text.isspace():
                    yield Block(path, number, text)
                number += lines
    except UnicodeError:
        raise EigenvoxError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def peek_blocks(path: Path) -> tuple[Block | None, Iterator[Block]]:
    """The first block, and all of them, from a file that may be a pipe."""
    blocks = read_blocks(path)
    first = next(blocks, None)
    return first, chain([first] if first else [], blocks)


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
