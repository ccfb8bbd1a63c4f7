"""Kaldi's text tables: a key, white space and a value on each line."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from eigenvox.errors import EigenvoxError
from eigenvox.store.files import write_text


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            for number, line in enumerate(stream, 1):
                if stripped := line.strip():
                    yield number, stripped
    except UnicodeDecodeError:
        raise EigenvoxError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_table(path: Path) -> dict[str, str]:
    """Each key with the rest of its line, which is empty in a plain list."""
    table: dict[str, str] = {}
    for number, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in table:
            raise EigenvoxError(f"{path}:{number}: {key} is listed twice")
        table[key] = rest[0] if rest else ""
    return table


def read_groups(path: Path) -> dict[str, list[str]]:
    """A table such as spk2utt."""
    return {key: members.split() for key, members in read_table(path).items()}


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Sorted by code point, which for UTF-8 is the byte order that Kaldi asks for."""
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def write_groups(path: Path, groups: Mapping[str, Iterable[str]]) -> None:
    write_table(path, {key: " ".join(members) for key, members in groups.items()})


def invert(table: Mapping[str, str]) -> dict[str, list[str]]:
    """From utt2spk to spk2utt."""
    groups: dict[str, list[str]] = {}
    for key in sorted(table):
        groups.setdefault(table[key], []).append(key)
    return groups
