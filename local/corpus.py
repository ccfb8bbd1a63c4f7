"""What every preparation script shares: keys, audio entries, and writing a --data directory."""

import os
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from eigenvox import log
from eigenvox.errors import EigenvoxError, listing
from eigenvox.io.files import write_text
from eigenvox.io.text import invert, write_groups, write_table

CONTENTS = ".prepared"  # lists what a script wrote, which is all that a later run may replace
AUDIO_SUFFIXES = {".wav", ".flac", ".sph", ".opus", ".ogg", ".mp3", ".aif", ".aiff", ".m4a"}
UNFIT_FOR_KEYS = re.compile(r"[\s%/\x00-\x1f\x7f\ufeff]")
UNFIT_FOR_TABLES = re.compile(r"[\n\r\ud800-\udfff]")
SPHERE_HEADER_BYTES = 1024


class Utterance(NamedTuple):
    key: str
    speaker: str
    audio: str  # as in wav.scp
    session: str = ""  # unique across speakers; empty where it is not known
    gender: str = ""
    channel: int | None = None  # from 0


class Trial(NamedTuple):
    model: str
    test: str
    target: bool


class Protocol(NamedTuple):
    enroll: Sequence[Utterance]  # each speaker here is a model
    test: Sequence[Utterance]
    trials: Sequence[Trial]


def key_of(*names: str) -> str:
    """Names joined by slashes, without white space. Escaping as in a URL keeps different names different."""
    return "/".join(UNFIT_FOR_KEYS.sub(lambda match: quote(match[0], safe=""), name) for name in names)


def is_audio(name: str) -> bool:
    return not name.startswith(".") and name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def audio_entry(path: str) -> str:
    """The wav.scp value for an absolute path: a pipe where soundfile cannot decode it."""
    if UNFIT_FOR_TABLES.search(path):
        raise EigenvoxError(f"rename {path!r}: a table cannot hold a line break or a name that is not UTF-8")
    if path.lower().endswith(".m4a"):
        return f"ffmpeg -nostdin -v error -i {shlex.quote(path)} -f wav - |"
    if path.lower().endswith(".sph"):
        with Path(path).open("rb") as stream:
            if b"embedded-shorten" in stream.read(SPHERE_HEADER_BYTES):
                return f"sph2pipe -f wav -p {shlex.quote(path)} |"
    return path


def find_audio(root: Path) -> Iterator[tuple[list[str], str]]:
    """Each audio file under a folder, in order: the names that lead to it, and its absolute path."""

    def walk(folder: str, names: list[str], above: set[tuple[int, int]]) -> Iterator[tuple[list[str], str]]:
        status = Path(folder).stat()
        if (identity := (status.st_dev, status.st_ino)) in above:
            return  # a link to a folder above
        with os.scandir(folder) as entries:
            visible = sorted((e for e in entries if not e.name.startswith(".")), key=lambda e: e.name)
        for entry in visible:
            if entry.is_dir():
                yield from walk(entry.path, [*names, entry.name], above | {identity})
            elif is_audio(entry.name):
                yield [*names, entry.name], entry.path

    return walk(str(root.resolve()), [], set())


def find_sessions(root: Path) -> Iterator[tuple[str, str, str, str]]:
    """The speaker, session, name and path of each file in a tree that ends in speaker/session/file."""
    path = None
    for names, path in find_audio(root):
        if len(names) < 3:
            raise EigenvoxError(f"{path} is not in speaker/session/ under {root}: name the folder above")
        yield key_of(names[-3]), key_of(names[-2]), key_of(names[-1].rpartition(".")[0]), path
    if path is None:
        raise EigenvoxError(f"there is no audio file under {root}")


