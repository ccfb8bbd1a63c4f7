"""A document as one HTML file that needs no network and no script."""

from html import escape
from itertools import groupby
from pathlib import Path

from eigenvox.evaluation.document import Beside, Block, Bullets, Cell, Code, Document, Pairs, Plot, Plots, Table

BRAND = '<p class="brand">eigenvox</p>'


def html(document: Document) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    sections = dict(enumerate((section for section in document.sections if section.blocks), 1))
    headlines = "".join(
        f"<div><dt>{escape(label)}</dt><dd><b>{escape(value)}</b>{escape(detail)}</dd></div>"
        for label, value, detail in document.headlines
    )
    links = "".join(f'<a href="#s{at}">{escape(section.title)}</a>' for at, section in sections.items())
    body = "\n".join(
        f'<section id="s{at}"><h2>{escape(title)}</h2>\n{"".join(map(_block, blocks))}</section>'
        for at, (title, blocks) in sections.items()
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(document.title)}</title>
<style>{style}</style>
</head>
<body>
<header>{BRAND}<h1>{escape(document.title)}</h1><p>{escape(document.summary)}</p>
<dl>{headlines}</dl></header>
<nav>{links}</nav>
<main>{body}</main>
</body>
</html>
"""


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Beside():
            return f'<div class="beside">{"".join(f"<div>{_table(table)}</div>" for table in block.tables)}</div>\n'
        case Plots():
            return f'<div class="plots">{"".join(map(_plot, block.plots))}</div>\n'
        case Bullets():
            return f'<ul class="notes">{"".join(f"<li>{escape(item)}</li>" for item in block.items)}</ul>\n'
        case Pairs():
            pairs = "".join(f"<li>{escape(name)} <b>{escape(text)}</b></li>" for name, text in block.values.items())
            return f'<h3>{escape(block.title)}</h3><ul class="pairs">{pairs}</ul>\n'
        case Code():
            return f"<pre>{escape(block.text)}</pre>\n"
    return f"<p>{escape(block)}</p>\n"


def _table(table: Table) -> str:
    def row(tag: str, cells: list[Cell]) -> str:
        kinds = ["name" if at < table.labels else "number" for at in range(len(cells))]
        parts = (
            f'<{tag} class="{kind} {cell.style}">{_content(cell)}</{tag}>'
            for kind, cell in zip(kinds, cells, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>\n"

    head = row("th", [cell._replace(aside="") for cell in table.header])
    if any(cell.aside for cell in table.header):
        groups = "".join(
            f'<th class="{style}" colspan="{len(list(run))}">{escape(name)}</th>'
            for (name, style), run in groupby(table.header, lambda cell: (cell.aside, cell.style))
        )
        head = f'<tr class="groups">{groups}</tr>{head}'
    body = "".join(row("td", list(cells)) for cells in table.rows)
    note = f'<p class="note">{escape(table.note)}</p>' if table.note else ""
    return (
        f'<h3>{escape(table.title)}</h3><div class="scroll" tabindex="0">'
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table></div>{note}\n"
    )


def _content(cell: Cell) -> str:
    content = escape(cell.text) + _small(cell.aside)
    if not cell.whisker:
        return content
    low, estimate, high = cell.whisker
    marks = f'<i style="left:{low:.1%};right:{1 - high:.1%}"></i><b style="left:{estimate:.1%}"></b>'
    return f'{content}<span class="whisker">{marks}</span>'


def _plot(plot: Plot) -> str:
    keys = "".join(
        f'<li><i style="border-top:3px {"dotted" if key.dashed else "solid"} {key.colour}"></i>'
        f"<span>{escape(key.label)}</span>{_small(key.aside)}</li>"
        for key in plot.legend
    )
    title = escape(plot.title)
    picture = f'<div role="img" aria-label="{title}">{plot.svg}</div>'
    return f"<figure><figcaption>{title}</figcaption>{picture}<ul>{keys}</ul></figure>\n"


def _small(text: str) -> str:
    return f" <small>{escape(text)}</small>" if text else ""
