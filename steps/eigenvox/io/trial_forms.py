"""The forms of trial list, told apart by their first lines."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from eigenvox.io.columns import Block, delimiter_of, read_blocks, split

LABELS = {"target": 1, "nontarget": 0, "non-target": 0, "tgt": 1, "imp": 0, "1": 1, "0": 0}
MODEL_HEADING = re.compile(r"(?i)#|(model|enroll?(ment)?)[_-]?(id)?$")
SEGMENT = re.compile(r"(?i)(?:.*/)?([^/]+?)(?:\.sph)?:([ab])")


class Form(NamedTuple):
    """Which column holds what."""

    expected: str
    model: int
    test: int
    label: int | None = None
    side: int | None = None
    nist: bool = False
    delimiter: str = ""

    def columns(self, block: Block) -> tuple[list[str], list[str], list[str]]:
        """The models, tests and labels, as they are written."""
        count = max(self.test, self.label or 0) + 1
        columns = block.columns(count, self.expected, self.delimiter, exact=count == 2)
        tests = columns[self.test]
        if self.side is not None:
            tests = list(map(":".join, zip(tests, columns[self.side], strict=True)))
        return columns[self.model], tests, [] if self.label is None else columns[self.label]


KALDI = Form("`model test target|nontarget`", 0, 1, label=2)
UNLABELLED = Form("`model test`, as on the first line", 0, 1)
VOXCELEB = Form("`1|0 model test`", 1, 2, label=0)
NIST_INDEX = Form("`model m|f segment.sph:A|B`", 0, 2, nist=True)
NIST_KEY = Form("`model,segment,a|b,target|nontarget`", 0, 1, label=3, side=2, nist=True)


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
    lines = [line for _, line in islice(first.rows(), 2)]
    if len(lines) == 2 and _is_header(lines[0], _form_of(lines[1])):
        first = first._replace(text=first.text.replace(lines.pop(0), "", 1))
    return _form_of(lines[0]), chain([first], blocks)


def _form_of(line: str) -> Form:
    delimiter = delimiter_of(line)
    fields = split(line.lower(), delimiter)
    if len(fields) < 3:
        form = UNLABELLED if len(fields) == 2 else KALDI
    elif fields[2] in LABELS:
        form = KALDI
    elif len(fields) > 3 and fields[2] in ("a", "b"):
        form = NIST_KEY
    elif fields[1] in ("m", "f") and SEGMENT.fullmatch(fields[2]):
        form = NIST_INDEX
    else:
        form = VOXCELEB if fields[0] in ("0", "1") else KALDI
    return form._replace(delimiter=delimiter)


def _is_header(line: str, form: Form) -> bool:
    """A mistyped first trial must not pass for one."""
    fields = split(line.lower(), form.delimiter)
    if form.label is None or any(field in LABELS for field in fields):
        return False
    if form.side is not None:
        return not {"a", "b"} & set(fields)
    return len(fields) > 2 and any(map(MODEL_HEADING.match, fields[:2]))