@contextmanager
def new_directory(out: Path) -> Iterator[Path]:
    """A directory to fill, which then takes the place of `out`."""
    out = out.resolve()
    _refuse_foreign(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", suffix=".partial", dir=out.parent) as scratch:
        fresh = Path(scratch, "new")
        fresh.mkdir()
        yield fresh
        write_text(fresh / CONTENTS, "".join(f"{name}\n" for name in _contents(fresh)))
        _refuse_foreign(out)
        if out.exists():
            out.rename(Path(scratch, "old"))
        fresh.rename(out)


def _contents(folder: Path) -> list[str]:
    return sorted(quote(os.fsencode(path.relative_to(folder))) for path in folder.rglob("*"))


def _refuse_foreign(out: Path) -> None:
    if not out.exists():
        return
    if not (out / CONTENTS).is_file():
        if not out.is_dir() or any(out.iterdir()):
            raise EigenvoxError(f"{out} exists and was not made by this script: name a new directory")
        return
    ours = {CONTENTS, *(out / CONTENTS).read_text().split()}
    if added := [name for name in _contents(out) if name not in ours and not name.endswith(".DS_Store")]:
        raise EigenvoxError(
            f"{out} holds files that this script did not write: move them, or name a new directory" + listing(added)
        )


def apart_from(train: Sequence[Utterance], speakers: set[str]) -> list[Utterance]:
    """The training utterances without the evaluation speakers."""
    kept = [u for u in train if u.speaker not in speakers]
    if not kept:
        raise EigenvoxError("every training speaker is also evaluated: add other speakers to train on")
    if len(kept) < len(train):
        log.info(f"left {len(train) - len(kept)} utterances of evaluation speakers out of training")
    return kept


def write_utterances(folder: Path, utterances: Sequence[Utterance]) -> None:
    """One Kaldi data directory. A table that only some utterances could fill is left out."""
    speakers = {u.key: u.speaker for u in utterances}
    if len(speakers) < len(utterances):
        counts = Counter(u.key for u in utterances)
        twice = [f"{u.key}: {u.audio}" for u in utterances if counts[u.key] > 1]
        raise EigenvoxError(f"these recordings are there more than once: keep one of each{listing(twice)}")
    write_table(folder / "wav.scp", {u.key: u.audio for u in utterances})
    write_table(folder / "utt2spk", speakers)
    write_groups(folder / "spk2utt", invert(speakers))
    if any(u.channel is not None for u in utterances):
        channels = {u.key: "" if u.channel is None else u.channel for u in utterances}
        write_table(folder / "segments", {key: f"{key} 0 -1 {side}" for key, side in channels.items()})
    if all(u.gender for u in utterances):
        write_table(folder / "spk2gender", {u.speaker: u.gender for u in utterances})
    if any(u.session for u in utterances):
        write_table(folder / "utt2session", {u.key: u.session or u.key for u in utterances})


def write_train(folder: Path, utterances: Sequence[Utterance]) -> None:
    write_utterances(folder, utterances)
    log.info(f"train: {len(utterances)} utterances of {len({u.speaker for u in utterances})} speakers")


def write_trials(path: Path, trials: Iterable[Trial]) -> None:
    write_text(path, "".join(f"{t.model} {t.test} {'target' if t.target else 'nontarget'}\n" for t in trials))


def write_notes(folder: Path, sentence: str) -> None:
    """What the recipe repeats in its results."""
    log.info(sentence)
    write_text(folder / "notes", sentence + "\n")


def write_data(folder: Path, train: Sequence[Utterance], protocol: Protocol) -> None:
    if train:
        write_train(folder / "train", train)
    write_utterances(folder / "enroll", protocol.enroll)
    write_utterances(folder / "test", [u._replace(speaker=u.key, session="") for u in protocol.test])
    write_trials(folder / "trials", protocol.trials)
    log.info(
        f"evaluation: {len({u.speaker for u in protocol.enroll})} models, {len(protocol.test)} test "
        f"utterances, {len(protocol.trials)} trials, {sum(t.target for t in protocol.trials)} of them targets"
    )
