"""The report of one experiment: what its scores say, then what the papers and the run's record add."""

from collections.abc import Mapping, Sequence

from eigenvox.evaluation import papers, record
from eigenvox.evaluation.bootstrap import MIN_SPEAKERS
from eigenvox.evaluation.document import (
    Block,
    Bullets,
    Cell,
    Document,
    Headline,
    Plot,
    Plots,
    Section,
    Table,
    cells,
    number,
    plain,
    span,
)
from eigenvox.evaluation.metrics import COSTS, ENOUGH_ERRORS
from eigenvox.evaluation.mistakes import mistake_blocks
from eigenvox.evaluation.plots import det_plot, distribution_plot
from eigenvox.evaluation.results import ALL, Figures, System

MAX_CURVES = 6
MAX_CLLR_GAP = 0.1  # in bits; a Cllr further above its minimum calls for adaptation
DCF_NAMES = {"sre08": ("minDCF08", "SRE08"), "sre10": ("minDCF10", "SRE10"), "voxceleb": ("minDCF Vox", "VoxCeleb")}
INTERVAL_NOTE = f"Intervals come from a bootstrap over speakers, and need at least {MIN_SPEAKERS} with target trials."
DCF_HEADER = cells(*(DCF_NAMES[name][0] for name in COSTS))
Systems = Mapping[str, System]


def report(systems: Systems, results: Figures, layouts: Sequence[Figures]) -> Document:
    """`results` is the content of results.json."""
    main, speakers, run = results["main"], results["speakers"], results["run"]
    notices = [*advice(systems[main].figures), *(run.get("notices") or []), *_notices(systems, main)]
    best = _best(systems, main)
    shown = [distribution_plot(f"Scores, {name}", systems[name]) for name in best[:2] if systems[name].densities]
    plots = _det(systems, best) + shown
    overview: list[Block] = [results_table(systems, main), *[Plots(plots)] * bool(plots)]
    if len(systems[main].columns) > 1:
        by_condition = {name: measured.figures for name, measured in systems[main].columns.items()}
        overview.append(subsets_table("The main system, by condition", by_condition))
    if results["test_lengths"]:
        overview.append(subsets_table("The main system, by test length", results["test_lengths"]))
    figures = systems[main].figures
    sections = [
        Section("What verify will do", [Bullets(verify_lines(figures))] if figures["decision"] else []),
        Section("Notices", [Bullets(notices)] if notices else []),
        Section("Results", overview),
        Section("Decisions", [*record.channels(run), *_calibration(systems), *_thresholds(systems, main)]),
        Section("Errors", mistake_blocks(results["errors"]) if results["errors"] else []),
        *(papers.section(layout, systems, run.get("analyses") or {}) for layout in layouts),
        papers.other_analyses(layouts, run.get("analyses") or {}),
        *record.sections(run),
    ]
    if figures["targets"] is None:
        summary = f"{figures['trials']:,} trials without labels: there are scores alone, and no error rates."
    else:
        summary = f"{figures['trials']:,} trials, {figures['targets']:,} of them targets, of {speakers:,} speakers."
    if len(systems) > 1 or main != "final":
        summary += f" The main system is {main}" + (f", one of {len(systems)}." if len(systems) > 1 else ".")
    headlines = [*_headlines(figures), *record.headlines(run)]
    return Document(run.get("title") or "Speaker verification results", summary, headlines, sections)


def printed_summary(systems: Systems, main: str) -> str:
    figures, lines = systems[main].figures, [plain(results_table(systems, main))]
    if figures["decision"]:
        lines += verify_lines(figures)
    return "\n".join([*lines, *advice(figures)])


def verify_lines(figures: Figures) -> list[str]:
    """What `eigenvox verify` would do with these trials, and the best other threshold for them."""
    decision = figures["decision"]
    lines = [
        f"At its default threshold ({decision['threshold']:.2f}), eigenvox verify makes "
        f"{decision['false_accept_percent']:.2f}% false accepts ({decision['false_accepts']:,} of "
        f"{figures['nontargets']:,}) and {decision['miss_percent']:.1f}% misses ({decision['misses']:,} of "
        f"{figures['targets']:,})."
    ]
    if other := figures["other_decision"]:
        lines.append(
            f"For {other['false_accept_percent']:.2f}% false accepts and {other['miss_percent']:.1f}% misses on these "
            f"trials, run: eigenvox verify --threshold={other['threshold']:.2f} MODEL ENROLMENT FILE"
        )
    return lines


