"""Systems side by side on one trial list, each with its paired difference from the first."""

from collections.abc import Mapping

from eigenvox.evaluation.bootstrap import interval
from eigenvox.evaluation.document import Cell, Document, Headline, Plots, Section, Table, cells, number, span
from eigenvox.evaluation.papers import eer_cells
from eigenvox.evaluation.plots import det_plot
from eigenvox.evaluation.report import DCF_HEADER, INTERVAL_NOTE, dcf_cells, interval_cells
from eigenvox.evaluation.results import ALL, Figures, System


def differences(systems: Mapping[str, System]) -> dict[str, Figures]:
    """Each system's entry in results.json, with its EER minus the first system's, in percentage points."""
    first = next(iter(systems.values())).columns[ALL]
    entries = {}
    for name, system in systems.items():
        measured = system.columns[ALL]
        assert measured.eer_draws is not None and first.eer_draws is not None
        entries[name] = system.entry() | {
            "difference": measured.figures["eer"] - first.figures["eer"],
            "difference_interval": interval(measured.eer_draws - first.eer_draws),
        }
    return entries


def comparison_table(systems: Mapping[str, System]) -> Table:
    rows: list[list[Cell]] = []
    eers = eer_cells(list(systems.values()), ALL)
    intervals = interval_cells(list(systems.values()))
    for eer, eer_interval, (name, entry) in zip(eers, intervals, differences(systems).items(), strict=True):
        paired = entry["difference_interval"]
        change = cells(number(entry["difference"], "+.2f"), span(paired, "+.2f"), _verdict(paired))
        figures = [Cell(name), eer, eer_interval]
        rows.append(figures + (change if rows else cells("", "", "baseline")) + dcf_cells(entry["min_dcf"]))
    header = cells("experiment", "EER %", "95% interval", "difference", "paired interval", "verdict")
    note = (
        f"{INTERVAL_NOTE} The paired interval takes the difference within each draw of speakers, "
        "so it can show a gain where the two systems' own intervals overlap."
    )
    return Table("Equal error rates, and differences from the first", header + DCF_HEADER, rows, note)


def comparison(systems: Mapping[str, System], speakers: int) -> Document:
    entries = differences(systems)
    first, best = next(iter(entries)), min(entries, key=lambda name: entries[name]["eer"])
    headlines = [
        Headline(label, f"{entries[name]['eer']:.2f}%", name)
        for label, name in {"Baseline EER": first, "Lowest EER": best}.items()
    ]
    plots = det_plot("DET", {name: system.columns[ALL] for name, system in systems.items()})
    summary = f"{len(systems)} systems on the same {entries[first]['trials']:,} trials of {speakers:,} speakers."
    section = Section("Comparison", [comparison_table(systems), Plots(plots)])
    return Document("Comparison of experiments", summary, headlines, [section])


def _verdict(paired: list[float] | None) -> str:
    if paired is None:
        return "too few speakers"
    return "better" if paired[1] < 0 else "worse" if paired[0] > 0 else "within noise"
