"""stamp.json, the record in every output directory of how it was made and from which files.

A stamp holds the state of each file that the step read and of each that it wrote. Comparing those states with the
files of today shows what is out of date and what was edited, whoever changed it.
"""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from eigenvox.store.files import atomic, digest, file_digest, read_json, write_json
from eigenvox.tables.sources import archive_of, file_states, named_files

STAMP = "stamp.json"
RUN_FILE = "run.json"  # marks an experiment directory
LARGEST_HASHED = 2**26  # bytes; archives, audio and larger files are known by their size and time
SAMPLES, SAMPLE_BYTES = 16, 4096


class Stamp(dict[str, Any]):
    """The stamp that a directory has now, which is empty if it has none."""

    def __init__(self, directory: Path) -> None:
        super().__init__(read_json(directory / STAMP) if (directory / STAMP).is_file() else {})
        self.directory = directory

    def save(self, changes: Mapping[str, Any]) -> None:
        self.update(changes)
        write_json(self.directory / STAMP, self)

    @property
    def plan(self) -> dict[str, Any]:
        """What the experiment's plan said of the directory, if it ever had a place in one."""
        return self.get("planned") or {}

    @property
    def is_cleaned(self) -> bool:
        return bool(self.get("cleaned"))

    def is_whole(self) -> bool:
        """Whether the step finished, and none of its outputs has been deleted since."""
        return "outputs" in self and all(state(path, self.directory) for path in self._states("outputs"))

    def is_readable(self) -> bool:
        return self.is_whole() and not self.is_cleaned

    def is_untouched(self) -> bool:
        """Whether run.sh made this, and nobody has edited it since."""
        return bool(self) and not self["by_hand"] and not self.edited_outputs()

    def changed_inputs(self) -> list[Path]:
        return [path for path, before in self._states("inputs").items() if state(path) != before]

    def edited_outputs(self) -> list[Path]:
        outputs = self._states("outputs")
        return [path for path, before in outputs.items() if state(path, self.directory) not in (before, None)]

    def changed_options(self, options: dict[str, str]) -> str:
        """How the options that the plan gives the directory differ from those that it had when it was stamped."""
        before = self.plan.get("options", options)
        return "; ".join(
            f"its {name[1:]} changed"
            if name.startswith("#")
            else f"--{name.replace('_', '-')} was {before.get(name, 'not given')} and is now {value}"
            for name, value in options.items()
            if before.get(name) != value
        )

    def why_stale(self, options: dict[str, str]) -> str:
        """Empty if the directory is up to date, as far as its stamp and the plan can tell without its step."""
        if changes := self.changed_options(options):
            return f"is out of date: {changes}"
        if not self.is_whole():
            return "is unfinished, or some of it has been deleted"
        changed = [] if "#data" in options else self.changed_inputs()  # A corpus may have moved.
        return f"is out of date: {changed[0]} has changed" if changed else ""

    def notices(self, of_step: bool = True, of_origin: bool = True) -> Iterator[str]:
        """What the step said, what a person did to its outputs, and whether it was made by hand."""
        yield from self.get("notices", ()) if of_step else ()
        if edited := self.edited_outputs():
            yield f"{', '.join(path.name for path in edited)} was edited by hand, and is used as it is."
        if of_origin and self["by_hand"]:
            yield f"It was made outside run.sh, and is used as it is. {self['command']}".strip()

    def _states(self, side: str) -> dict[Path, str | None]:
        return {locate(self.directory, name): before for name, before in self.get(side, {}).items()}


def state(path: Path, within: Path | None = None) -> str | None:
    """A text that changes when the file does, or None if it is missing.

    The state of an scp covers the files that it names: all of them, or only those `within` a directory.
    To its readers, a table keeps its first state while its archives are cleaned away, and once they are made again.
    """
    if path.is_dir():
        return "directory" if within else _listing(path)
    if not path.is_file():
        return None
    version = _version(path)
    if path.suffix != ".scp":
        return _content(path, version)
    text, files = _table(path, version)
    prefix = f"{os.path.realpath(within)}/" if within else ""
    states = file_states(file for file in files if file.startswith(prefix))
    found, stamp = digest([text, states]), Stamp(path.parent)
    if within:
        return None if None in states and not stamp.is_cleaned else found
    is_as_stamped = found == stamp.get("outputs", {}).get(path.name)
    return stamp.get("first_states", {}).get(path.name, found) if is_as_stamped else found


def table_bytes(path: Path) -> int:
    """The size of a file or, for an scp, of the archives that it names."""
    files = files_of(path) if path.suffix == ".scp" else [str(path)]
    return sum(found[0] for found in file_states(files) if found)