def advice(figures: Figures) -> list[str]:
    """What to do about a main system whose ratios do not fit these trials, or that rejects most true speakers."""
    if figures["cllr"] is not None and figures["cllr"] - figures["min_cllr"] > MAX_CLLR_GAP:
        return [
            f"Cllr is {figures['cllr']:.3f}, far above its minimum of {figures['min_cllr']:.3f}: the calibration does "
            "not fit these trials, so the default threshold cannot be trusted on such audio. Adapt the model to "
            "recordings of that kind (eigenvox adapt MODEL NEW_MODEL FOLDER), or recalibrate it on "
            "labelled trials (steps/recalibrate_model.py)."
        ]
    if figures["decision"] and figures["decision"]["miss_percent"] > 50:
        return [
            "The default threshold rejects most true speakers. Use longer recordings or more training speakers, "
            "or choose a lower threshold from the report's table of thresholds."
        ]
    return []


def results_table(systems: Systems, main: str) -> Table:
    names = {name: Cell(name) for name in systems}
    if len(systems) > 1:
        names[main] = Cell(main, "main", "main")
    if systems[main].figures["targets"] is None:
        rows = [
            [names[name], *cells(f"{system.figures['trials']:,}", f"{system.figures['no_speech']:,}")]
            for name, system in systems.items()
        ]
        return Table("Scores alone: the trials have no labels", cells("system", "trials", "no speech"), rows)
    columns = list(systems[main].columns)
    ranked = sorted(systems, key=lambda name: systems[name].figures["eer"] or 0)
    listed = [systems[name] for name in ranked]
    eer, *by_column = (papers.eer_cells(listed, column) for column in columns)
    rows = [
        [names[name], *row, *dcf_cells(systems[name].figures["min_dcf"])]
        for name, *row in zip(ranked, eer, interval_cells(listed), *by_column, strict=True)
    ]
    header = [*cells("system", "EER %", "95% interval", *columns[1:]), *DCF_HEADER]
    note = "A column named after a condition or a gender is the EER of those trials. " * (len(columns) > 1)
    note += "minDCF Vox has VoxCeleb's costs: a prior of 0.01, and equal costs. "
    return Table("Equal error rate and minimum detection cost", header, rows, note + INTERVAL_NOTE)


def interval_cells(systems: Sequence[System]) -> list[Cell]:
    """Each EER's interval, which the page also draws, on one axis from zero."""
    figures = [(system.figures["eer"], system.figures["eer_interval"]) for system in systems]
    top = max((max(eer, ends[1]) for eer, ends in figures if ends), default=0) or 1
    return [
        Cell(span(ends), "", "soft", (ends[0] / top, eer / top, ends[1] / top) if ends else ()) for eer, ends in figures
    ]


def subsets_table(title: str, subsets: Mapping[str, Figures]) -> Table:
    """A row for each subset of the trials. A calibrated system's rows also give its errors at the default threshold."""
    decides = any(figures["decision"] for figures in subsets.values())
    rows = []
    for name, figures in subsets.items():
        counts = (number(figures[count], ",") for count in ("targets", "nontargets", "no_speech"))
        rates = (number((figures["decision"] or {}).get(key)) for key in ("false_accept_percent", "miss_percent"))
        eer = cells(number(figures["eer"]), span(figures["eer_interval"]))
        rows.append(cells(name, *counts) + eer + dcf_cells(figures["min_dcf"]) + cells(*rates) * decides)
    header = cells("trials", "targets", "non-targets", "no speech", "EER %", "95% interval")
    return Table(title, header + DCF_HEADER + cells("false accepts %", "misses %") * decides, rows)


def dcf_cells(dcf: Mapping[str, float] | None) -> list[Cell]:
    return cells(*(number(dcf[name] if dcf else None, ".3f") for name in COSTS))


