#!/usr/bin/env python3
"""Measure a diarisation against its reference: print a table, and write der.json and timeline.svg.

The diarisation error rate (DER) is missed speech, false alarms and confusion of speakers, as a share of the
reference's speech. By default everything is scored, overlap included.
"""

import bootstrap

from pathlib import Path
from typing import Annotated, Any

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, listing
from eigenvox.evaluation.diarisation import Errors, compare, timeline, total
from eigenvox.evaluation.document import Cell, Table, cells, number, plain
from eigenvox.options import Range
from eigenvox.store.files import write_json, write_text
from eigenvox.tables.rttm import escaped, read_rttm, read_uem

MOST_PICTURED = 50
HEADER = "recording", "speech (s)", "missed %", "false alarm %", "confusion %", "DER %", "speakers", "found"


def main(
    reference: Annotated[Path, "RTTM of who really spoke when"],
    result: Annotated[Path, "the RTTM to score"],
    out: Annotated[Path, "the output directory"],
    *,
    uem: Annotated[Path | None, "score only the recordings and times that this file lists"] = None,
    collar: Annotated[float, "leave out these seconds on each side of a boundary of the reference", Range(0)] = 0,
    skip_overlap: Annotated[bool, "leave out the times when the reference has several speakers"] = False,
) -> None:
    truth, found, scored = read_rttm(reference), read_rttm(result), read_uem(uem) if uem else {}
    if unknown := sorted(found.keys() - truth.keys() - scored.keys()):
        raise EigenvoxError(
            f"{result} has recordings that {reference} lacks. Rename or remove them, "
            f"or list them in --uem if nobody speaks in them:{listing(unknown)}"
        )
    names = sorted((truth.keys() | found.keys()) & (scored if uem else truth).keys())
    if left_out := sorted(truth.keys() - set(names)):
        log.info(f"not scored, because {uem} does not list them:{listing(left_out)}")
    if absent := [name for name in names if name not in found]:
        log.info(f"all missed, because {result} has nothing for them:{listing(absent)}")
    comparisons = {
        escaped(name): compare(truth.get(name, []), found.get(name, []), scored.get(name), collar, skip_overlap)
        for name in names
    }
    if not any(comparison.errors.speech for comparison in comparisons.values()):
        raise EigenvoxError(f"{reference} has no speech in what is scored")

    overall, rows, recordings = total(comparison.errors for comparison in comparisons.values()), [], {}
    for name, (errors, matches, speakers, labels, _) in comparisons.items():
        rows.append(_row(name, errors) + cells(str(len(speakers)), str(len(labels))))
        pairs = {escaped(speaker): escaped(label) for speaker, label in matches.items()}
        recordings[name] = _figures(errors) | {"speakers": len(speakers), "found": len(labels), "matches": pairs}
    settings = {"collar": collar, "skip_overlap": skip_overlap, "uem": uem}
    write_json(out / "der.json", settings | {"total": _figures(overall), "recordings": recordings})
    worst = sorted(comparisons, key=lambda name: -(comparisons[name].errors.rate or 0))[:MOST_PICTURED]
    panels = {f"{name}, DER {number(comparisons[name].errors.rate, '.2%')}": comparisons[name] for name in worst}
    write_text(out / "timeline.svg", timeline(panels))
    title = f"A collar of {collar:g} s on each side; overlap is {'left out' if skip_overlap else 'scored'}"
    print(plain(Table(title, cells(*HEADER), [*rows, _row("total", overall) + cells("", "")])))


def _figures(errors: Errors) -> dict[str, Any]:
    return {"der": errors.rate, **errors._asdict()}


def _row(name: str, errors: Errors) -> list[Cell]:
    speech, *parts = errors
    shares = (100 * seconds / speech if speech else None for seconds in [*parts, sum(parts)])
    return cells(name, number(speech), *map(number, shares))


if __name__ == "__main__":
    run(main)
