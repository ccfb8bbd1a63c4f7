"""A report as plain data, and its forms as Markdown and as terminal text. Every string in it is raw text."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

DASH = "\N{EN DASH}"
MARKDOWN_END = "The plots are in [report.html](report.html).\n"


class Cell(NamedTuple):
    text: str
    aside: str = ""  # smaller, after the text
    style: str = ""  # a CSS class: best, main, soft or published
    whisker: tuple[float, ...] = ()  # an interval's low end, estimate and high end, as shares of an axis


class Table(NamedTuple):
    title: str
    header: Sequence[Cell]  # an aside names the group that a run of columns belongs to
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    labels: int = 1  # leading columns that hold names, not numbers


class Key(NamedTuple):
    label: str
    colour: str
    dashed: bool = False
    aside: str = ""


class Plot(NamedTuple):
    title: str
    svg: str
    legend: Sequence[Key]


class Plots(NamedTuple):
    plots: Sequence[Plot]


class Bullets(NamedTuple):
    items: Sequence[str]


class Code(NamedTuple):
    text: str


class Pairs(NamedTuple):
    title: str
    values: Mapping[str, str]


class Beside(NamedTuple):
    """Narrow tables that the page sets side by side."""

    tables: Sequence[Table]


Block = str | Table | Beside | Plots | Bullets | Code | Pairs


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Headline(NamedTuple):
    label: str
    value: str
    detail: str


class Document(NamedTuple):
    title: str
    summary: str
    headlines: Sequence[Headline]
    sections: Sequence[Section]


def number(value: float | None, form: str = ".2f") -> str:
    return DASH if value is None else format(value, form)


def span(ends: Sequence[float] | None, form: str = ".2f") -> str:
    return f"{ends[0]:{form}} to {ends[1]:{form}}" if ends else DASH


def cells(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def markdown(document: Document) -> str:
    parts = [f"# {_escape(document.title)}", _escape(document.summary)]
    if document.headlines:
        lines = [f"{label}: {value} ({detail})" for label, value, detail in document.headlines]
        parts.append(_markdown_block(Bullets(lines)))
    for title, blocks in document.sections:
        if any(not isinstance(block, str | Plots) for block in blocks):
            parts += [f"## {_escape(title)}", *map(_markdown_block, blocks)]
    return "\n\n".join([*filter(None, parts), MARKDOWN_END])


def plain(table: Table) -> str:
    lines = ["  ".join(row).rstrip() for row in _aligned(table, _texts(table))]
    return "\n".join([table.title, *lines])


def _markdown_block(block: Block) -> str:
    match block:
        case Table():
            header, *rows = _aligned(block, [[_escape(text) for text in row] for row in _texts(block)])
            rule = ["-" * max(len(text) - 1, 2) + "-:"[at >= block.labels] for at, text in enumerate(header)]
            grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
            return f"### {_escape(block.title)}\n\n{grid}\n\n{_escape(block.note)}".rstrip()
        case Beside():
            return "\n\n".join(map(_markdown_block, block.tables))
        case Bullets():
            return "\n".join(f"- {_escape(item)}" for item in block.items)
        case Code():
            return "\n".join(f"    {line}" for line in block.text.splitlines())
        case Pairs():
            rows_of_two = [cells(*pair) for pair in block.values.items()]
            return _markdown_block(Table(block.title, cells("name", "value"), rows_of_two, labels=2))
        case Plots():
            return ""
    return _escape(block)


def _texts(table: Table) -> list[list[str]]:
    header = [f"{cell.aside}: {cell.text}" if cell.aside else cell.text for cell in table.header]
    return [header, *([f"{c.text} ({c.aside})" if c.aside else c.text for c in row] for row in table.rows)]


def _aligned(table: Table, rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [(text.ljust if at < table.labels else text.rjust)(widths[at]) for at, text in enumerate(row)] for row in rows
    ]


def _escape(text: str) -> str:
    """An underscore inside a word means nothing to Markdown, so systems' names need no escapes."""
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=[ #])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))