def _best(systems: Systems, main: str) -> list[str]:
    """The main system, then the best of the others."""
    return sorted(systems, key=lambda name: (name != main, systems[name].figures["eer"] or 0))[:MAX_CURVES]


def _headlines(figures: Figures) -> list[Headline]:
    if figures["eer"] is None:
        return []
    interval = figures["eer_interval"]
    dcf = figures["min_dcf"]
    lines = [
        Headline(
            "Equal error rate",
            f"{figures['eer']:.2f}%",
            f"95% interval {span(interval)}" if interval else "too few speakers for an interval",
        ),
        Headline("minDCF08", f"{dcf['sre08']:.3f}", f"minDCF10 {dcf['sre10']:.3f}, minDCF Vox {dcf['voxceleb']:.3f}"),
    ]
    if decision := figures["decision"]:
        where = f"at verify's default threshold, {decision['threshold']:.2f}"
        lines[:0] = [
            Headline("False accepts", f"{decision['false_accept_percent']:.2f}%", where),
            Headline("Misses", f"{decision['miss_percent']:.1f}%", "at the same threshold"),
        ]
    if figures["cllr"] is not None:
        lines.append(Headline("Cllr", f"{figures['cllr']:.3f}", f"minimum {figures['min_cllr']:.3f}"))
    return lines


def _notices(systems: Systems, main: str) -> list[str]:
    notices = []
    if silent := max(system.figures["no_speech"] for system in systems.values()):
        notices.append(
            f"Trials with no speech on one side: {silent:,}. They count as rejections in the EER and DCF, "
            "and are left out of Cllr and the score distributions."
        )
    for name, (figures, *_) in systems[main].columns.items():
        if figures["targets"] == 0 or figures["nontargets"] == 0:
            lacking = "non-target" if figures["targets"] else "target"
            notices.append(f"There is no error rate for {name}: there are no {lacking} trials.")
    return notices


def _det(systems: Systems, best: list[str]) -> list[Plot]:
    main = systems[best[0]]
    plots = []
    if len(systems) > 1:
        for column in main.columns:
            title = f"DET, {column}" + f": main and best {MAX_CURVES - 1}" * (len(systems) > MAX_CURVES)
            plots += det_plot(title, {name: systems[name].columns[column] for name in best})
    if len(systems) == 1 or len(main.columns) > 1:
        plots += det_plot(f"DET, {best[0]}", main.columns)
    return plots


def _calibration(systems: Systems) -> list[Block]:
    rows = [
        cells(name, column, *(number(figures[key], ".3f") for key in ("cllr", "min_cllr")))
        + cells(*(number(figures[key][costs], ".3f") for costs in COSTS for key in ("actual_dcf", "min_dcf")))
        for name, system in systems.items()
        for column, (figures, *_) in system.columns.items()
        if figures["actual_dcf"]
    ]
    groups = ["Cllr", *(f"DCF, {DCF_NAMES[name][1]} costs" for name in COSTS)]
    header = cells("system", "trials") + [Cell(kind, group) for group in groups for kind in ("actual", "minimum")]
    note = "The gap between an actual figure and its minimum is what imperfect calibration costs."
    return [Table("Calibration", header, rows, note, labels=2)] if rows else []


def _thresholds(systems: Systems, main: str) -> list[Block]:
    rows = [
        [
            *cells(name, f"{point['false_accept_percent']:g}", f"{point['threshold']:.6g}"),
            Cell(number(point["miss_percent"])),
            *cells(f"{point['false_accepts']:,}", f"{point['misses']:,}"),
            Cell("too few to tell", style="soft") if point["too_few_trials"] else Cell("enough"),
        ]
        for name, system in systems.items()
        if name == main or system.calibrated
        for point in system.columns[ALL].figures["thresholds"]
    ]
    header = cells("system", "false accepts %", "threshold", "misses %", "false accepts", "misses", "trials")
    note = (
        "Accept a score at or above the threshold. The thresholds were read off these same trials, and a row "
        f"with fewer than {ENOUGH_ERRORS} errors of either kind is only a rough guide."
    )
    return [Table("Thresholds at chosen false-accept rates", header, rows, note)] if rows else []
