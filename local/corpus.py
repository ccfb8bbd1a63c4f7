"""What every preparation script shares: keys, audio entries, and writing a --data directory."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from eigenvox import log
from eigenvox.audio.containers import needs_sph2pipe
from eigenvox.audio.folders import find_files, is_audio
from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import write_text
from eigenvox.tables.names import case_variants, composed
from eigenvox.tables.segments import Segment, format_segment
from eigenvox.tables.text import invert, write_groups, write_table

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
    recording: str = ""  # the key in wav.scp, where the utterance is only a part of its audio
    start: float = 0
    end: float = -1
    is_session_guessed: bool = False  # The session is only the file that the utterance is a part of.

    @property
    def segment(self) -> Segment:
        side = 0 if self.channel is None else self.channel + 1
        return Segment(self.key, self.recording or self.key, self.start, self.end, side)


class Trial(NamedTuple):
    model: str
    test: str
    target: bool


class Protocol(NamedTuple):
    enroll: Sequence[Utterance]  # each speaker here is a model
    test: Sequence[Utterance]
    trials: Sequence[Trial]


def key_of(*names: str) -> str:
    """Join names with slashes into a key. White space is escaped as in a URL, so different names stay different."""
    return "/".join(UNFIT_FOR_KEYS.sub(lambda match: quote(match[0], safe=""), composed(name)) for name in names)


def audio_entry(path: str) -> str:
    """The wav.scp value for an absolute path: the path, or a command for u-law SPHERE compressed with shorten."""
    if UNFIT_FOR_TABLES.search(path):
        raise EigenvoxError(f"rename {path!r}: a table cannot hold a line break or a name that is not UTF-8")
    if path.lower().endswith(".sph"):
        with Path(path).open("rb") as stream:
            if needs_sph2pipe(stream.read(SPHERE_HEADER_BYTES)):
                return f"sph2pipe -f wav -p {shlex.quote(path)} |"
    return path


def find_audio(root: Path) -> Iterator[tuple[list[str], str]]:
    return ((names, path) for names, path in find_files(root) if is_audio(names[-1]))


def find_sessions(root: Path) -> Iterator[tuple[str, str, str, str]]:
    """The speaker, session, name and path of each file in a tree that ends in speaker/session/file."""
    path = None
    for names, path in find_audio(root):
        if len(names) < 3:
            raise EigenvoxError(f"{path} is not in speaker/session/ under {root}: name the folder above")
        yield key_of(names[-3]), key_of(names[-2]), key_of(names[-1].rpartition(".")[0]), path
    if path is None:
        raise EigenvoxError(f"there is no audio file under {root}")


def refuse_case_variants(utterances: Sequence[Utterance]) -> None:
    """Two spellings could put one person in training and evaluation, or one session on both sides of a trial."""
    speakers = case_variants(u.speaker for u in utterances)
    if variants := speakers or case_variants(u.session for u in utterances):
        raise EigenvoxError(
            f"these {'speakers' if speakers else 'sessions'} differ only in case: spell them alike if they are "
            f"the same, and otherwise rename one{listing(variants)}"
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
    """Write one Kaldi data directory. A table that only some utterances could fill is left out."""
    speakers = {u.key: u.speaker for u in utterances}
    if len(speakers) < len(utterances):
        counts = Counter(u.key for u in utterances)
        twice = [f"{u.key}: {u.audio}" for u in utterances if counts[u.key] > 1]
        raise EigenvoxError(f"these recordings are there more than once: keep one of each{listing(twice)}")
    write_table(folder / "wav.scp", {u.recording or u.key: u.audio for u in utterances})
    write_table(folder / "utt2spk", speakers)
    write_groups(folder / "spk2utt", invert(speakers))
    if any(u.channel is not None or u.recording for u in utterances):
        write_table(folder / "segments", {u.key: format_segment(u.segment) for u in utterances})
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
    """Write a note on the data, which the recipe prints with its results."""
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
