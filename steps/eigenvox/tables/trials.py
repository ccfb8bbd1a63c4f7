"""Trial lists and score files. A trial costs nine bytes: two indices and a label."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.files import atomic
from eigenvox.tables.columns import Block, delimiter_of, format_numbers, join_rows, read_blocks, spaced
from eigenvox.tables.trial_forms import LABELS, SPOOF, Columns, Form, nist_name, open_list

WRITE_ROWS = 2**13
MATCH_ROWS = 2**22
MOST_MALFORMED_LINES = 1000


@dataclass
class Trials:
    models: list[str]
    tests: list[str]
    model_index: Array
    test_index: Array
    is_target: Array | None
    spoofs: int = 0  # the lines labelled `spoof`, which were left out

    def __len__(self) -> int:
        return len(self.model_index)

    def name(self, row: int) -> str:
        return f"{self.models[self.model_index[row]]} {self.tests[self.test_index[row]]}"

    def select(self, rows: Array) -> Trials:
        is_target = None if self.is_target is None else self.is_target[rows]
        return Trials(self.models, self.tests, self.model_index[rows], self.test_index[rows], is_target)

    def pairs(self) -> Array:
        """For each trial, a number that only its repeats share."""
        pairs = self.model_index * np.int64(len(self.tests))
        pairs += self.test_index
        return pairs


class _Column(dict[str, int]):
    """Gives each name of a column an index, in order of appearance. `clean` is called once for each spelling."""

    def __init__(self, clean: Callable[[str], str] = str, names: Iterable[str] = ()) -> None:
        self.clean = clean
        self.names = {name: code for code, name in enumerate(names)}
        self.content = bytearray()

    def __missing__(self, written: str) -> int:
        self[written] = code = self.names.setdefault(self.clean(written), len(self.names))
        return code

    def extend(self, words: list[str], dtype: type = np.int32) -> None:
        self.content.extend(np.fromiter(map(self.__getitem__, words), dtype, len(words)).data)

    def codes(self, dtype: type = np.int32) -> Array:
        return np.frombuffer(self.content, dtype)


def read_trials(path: Path, malformed: dict[int, str] | None = None) -> Trials:
    """Malformed lines are an error, unless `malformed` is given: it then takes a message for each line number."""
    form, blocks = open_list(path)
    models, tests = _Column(), _Column(nist_name if form.nist else str)
    labels = _Column(lambda word: str(LABELS[word.lower()]), names="01")
    faults = {} if malformed is None else malformed
    spoofs = 0
    for _, columns, is_genuine in _parse(form, blocks, faults):
        spoofs += is_genuine.count(False)
        for column, words, dtype in zip((models, tests, labels), columns, (np.int32, np.int32, bool), strict=True):
            column.extend(words, dtype)
    if faults and (malformed is None or not models):
        raise _malformed_error(path, faults)
    if not models:
        raise EigenvoxError(f"{path} holds no trials" + " but spoofs" * bool(spoofs))
    is_target = None if form.label is None else labels.codes(bool)
    return Trials(list(models.names), list(tests.names), models.codes(), tests.codes(), is_target, spoofs)


def _parse(form: Form, blocks: Iterable[Block], faults: dict[int, str]) -> Iterator[tuple[Block, Columns, list[bool]]]:
    """Each block, its trials, and whether each of its lines is not a spoof. The last is empty if none is one."""
    for block in blocks:
        try:
            columns = form.columns(block)
        except EigenvoxError:
            block = _without_malformed(form, block, faults)
            columns = form.columns(block)
        is_genuine = []
        if SPOOF in map(str.lower, set(columns[2])):
            is_genuine = [word.lower() != SPOOF for word in columns[2]]
            columns = [list(compress(words, is_genuine)) for words in columns]
        yield block, columns, is_genuine


def _without_malformed(form: Form, block: Block, faults: dict[int, str]) -> Block:
    """Blank each malformed line, so that the others keep their numbers."""
    lines = block.text.split("\n")
    for number, line in block.rows():
        try:
            form.columns(Block(block.path, number, line + "\n"))
        except EigenvoxError as error:
            faults[number] = str(error).removeprefix(f"{block.path}:{number}: ")
            lines[number - block.first_line] = ""
        if len(faults) >= MOST_MALFORMED_LINES:
            raise _malformed_error(block.path, faults)
    return block._replace(text="\n".join(lines))


def _malformed_error(path: Path, faults: dict[int, str]) -> EigenvoxError:
    lines = [f"{path}:{number}: {message}" for number, message in faults.items()]
    return EigenvoxError(lines[0] if len(lines) == 1 else f"mend these lines:{listing(lines)}")


def line_numbers(path: Path, rows: Iterable[int]) -> list[int]:
    """The line number in the file of each of these trials."""
    numbers = (
        number
        for block, _, is_genuine in _parse(*open_list(path), {})
        for number, _ in compress(block.rows(), is_genuine or repeat(True))
    )
    wanted = np.fromiter(rows, np.int64)
    return np.fromiter(numbers, np.int64, wanted.max(initial=-1) + 1)[wanted].tolist()


def write_trials(path: Path, trials: Trials) -> None:
    if (is_target := trials.is_target) is None:
        _write(path, trials, None)
    else:
        words = np.array([b"nontarget\n", b"target\n"], object)
        _write(path, trials, lambda rows: words[is_target[rows].astype(np.intp)].tolist())


def rows_of(subset: Trials, trials: Trials) -> Array:
    """For each trial of `subset`, the first row of `trials` with the same names, or -1."""
    rows = np.full(len(subset), -1)
    if not len(trials):
        return rows
    pairs = trials.pairs()
    order = pairs.argsort(kind="stable")
    pairs.sort()
    models, tests = _places(subset.models, trials.models), _places(subset.tests, trials.tests)
    for start in range(0, len(subset), MATCH_ROWS):
        part = slice(start, start + MATCH_ROWS)
        model, test = models[subset.model_index[part]], tests[subset.test_index[part]]
        wanted = np.where((model < 0) | (test < 0), -1, model * len(trials.tests) + test)
        ascending = wanted.argsort()  # A search in order stays in the cache.
        places = np.searchsorted(pairs, wanted[ascending]).clip(max=len(pairs) - 1)
        rows[start + ascending] = np.where(pairs[places] == wanted[ascending], order[places], -1)
    return rows


def write_scores(path: Path, trials: Trials, scores: Array) -> None:
    """With six decimals, or more where typical scores are too small for six to tell them apart."""
    if scores.shape != (len(trials),):
        raise ValueError(f"{len(trials)} trials, but scores of shape {scores.shape}")
    _refuse(trials, ~np.isfinite(scores), f"{path}: the score is not a finite number")
    sample = np.abs(scores[:: len(scores) // 1000 + 1])
    sample = np.sort(sample[(sample > 0) & (sample != -REJECT_SCORE)])
    typical = sample[len(sample) // 2] if len(sample) else 1
    decimals = min(max(6, 5 - math.floor(math.log10(typical))), 12)
    _write(path, trials, lambda rows: format_numbers(scores[rows], decimals))


def read_scores(path: Path, trials: Trials) -> Array:
    """The score of each trial, from `model test score` lines in any order. Other lines are ignored."""
    models, tests, content = _Column(names=trials.models), _Column(names=trials.tests), bytearray()
    for block in read_blocks(path):
        model_names, test_names, words = _score_columns(block)
        models.extend(model_names)
        tests.extend(test_names)
        content.extend(_numbers(words).data)
    scored = Trials(list(models.names), list(tests.names), models.codes(), tests.codes(), None)
    scores = np.frombuffer(content, np.float64)
    same_models = np.array_equal(scored.model_index, trials.model_index)
    if not same_models or not np.array_equal(scored.test_index, trials.test_index):
        scores = _matched(path, trials, scored, scores)
    _refuse(trials, ~np.isfinite(scores), f"{path}: the score is not a finite number, written like -1.25,")
    return scores


def _matched(path: Path, trials: Trials, scored: Trials, scores: Array) -> Array:
    rows = rows_of(trials, scored)
    _refuse(trials, rows < 0, f"{path} has no `model test score` line")
    used = np.zeros(len(scored), bool)
    used[rows] = True
    if len(rest := np.flatnonzero(~used)):
        repeated = rows_of(scored.select(rest), trials)
        rest, repeated = rest[repeated >= 0], repeated[repeated >= 0]
        disputed = np.zeros(len(trials), bool)
        disputed[repeated[~np.isclose(scores[rest], scores[rows[repeated]], 1e-4, 1e-5, True)]] = True
        _refuse(trials, disputed, f"{path} has two different scores")
    return scores[rows]


def _score_columns(block: Block) -> list[list[str]]:
    first_line = block.text.lstrip().partition("\n")[0]
    return block.columns(3, "`model test score`", delimiter_of(first_line))


def _numbers(words: list[str]) -> Array:
    """A word that is not a number becomes NaN, which is an error only if a trial needs it."""
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        return np.concatenate([_numbers([word]) for word in words]) if len(words) > 1 else np.full(1, np.nan)


def _places(names: Sequence[str], among: Sequence[str]) -> Array:
    places = {name: place for place, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names], np.int64)


def _refuse(trials: Trials, faulty: Array, message: str) -> None:
    if faulty.any():
        rows = np.flatnonzero(faulty)
        names = listing([trials.name(row) for row in rows[:20].tolist()])
        raise EigenvoxError(f"{message} for {len(rows)} of {len(trials)} trials, such as:{names}")


def _write(path: Path, trials: Trials, last_column: Callable[[slice], list[bytes]] | None) -> None:
    models = spaced(trials.models)
    tests = spaced(trials.tests) if last_column else np.array([f"{t}\n".encode() for t in trials.tests], object)
    with atomic(path) as stream:
        for start in range(0, len(trials), WRITE_ROWS):
            rows = slice(start, start + WRITE_ROWS)
            names = models[trials.model_index[rows]].tolist(), tests[trials.test_index[rows]].tolist()
            stream.write(join_rows(*names, *([last_column(rows)] if last_column else [])))
