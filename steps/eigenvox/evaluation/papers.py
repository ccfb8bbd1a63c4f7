"""A paper's tables, laid out by a file in conf/tables, with our figures beside the published ones."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.document import DASH, Block, Cell, Plot, Plots, Section, Table, cells, number
from eigenvox.evaluation.plots import det_plot
from eigenvox.evaluation.results import ALL, GENDER_COLUMNS, Figures, System
from eigenvox.evaluation.shapes import check_shape

PAPER = "paper, other data"
ROW = {"labels": [str], "of": [str], "published?": [str]}
TABLE = {
    "title": str,
    "kind?": str,
    "labels": [str],
    "groups?": [str],
    "published?": [str],
    "note?": str,
    "legend_headings?": bool,
    "rows": [ROW],
}
SHAPE = {"title": str, "source": str, "table?": [TABLE], "det?": [{"title": str, "systems": [str]}]}
# For each kind of analysis: its title, and for each column the heading, the group and the path to the figure.
ANALYSES = {
    "cosines": (
        "Cosines between and within speakers",
        [
            (moment, f"{side} speakers", side, moment)
            for side in ("between", "within")
            for moment in ("mean", "variance")
        ],
    ),
    "correlations": (
        "Canonical correlations",
        [
            (key.replace("_", " "), group, method, key)
            for group, method in (("CCA", "linear"), ("KCCA", "kernel"))
            for key in ("held_out", "shuffled")
        ],
    ),
}


def read_layout(path: Path) -> Figures:
    try:
        layout = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise EigenvoxError(f"{path} is not valid TOML in UTF-8: {error}") from None
    check_shape(layout, SHAPE, str(path), strict=True)
    for table in layout.get("table", []):
        where = f"{path}: {table['title']}"
        if table.get("kind", "eer") not in ("eer", *ANALYSES):
            raise EigenvoxError(f"{where}: kind is one of eer, {', '.join(ANALYSES)}")
        groups = len(table.get("groups") or [""])
        sizes = {"labels": len(table["labels"]), "of": groups, "published": groups * len(table.get("published", []))}
        for at, row in enumerate(table["rows"], 1):
            for key, size in sizes.items():
                if len(row.setdefault(key, [DASH] * size)) != size:
                    raise EigenvoxError(f"{where}, row {at}: {key} should have {size} items, not {len(row[key])}")
    return layout


def section(layout: Figures, systems: Mapping[str, System], analyses: Figures) -> Section:
    blocks: list[Block] = [
        f"The paper's figures are from other data ({layout['source']}). "
        "Compare trends with ours, not values. A dash marks what was not run or not published."
    ]
    plots: list[Plot] = []
    for table in layout.get("table", []):
        if table.get("kind") in ANALYSES:
            blocks.append(_analysis_table(table, analyses))
            continue
        blocks.append(_eer_table(table, systems))
        for at, group in enumerate(table.get("groups") or [""]):
            labelled = {_legend(table, row): row["of"][at] for row in table["rows"]}
            title = ", ".join(filter(None, [table["title"].partition(":")[0], group]))
            plots += _det(f"DET, {title}", labelled, systems, ALL)
    for figure in layout.get("det", []):
        for column in next(iter(systems.values())).columns:
            plots += _det(f"{figure['title']}, {column}", {n: n for n in figure["systems"]}, systems, column)
    return Section(layout["title"], blocks + [Plots(plots)] * bool(plots))


def other_analyses(layouts: Sequence[Figures], analyses: Figures) -> Section:
    """The analyses that no paper's table shows."""
    shown = {table.get("kind") for layout in layouts for table in layout.get("table", [])}
    tables = []
    for kind, (title, _) in ANALYSES.items():
        names = dict.fromkeys(name for analysis in analyses.values() for name in analysis.get(kind) or {})
        if names and kind not in shown:
            rows = [{"labels": [name], "of": [name], "published": []} for name in names]
            tables.append(
                _analysis_table({"title": title, "kind": kind, "labels": ["vectors"], "rows": rows}, analyses)
            )
    return Section("Analyses", tables)


def eer_cells(systems: Sequence[System | None], column: str) -> list[Cell]:
    """A column of EERs, with the lowest of several marked."""
    eers = [system.columns[column].figures["eer"] if system else None for system in systems]
    known = [eer for eer in eers if eer is not None]
    return [Cell(number(eer), style="best" * (len(known) > 1 and eer == min(known))) for eer in eers]


def _eer_table(table: Figures, systems: Mapping[str, System]) -> Table:
    groups, published = table.get("groups", []), table.get("published", [])
    columns = list(next(iter(systems.values())).columns)
    if groups:  # Groups stand side by side, which leaves no room for the gender columns.
        columns = [name for name in columns if name not in GENDER_COLUMNS.values()]
    header, rows = cells(*table["labels"]), [cells(*row["labels"]) for row in table["rows"]]
    for at, group in enumerate(groups or [""]):
        header += [Cell(name, group or "our EER %") for name in columns] + _published(published, PAPER)
        ours = [eer_cells([systems.get(row["of"][at]) for row in table["rows"]], name) for name in columns]
        for line, row, eers in zip(rows, table["rows"], zip(*ours, strict=True), strict=True):
            line += [*eers, *_published(row["published"][at * len(published) : (at + 1) * len(published)])]
    return Table(table["title"], header, rows, table.get("note", ""), len(table["labels"]))


def _analysis_table(table: Figures, analyses: Figures) -> Table:
    columns = ANALYSES[table["kind"]][1]
    form = ".3g" if table["kind"] == "cosines" else ".3f"
    several = len(analyses) > 1
    rows = [
        cells(*row["labels"], *[partition] * several)
        + cells(*(number(_dig(analysis, table["kind"], row["of"][0], *path), form) for _, _, *path in columns))
        + _published([text * (at == 0) for text in row["published"]])
        for row in table["rows"]
        for at, (partition, analysis) in enumerate((analyses or {"": {}}).items())
    ]
    header = cells(*table["labels"], *["partition"] * several)
    labels = len(header)
    header += [Cell(name, group) for name, group, *_ in columns]
    header += _published(table.get("published", []), PAPER)
    return Table(table["title"], header, rows, table.get("note", ""), labels)


def _legend(table: Figures, row: Figures) -> str:
    headed = map(" ".join, zip(table["labels"], row["labels"], strict=True))
    return ", ".join(headed if table.get("legend_headings") else row["labels"])


def _published(texts: Sequence[str], group: str = "") -> list[Cell]:
    return [Cell(text, group, "published") for text in texts]


def _det(title: str, names: Mapping[str, str], systems: Mapping[str, System], column: str) -> list[Plot]:
    run = {label: systems[name].columns[column] for label, name in names.items() if name in systems}
    return det_plot(title, run) if len(run) > 1 else []


def _dig(tree: Any, *path: str) -> Any:
    for key in path:
        tree = (tree or {}).get(key)
    return tree
