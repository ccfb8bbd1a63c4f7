"""Kaldi data directories as plain tables, for taking subsets and merging."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import write_text
from eigenvox.tables.alignments import ctm_lines, read_alignments
from eigenvox.tables.text import invert, read_groups, read_lines, read_table, write_groups, write_table

GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}
PHONE_SOURCES = ("phones.ctm", "phones.mlf", "phones")  # the first that exists is read
KEYED_BY = {
    "speaker": ("spk2*", "spk_*.scp", "cmvn.scp"),
    "recording": ("wav.scp", "reco2*"),
    "utterance": ("utt2*", "segments", "text", "*.scp"),
}
MUST_BE_COMPLETE = ("wav.scp", "feats.scp", "vad.scp", "spk2gender")

Tables = dict[str, dict[str, str]]
Ctms = dict[str, dict[str, list[str]]]


class DataDir(NamedTuple):
    """The tables and CTMs by file name. A CTM's lines are grouped by their first word. spk2utt is not kept."""

    tables: Tables
    ctms: Ctms

    @property
    def utterances(self) -> Set[str]:
        names = ("segments", "wav.scp", "feats.scp", "utt2spk")
        return next((self.tables[name] for name in names if name in self.tables), {}).keys()

    def subset(self, utterances: Set[str]) -> DataDir:
        def first_words(name: str, keys: Set[str]) -> set[str]:
            table = self.tables.get(name, {})
            return {word for key in table.keys() & keys for word in table[key].split()[:1]}

        recordings = first_words("segments", utterances) if "segments" in self.tables else utterances
        kept = {"utterance": utterances, "recording": recordings, "speaker": first_words("utt2spk", utterances)}
        marked = {*utterances, *recordings, *first_words("reco2file_and_channel", recordings)}
        return DataDir(
            {name: _only(table, kept[keyed_by(name)]) for name, table in self.tables.items()},
            {name: _only(ctm, marked) for name, ctm in self.ctms.items()},
        )


def _only[Value](table: dict[str, Value], keys: Set[str]) -> dict[str, Value]:
    return {key: value for key, value in table.items() if key in keys}


def gender_of(word: str) -> str:
    """m or f, or "" for a word that is neither."""
    return GENDERS.get(word.lower(), "")


def keyed_by(name: str) -> str:
    """What the keys of a table are, or "" for a file that is not a table."""
    return next((kind for kind, names in KEYED_BY.items() if any(fnmatchcase(name, n) for n in names)), "")


def phone_source(directory: Path) -> Path | None:
    return next(filter(Path.exists, (directory / name for name in PHONE_SOURCES)), None)


def read_data_dir(directory: Path) -> DataDir:
    tables, ctms = read_tables(directory), read_ctms(directory)
    if "utt2spk" not in tables and (directory / "spk2utt").exists():
        groups = read_groups(directory / "spk2utt")
        tables["utt2spk"] = {key: speaker for speaker, keys in groups.items() for key in keys}
    if "phones.ctm" not in ctms and (path := phone_source(directory)):
        ctms["phones.ctm"] = {key: ctm_lines(key, spans) for key, spans in read_alignments(path).items()}
    if not (data := DataDir(tables, ctms)).utterances:
        raise EigenvoxError(f"{directory} lists no utterances: it needs a wav.scp or a feats.scp")
    return data


def read_tables(directory: Path, read: Callable[[Path], dict[str, str]] = read_table) -> Tables:
    tables = {path.name: read(path) for path in _table_files(directory) if path.name != "spk2utt"}
    for name in tables.keys() & {"spk2gender"}:
        tables[name] = {speaker: gender_of(word) or word for speaker, word in tables[name].items()}
    return tables


def read_ctms(directory: Path) -> Ctms:
    ctms: Ctms = {}
    for path in directory.glob("[!.]*.ctm"):
        ctm = ctms[path.name] = {}
        for _, line in read_lines(path):
            if not line.startswith(";;"):
                words = line.split()
                ctm.setdefault(words[0], []).append(" ".join(words) + "\n")
    return ctms


def _table_files(directory: Path) -> Iterator[Path]:
    """The tables of a directory, without an editor's files such as utt2spk.bak and .wav.scp.swp."""
    for path in sorted(directory.glob("[!.]*[!~]")):
        if keyed_by(path.name) and path.suffix in ("", ".scp") and path.is_file():
            yield path


def write_data_dir(directory: Path, data: DataDir) -> None:
    """Fill a new directory. A table with no entries is not written."""
    for name, table in data.tables.items():
        if table:
            write_table(directory / name, table)
    if utt2spk := data.tables.get("utt2spk"):
        write_groups(directory / "spk2utt", invert(utt2spk))
    for name, ctm in data.ctms.items():
        if ctm:
            write_text(directory / name, "".join(line for key in sorted(ctm) for line in ctm[key]))


def refuse_overwrite(sources: Iterable[Path], outputs: Iterable[Path]) -> None:
    for shared in {path.resolve() for path in sources} & {path.resolve() for path in outputs}:
        raise EigenvoxError(f"{shared} is an input, and is never written to: choose another output")


def combine(sources: Mapping[Path, DataDir]) -> tuple[DataDir, list[str]]:
    """The merged directory, and the names of the tables that were left out because they would be incomplete."""
    tables = {path: dict(data.tables) for path, data in sources.items()}
    if any("segments" in files for files in tables.values()):
        for path, files in tables.items():
            files.setdefault("segments", {key: f"{key} 0 -1" for key in sources[path].utterances})
    conflicts: list[str] = []
    merged = _merge(tables, conflicts)
    ctms = _merge({path: data.ctms for path, data in sources.items()}, conflicts)
    if conflicts:
        raise EigenvoxError(f"the directories disagree; rename or remove these entries:{listing(conflicts)}")

    def is_partial(name: str) -> bool:
        if name == "spk2gender":
            return not merged[name].keys() >= set(merged.get("utt2spk", {}).values())
        return not all(name in files for files in tables.values())

    partial = [name for name in MUST_BE_COMPLETE if name in merged and is_partial(name)]
    if {"wav.scp", "feats.scp"} <= set(partial):
        raise EigenvoxError("some directories have only a wav.scp and others only a feats.scp: they need one in common")
    return DataDir(_only(merged, merged.keys() - partial), ctms), partial


def _merge[Value](
    sources: Mapping[Path, dict[str, dict[str, Value]]], conflicts: list[str]
) -> dict[str, dict[str, Value]]:
    merged: dict[str, dict[str, Value]] = {}
    for path, files in sources.items():
        for name, table in files.items():
            union = merged.setdefault(name, {})
            for key, value in table.items():
                if union.setdefault(key, value) != value:
                    first = next(other for other, theirs in sources.items() if key in theirs.get(name, {}))
                    conflicts.append(f"{key} differs between {first / name} and {path / name}")
    return merged