def files_of(scp: Path) -> list[str]:
    return _table(scp, _version(scp))[1]


def name_of(path: Path, directory: Path) -> str:
    """Relative where both lie in one experiment, so that a copy of the experiment refers to its own files."""
    whole, place = os.path.join(os.path.realpath(path.parent), path.name), os.path.realpath(directory)
    return os.path.relpath(whole, place) if whole.startswith(os.path.normpath(f"{place}/../..") + "/") else whole


def locate(directory: Path, name: str) -> Path:
    """The file that a stamp in this directory calls `name`."""
    return Path(os.path.normpath(os.path.join(os.path.realpath(directory), name)))


def matching(directory: Path, names: Iterable[str]) -> list[Path]:
    """The outputs that exist, of these names or patterns."""
    found = (sorted(directory.resolve().glob(name)) if "*" in name else [locate(directory, name)] for name in names)
    return [path for paths in found for path in paths if path.exists() and path.name not in (STAMP, "log")]


def lineage(directories: Iterable[Path], ends: Iterable[str] = ()) -> list[Stamp]:
    """The stamps of these directories and of all that they were made from, the earliest first.

    The search leaves out any directory that holds a file named in `ends`, and what came before it.
    """
    found: list[Stamp] = []
    seen: set[Path] = set()

    def visit(directory: Path) -> None:
        if directory in seen or any((directory / name).exists() for name in ends):
            return
        seen.add(directory)
        if stamp := Stamp(directory):
            for folder in dict.fromkeys(locate(directory, name).parent for name in stamp["inputs"]):
                visit(folder if (folder / STAMP).exists() else folder.parent)  # as for checked/data/train
            found.append(stamp)

    for directory in directories:
        visit(directory.resolve())
    return found


def archive_times(directory: Path) -> dict[str, list[int]]:
    """What `follow_move` needs in order to know the unhashed files again after a copy has changed their times."""
    files = (path for path in directory.rglob("*") if path.is_file() and not _is_hashed(path))
    return {str(path.relative_to(directory)): [_sample(path), path.stat().st_mtime_ns] for path in files}


def follow_move(directory: Path) -> None:
    """After `mv` or `cp -r`, point the directory's scp files, which hold absolute paths, to the new place."""
    stamp, new = Stamp(directory), directory.resolve()
    if (old := Path(stamp.get("place", new))) == new:
        return
    if old.parts[-2:] == new.parts[-2:]:  # The whole experiment has moved.
        old, new = old.parent.parent, new.parent.parent
    for scp in directory.rglob("*.scp"):
        text = scp.read_bytes().replace(os.fsencode(f" {old}/"), os.fsencode(f" {new}/"))
        with atomic(scp) as stream:
            stream.write(text)
    for name, (sample, time) in stamp.get("times", {}).items():
        if (directory / name).is_file() and _sample(directory / name) == sample:
            os.utime(directory / name, ns=(time, time))
    stamp.save({"place": str(directory.resolve())})


def _version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino


def _listing(directory: Path) -> str:
    """It may hold a whole corpus, so its files are known by their size and time."""
    files = sorted(path for path in directory.rglob("[!.]*") if path.is_file() and path.suffix != ".pyc")
    return digest([(path.relative_to(directory), _version(path)[:2]) for path in files])


def _is_hashed(path: Path) -> bool:
    return path.suffix not in (".ark", ".wav") and path.stat().st_size <= LARGEST_HASHED


@cache
def _content(path: Path, version: tuple[int, int, int]) -> str:
    return file_digest(path) if _is_hashed(path) else digest(version[:2])


@cache
def _table(scp: Path, version: tuple[int, int, int]) -> tuple[str, list[str]]:
    """A digest of the lines without their archives' paths, and the files that the lines name."""
    archives: dict[str, int] = {}
    files: list[str] = []
    lines = scp.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for row, line in enumerate(lines):
        key, _, source = line.strip().replace("\t", " ", 1).partition(" ")
        if archive := archive_of(source := source.strip(), archives):
            lines[row] = f"{key} {archives.setdefault(archive, len(archives))}{source[len(archive) :]}"
        elif source:
            files += named_files(source)
    return digest("\n".join(lines)), [*archives, *files]


def _sample(path: Path) -> int:
    size = path.stat().st_size
    with path.open("rb") as stream:
        pieces = [os.pread(stream.fileno(), SAMPLE_BYTES, size * piece // SAMPLES) for piece in range(SAMPLES)]
    return zlib.crc32(b"".join(pieces), size % 2**32)
