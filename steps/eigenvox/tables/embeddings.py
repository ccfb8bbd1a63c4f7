"""Tables of embeddings, read a batch at a time: a Kaldi scp or ark, an .npz by key, or an scp of .npy files."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import Cohort
from eigenvox.errors import EigenvoxError
from eigenvox.tables.archives import open_table, provenance, read_vectors
from eigenvox.tables.scripts import read_script
from eigenvox.tables.specifiers import open_file, parse_rspecifier
from eigenvox.tables.text import read_groups, read_table

FORMS = "an rspecifier, or the path of a Kaldi scp or ark, an .npz by key, or an scp of .npy files"
UNREADABLE = (OSError, ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


def read_embeddings(source: str | Path) -> Iterator[tuple[str, Array]]:
    """Each key with its vector. `source` is an rspecifier, or the path of an .scp, an .npz or an archive."""
    table = Embeddings(source)
    return ((key, table.vector(key)) for key in table.keys)


class Embeddings:
    """Slices like a matrix with a row for each key, but stays on disk. It takes what `read_embeddings` takes."""

    def __init__(self, source: str | Path) -> None:
        self.source = source
        self.origin: dict[str, Any] = {}
        kind, name = _kind_and_name(source)
        self._read: Callable[[str], Array]
        if name.lower().endswith(".npz"):
            self.keys, self._read = _open_npz(name)
        elif kind == "scp" and _lists_npy_files(name):
            paths = read_table(Path(name))
            self.keys, self._read = list(paths), lambda key: _read_npy(partial(open_file, paths[key]), paths[key])
        else:
            table = open_table(f"{kind}:{name}")
            self.keys, self._read, self.origin = list(table), table.__getitem__, provenance(f"{kind}:{name}")
        self._dim = self._read(self.keys[0]).size if self.keys else 0

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> Array:
        return self._stack(self.keys[rows])

    def vector(self, key: str) -> Array:
        array = self._read(key)
        if not array.size or array.shape[-1:] != (array.size,):
            raise EigenvoxError(f"{self.source}: {key} has the shape {array.shape}, not that of an embedding")
        if array.size != self._dim:
            raise EigenvoxError(f"{self.source}: {key} has {array.size} values, but {self.keys[0]} has {self._dim}")
        if not np.abs(array).max() <= np.finfo(np.float32).max:
            raise EigenvoxError(f"{self.source}: {key} holds NaN, infinity or values too large for single precision")
        return array.ravel()

    def by_speaker(self, spk2utt: Path) -> Iterator[tuple[str, Array]]:
        """Each speaker's embeddings. Utterances without one had no speech, and a speaker with none is left out."""
        groups, known = read_groups(spk2utt), set(self.keys)
        if groups and known and all(known.isdisjoint(utterances) for utterances in groups.values()):
            hint = "" if known.isdisjoint(groups) else ": it looks like a utt2spk, so give the spk2utt"
            raise EigenvoxError(f"{spk2utt} lists no utterance of {self.source}, such as {self.keys[0]}{hint}")
        for speaker, utterances in groups.items():
            if present := [key for key in utterances if key in known]:
                yield speaker, self._stack(present)

    def _stack(self, keys: Iterable[str]) -> Array:
        return np.stack([self.vector(key) for key in keys])


def read_cohort(models: str, tests: str, speakers: Path | None) -> Cohort:
    """A key that `speakers` does not list is a speaker by itself."""
    model_keys, model_vectors = read_vectors(models)
    test_keys, test_vectors = (model_keys, model_vectors) if tests == models else read_vectors(tests)
    speaker_of = read_table(speakers) if speakers else {}
    of_models, of_tests = (np.array([speaker_of.get(key, key) for key in keys]) for keys in (model_keys, test_keys))
    if min(len(set(of_models)), len(set(of_tests))) < 3 or model_vectors.shape[1] != test_vectors.shape[1]:
        raise EigenvoxError(f"{models} and {tests} must each hold three speakers or more, in vectors of one length")
    return Cohort(model_vectors, test_vectors, of_models[:, None] == of_tests)


def _kind_and_name(source: str | Path) -> tuple[str, str]:
    if isinstance(source, str) and {"ark", "scp"} & set(source.partition(":")[0].split(",")) and ":" in source:
        return parse_rspecifier(source)
    if str(source).lower().endswith(".npy"):
        raise EigenvoxError(f"{source} is one array with no keys: list a .npy file for each utterance in an scp")
    return "scp" if str(source).lower().endswith(".scp") else "ark", str(source)


def _lists_npy_files(scp: str) -> bool:
    return Path(scp).is_file() and next((entry.lower().endswith(".npy") for _, _, entry in read_script(scp)), False)


def _open_npz(name: str) -> tuple[list[str], Callable[[str], Array]]:
    try:
        archive = zipfile.ZipFile(name)
    except zipfile.BadZipFile:
        raise EigenvoxError(f"{name} is not a whole .npz file") from None
    members = {member.removesuffix(".npy"): member for member in archive.namelist()}
    return list(members), lambda key: _read_npy(partial(archive.open, members[key]), f"{name}: {key}")


def _read_npy(opened: Callable[[], IO[bytes]], where: str) -> Array:
    try:
        with opened() as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
    except UNREADABLE as error:
        raise EigenvoxError(f"{where}: cannot read an array of numbers: {error}") from None
    if array.dtype.kind not in "fiu":
        raise EigenvoxError(f"{where} holds {array.dtype}, not numbers: save one vector under each utterance's key")
    array = array if array.dtype == np.float32 else array.astype(np.float64)
    # ESPnet saves a row for each of a few crops of the utterance. More rows than columns would be something else.
    return array.mean(axis=0) if array.ndim == 2 and 1 < len(array) < array.shape[1] else array
