"""Kaldi's tables of matrices and vectors. Damage is an error that names the key, never a short table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.store.files import read_json, write_json
from eigenvox.tables.matrices import TRUNCATED, read_array, skip_array, storable, write_array, write_compressed
from eigenvox.tables.scripts import Fetcher, read_script, split_entry
from eigenvox.tables.specifiers import is_file, open_input, open_output, parse_rspecifier, parse_wspecifier

LONGEST_KEY = 4096
KEY = re.compile(r"[^\s\x00-\x1f]+")
SPACE = re.compile(rb"\s")


def read_arrays(rspecifier: str) -> Iterator[tuple[str, Array]]:
    kind, name = parse_rspecifier(rspecifier)
    if kind == "ark":
        yield from _walk(name, read_array)
        return
    fetcher = Fetcher()
    for number, key, entry in read_script(name):
        try:
            array = fetcher.fetch(entry)
        except EigenvoxError as error:
            raise EigenvoxError(f"{name}:{number}: {key} ({entry}): {error}") from None
        yield key, array


def open_table(rspecifier: str) -> Mapping[str, Array]:
    """Random access. Only an archive that comes through a pipe is held in memory."""
    kind, name = parse_rspecifier(rspecifier)
    if kind == "scp":
        return _LazyTable(_unique(((key, entry) for _, key, entry in read_script(name)), name), name)
    if not is_file(name) or not Path(name).is_file():
        return _unique(read_arrays(rspecifier), name)

    def locate(stream: BufferedReader) -> str:
        offset = stream.tell()
        skip_array(stream)
        return f"{name}:{offset}"

    return _LazyTable(_unique(_walk(name, locate), name), name)


def read_vectors(rspecifier: str) -> tuple[list[str], Array]:
    """The keys, and a float32 matrix with a row for each."""
    content = bytearray()  # Grows in place, where stacking a list would hold everything twice.

    def lengths() -> Iterator[tuple[str, int]]:
        dim = None
        for key, vector in read_arrays(rspecifier):
            if vector.ndim != 1:
                raise EigenvoxError(f"{rspecifier}: {key} is a {vector.shape} matrix, not a vector")
            dim = len(vector) if dim is None else dim
            if len(vector) != dim:
                raise EigenvoxError(f"{rspecifier}: {key} has {len(vector)} values, but the first has {dim}")
            if vector.dtype != np.float32 and np.abs(vector).max(initial=0) > np.finfo(np.float32).max:
                raise EigenvoxError(f"{rspecifier}: {key} holds values too large for single precision")
            content.extend(vector.astype(np.float32, copy=False).data)
            yield key, dim

    dims = _unique(lengths(), rspecifier)
    return list(dims), np.frombuffer(content, np.float32).reshape(len(dims), next(iter(dims.values()), 0))


@contextmanager
def write_arrays(
    wspecifier: str, provenance: dict[str, Any] | None = None, bits: int = 32
) -> Iterator[Callable[[str, Array], None]]:
    """Gives `write(key, array)`. The archive appears first, then its provenance, and the scp last.

    With fewer `bits` than 32, the arrays must be matrices that are not empty.
    """
    ark, scp, text = parse_wspecifier(wspecifier)
    absolute = Path(ark).parent.resolve() / Path(ark).name
    with ExitStack() as outer:
        script = outer.enter_context(open_output(scp)) if scp else None
        with open_output(ark) as stream:

            def write(key: str, array: Array) -> None:
                if not KEY.fullmatch(key) or len(key.encode()) > LONGEST_KEY:
                    raise EigenvoxError(f"{ark}: {key!r} cannot be a key, which is one word with no spaces")
                try:
                    array = storable(array)
                except EigenvoxError as error:
                    raise EigenvoxError(f"{ark}: cannot write {key}: {error}") from None
                stream.write(f"{key} ".encode())
                if script:
                    script.write(f"{key} {absolute}:{stream.tell()}\n".encode())
                if bits < 32 and not text:
                    write_compressed(stream, array, bits)
                else:
                    write_array(stream, array, text)

            yield write
            stream.flush()
            # What describes the old archive goes before the new one takes its name.
            if scp and _is_stored(scp):
                Path(scp).unlink(missing_ok=True)
            if is_file(ark) and _sidecar(ark).is_file():
                _sidecar(ark).unlink(missing_ok=True)
        if provenance is not None and _is_stored(ark):
            write_json(_sidecar(ark), provenance)


def provenance(rspecifier: str) -> dict[str, Any]:
    """What the writer recorded beside the archive, or beside the first archive of an scp."""
    kind, name = parse_rspecifier(rspecifier)
    if kind == "scp" and _is_stored(name):
        name = next((split_entry(entry)[0] for _, _, entry in read_script(name)), "-")
    if not _is_stored(name) or not _sidecar(name).is_file():
        return {}
    if not isinstance(content := read_json(_sidecar(name)), dict):
        raise EigenvoxError(f"{_sidecar(name)} does not describe an archive: remove it")
    return content


class _LazyTable(Mapping[str, Array]):
    def __init__(self, entries: dict[str, str], name: str) -> None:
        self._entries, self._name, self._fetcher = entries, name, Fetcher()

    def __getitem__(self, key: str) -> Array:
        entry = self._entries[key]
        try:
            return self._fetcher.fetch(entry)
        except EigenvoxError as error:
            raise EigenvoxError(f"{self._name}: {key} ({entry}): {error}") from None

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _is_stored(name: str) -> bool:
    """Whether this is a file on disk, which can be read twice and can have a sidecar."""
    return is_file(name) and not name.startswith(("/dev/std", "/dev/fd/")) and Path(name).is_file()


def _sidecar(ark: str) -> Path:
    return Path(f"{ark}.json")


def _unique[Value](items: Iterable[tuple[str, Value]], name: str) -> dict[str, Value]:
    table: dict[str, Value] = {}
    for key, value in items:
        if key in table:
            raise EigenvoxError(f"{name}: {key} is listed twice")
        table[key] = value
    return table


def _walk[Value](name: str, read: Callable[[BufferedReader], Value]) -> Iterator[tuple[str, Value]]:
    with open_input(name) as stream:
        place = "at the start"
        try:
            while key := _read_key(stream):
                place = key
                yield key, read(stream)
                place = f"after {key}"
        except EigenvoxError as error:
            raise EigenvoxError(f"{name}: {place}: {error}") from None


def _read_key(stream: BufferedReader) -> str:
    """The next word, taken with the space after it. It is empty at the end of the archive."""
    word = b""
    while len(word) <= LONGEST_KEY:
        if not (ahead := stream.peek(1)):
            if word:
                raise EigenvoxError(TRUNCATED)
            return ""
        space = SPACE.search(ahead)
        word += stream.read(space.end() if space else len(ahead))
        if space:
            try:
                key = word[:-1].decode().removeprefix("\ufeff")
            except UnicodeDecodeError:
                break
            if KEY.fullmatch(key):
                return key
            if key:
                break
            word = b""
    raise EigenvoxError(f"expected a key in UTF-8, found {word[:20]!r}: this is no archive, or a damaged one")
