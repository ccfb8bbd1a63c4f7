"""Gather faults, so that one run names them all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import write_text
from eigenvox.tables.datadir import keyed_by
from eigenvox.tables.names import composed
from eigenvox.tables.text import read_lines

SHOWN = 30


class Fault(NamedTuple):
    path: Path
    line: int  # 0 where the whole file is at fault
    text: str
    curable: bool  # whether fix_data.py can mend it by leaving something out


class Table(NamedTuple):
    """A table with the line number of each key. A faulty key is in `lines` only, so it is not also called missing."""

    path: Path
    values: dict[str, str]
    lines: dict[str, int]


@dataclass
class Findings:
    faults: set[Fault] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)

    def fault(self, path: Path, line: int, message: str, curable: bool = True) -> None:
        place = f"{path}:{line}" if line else path
        self.faults.add(Fault(path, line, f"{place}: {' '.join(message.splitlines())}", curable))

    def at(self, table: Table, key: str, message: str, curable: bool = True) -> None:
        self.fault(table.path, table.lines[key], message, curable)

    def note(self, notice: str, names: Sequence[str]) -> None:
        """Count these names in a notice, if there are any."""
        if names:
            self.notices.append(f"{notice}: {len(names)} ({some(names)}).")

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """Turn an error in reading a file into a fault, and go on. The error already names the file."""
        try:
            yield
        except (EigenvoxError, OSError) as error:
            self.faults.add(Fault(path, 0, str(error), curable=False))

    def table(self, path: Path, one_word: bool = False, required: bool = False) -> Table:
        """Read a table, which is empty if the file is absent. A key with two different values is left out."""
        table = Table(path, {}, {})
        _, values, lines = table
        is_by_speaker = keyed_by(path.name) == "speaker"
        with self.reading(path):
            for number, line in read_lines(path) if path.exists() else ():
                key, *rest = line.split(maxsplit=1)
                key = composed(key) if is_by_speaker else key
                if lines.setdefault(key, number) != number:
                    self.fault(path, number, f"{key} is listed twice, first on line {lines[key]}")
                    if rest != [values.get(key)]:
                        values.pop(key, None)
                elif not rest:
                    self.fault(path, number, f"{key} has no value")
                elif one_word and len(rest[0].split()) > 1:
                    self.fault(path, number, f"expected one word after {key}, found {rest[0]!r:.90}")
                else:
                    values[key] = rest[0]
            if required and not lines:
                problem = "the table has no entries" if path.exists() else "the file is missing"
                self.fault(path, 0, problem, curable=False)
        return table

    def write(self, path: Path) -> str:
        """Write all the faults to a file. Return a screenful, which has the first few from each faulty file."""
        by_file: dict[Path, list[str]] = {}
        for fault in sorted(self.faults):
            by_file.setdefault(fault.path, []).append(fault.text)
        write_text(path, "".join(f"{text}\n" for texts in by_file.values() for text in texts))
        each = max(3, SHOWN // max(1, len(by_file))) if len(self.faults) > SHOWN else SHOWN
        return "".join(listing(texts, each) for texts in list(by_file.values())[:SHOWN])


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
