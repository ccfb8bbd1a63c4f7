"""The formats of trial lists. The first lines of a list tell which one it has."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from eigenvox.tables.columns import Block, delimiter_of, read_blocks, split

LABELS = {"target": 1, "nontarget": 0, "non-target": 0, "tgt": 1, "imp": 0, "1": 1, "0": 0}
SPOOF = "spoof"  # ASVspoof's third label, for synthetic or replayed speech
HEADING_ENDS = r"([_-]?(id|file|wav|path|utt|name|segment))*"
MODEL_HEADING = re.compile(rf"(model|enroll?(ment)?|speaker|spk|ref(erence)?){HEADING_ENDS}")
TEST_HEADING = re.compile(rf"(test|seg(ment)?|eval(uation)?|probe|trial|utt(erance)?|file){HEADING_ENDS}")
LABEL_HEADING = re.compile(r"label|key|(is[_-]?)?(target|same)([_-]?(type|speaker))?")
LINES_THAT_DECIDE = 9
SEGMENT = re.compile(r"(?i)(?:.*/)?([^/]+?)(?:\.sph)?:([ab])")

Columns = list[list[str]]


class Form(NamedTuple):
    """A format: which column holds what, and how an error describes a line."""

    expected: str
    model: int
    test: int
    label: int | None = None
    side: int | None = None
    nist: bool = False
    delimiter: str = ""

    def columns(self, block: Block) -> Columns:
        """The models, tests and labels, as they are written. A malformed line is an error."""
        count = max(self.model, self.test, self.label or 0, self.side or 0) + 1
        is_exact = self.label is None and (count == 2 or self.side is not None)  # A label must not go unseen.
        columns = block.columns(count, self.expected, self.delimiter, is_exact)
        tests = columns[self.test]
        if self.side is not None:
            tests = list(map(":".join, zip(tests, columns[self.side], strict=True)))
        labels = [] if self.label is None else columns[self.label]
        if bad := {word for word in set(labels) if word.lower() not in LABELS and word.lower() != SPOOF}:
            raise block.error(min(map(labels.index, bad)), self.expected)
        if self.nist and (bad := {name for name in set(tests) if not SEGMENT.fullmatch(name)}):
            raise block.error(min(map(tests.index, bad)), self.expected)
        return [columns[self.model], tests, labels]


KALDI = Form("`model test target|nontarget`", 0, 1, label=2)
UNLABELLED = Form("`model test`, as on the first line", 0, 1)
VOXCELEB = Form("`1|0 model test`, or another label first", 1, 2, label=0)
NIST_INDEX = Form("`model m|f segment.sph:A|B`", 0, 2, nist=True)
NIST_KEY = Form("`model,segment,a|b,target|nontarget`", 0, 1, label=3, side=2, nist=True)
NIST_SIDES = Form("`model segment a|b`", 0, 1, side=2, nist=True)
ASVSPOOF = Form("`model test ... target|nontarget|spoof`", 0, 1)  # The label's column depends on the year.


def nist_name(written: str) -> str:
    """From `data/seg.sph:a` to `seg_A`."""
    if not (found := SEGMENT.fullmatch(written)):
        raise KeyError(written)
    return f"{found[1]}_{found[2].upper()}"


def open_list(path: Path) -> tuple[Form, Iterator[Block]]:
    """The form of a list, and its blocks without the header."""
    blocks = read_blocks(path)
    if not (first := next(blocks, None)):
        return KALDI, blocks
    opening, *others = (line for _, line in islice(first.rows(), LINES_THAT_DECIDE))
    if others and _is_header(opening, form := _commonest_form(others)):
        if _is_test_first(opening, form):
            form = form._replace(model=form.test, test=form.model)
        return form, chain([first._replace(text=first.text.replace(opening, "", 1))], blocks)
    return _commonest_form([opening, *others]), chain([first], blocks)


def _commonest_form(lines: list[str]) -> Form:
    """A malformed first line must not make all the others look wrong."""
    return Counter(map(_form_of, lines)).most_common(1)[0][0]


def _form_of(line: str) -> Form:
    delimiter = delimiter_of(line)
    fields = split(line.lower(), delimiter)
    if len(fields) < 3:
        form = UNLABELLED if len(fields) == 2 else KALDI
    elif fields[2] in LABELS or fields[2] == SPOOF:
        form = KALDI
    elif {"bonafide", SPOOF} & set(fields[2:]) and (place := _asvspoof_label(fields)):
        form = ASVSPOOF._replace(label=place)
    elif len(fields) > 3 and fields[2] in ("a", "b"):
        form = NIST_KEY
    elif fields[1] in ("m", "f") and SEGMENT.fullmatch(fields[2]):
        form = NIST_INDEX
    elif fields[0] in LABELS:
        form = VOXCELEB
    else:
        form = NIST_SIDES if fields[2] in ("a", "b") else KALDI
    return form._replace(delimiter=delimiter)


def _asvspoof_label(fields: list[str]) -> int:
    return next((place for place in range(3, len(fields)) if fields[place] in ("target", "nontarget", SPOOF)), 0)


def _is_header(line: str, form: Form) -> bool:
    """Whether a list's first line holds headings. A mistyped first trial must not be taken for them."""
    fields = split(line.lower(), form.delimiter)
    if form.label == 0 and len(fields) > 2 and LABEL_HEADING.fullmatch(fields[0]):
        return fields[0] not in LABELS or any(map(MODEL_HEADING.fullmatch, fields))  # `target` is also a label.
    if any(field in LABELS or field == SPOOF for field in fields) or len(fields) < 2:
        return False
    if form.side is not None:
        return not {"a", "b"} & set(fields)
    if fields[0].startswith("#"):
        return form.label is not None or len(fields) > 2 or bool(MODEL_HEADING.fullmatch(fields[0][1:]))
    if form.label is None:
        return any(map(MODEL_HEADING.fullmatch, fields[:2])) and any(map(TEST_HEADING.fullmatch, fields))
    return len(fields) > 2 and any(map(MODEL_HEADING.fullmatch, fields[:2]))


def _is_test_first(header: str, form: Form) -> bool:
    headings = [*split(header.lower(), form.delimiter), ""]
    return bool(TEST_HEADING.fullmatch(headings[form.model]) and MODEL_HEADING.fullmatch(headings[form.test]))
