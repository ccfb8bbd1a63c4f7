"""The record of a run (training, time, settings) and the sections of the report that show it."""

import platform
from importlib import metadata
from pathlib import Path

from eigenvox import __version__
from eigenvox.evaluation.document import Block, Bullets, Code, Headline, Pairs, Plots, Section, Table, cells, number
from eigenvox.evaluation.plots import series_plot
from eigenvox.evaluation.results import Figures
from eigenvox.evaluation.shapes import NUMBER, check_shape
from eigenvox.options import spell
from eigenvox.store.files import read_json

LIBRARIES = ("numpy", "scipy", "av", "soundfile", "soxr", "kaldi-io", "python_speech_features")
KINDS = {
    "ubm": "UBM",
    "fa": "FA dictionary",
    "ppca": "PPCA dictionary",
    "speaker": "Speaker subspace V",
    "channel": "Channel subspace U",
    "phone": "Phone subspace P",
    "diagonal": "Diagonal term D",
}
AMOUNTS = {"utterances": ",.0f", "hours": ",.2f", "speakers": ",.0f"}
EXPENSES = {"wall_seconds": ",.1f", "cpu_seconds": ",.1f", "peak_mib": ",.0f", "jobs": ",.0f"}
CHANNEL_FIGURES = {  # the heading and the format of each
    "false_accept_rate": ("false accepts", ".2%"),
    "miss_rate": ("misses", ".1%"),
    "eer": ("EER %", ".2f"),
    "cllr": ("Cllr", ".3f"),
    "min_cllr": ("minimum Cllr", ".3f"),
    "targets": ("targets", ",.0f"),
    "nontargets": ("non-targets", ",.0f"),
}
MOMENTS = {"mean?": NUMBER, "variance?": NUMBER}
ANALYSIS = {
    "cosines?": {str: {"between?": MOMENTS, "within?": MOMENTS}},
    "correlations?": {str: {str: {"held_out?": NUMBER, "shuffled?": NUMBER}}},
}
SHAPE = {
    "title?": str,
    "command?": str,
    "final?": str,
    "settings?": dict,
    "systems?": {str: dict},
    "data?": {str: {f"{name}?": NUMBER for name in AMOUNTS}},
    "channels?": [{"name": str, **{f"{name}?": NUMBER for name in CHANNEL_FIGURES}}],
    "notices?": [str],
    "skipped?": [str],
    "stages?": [{f"{name}?": NUMBER for name in EXPENSES}],
    "training?": [{"name": str, "kind?": str, "objective?": [NUMBER], "seconds?": [NUMBER]}],
    "analyses?": {str: ANALYSIS},
    "angles?": {str: {str: [NUMBER]}},
}


def read_record(path: Path | None) -> Figures:
    """Read the run's JSON, in which every part is optional, and add the versions in use."""
    run = read_json(path) if path else {}
    check_shape(run, SHAPE, str(path))
    return {**run, "versions": _versions()}


def headlines(run: Figures) -> list[Headline]:
    stages = [stage for stage in run.get("stages") or [] if stage.get("stage") != 7]  # the report's own
    wall, cpu = (sum(stage.get(key) or 0 for stage in stages) for key in ("wall_seconds", "cpu_seconds"))
    return [Headline("Time to scores", _duration(wall), f"{_duration(cpu)} of CPU")] if wall else []


def channels(run: Figures) -> list[Block]:
    rows = [
        cells(channel["name"], *(number(channel.get(key), form) for key, (_, form) in CHANNEL_FIGURES.items()))
        for channel in run.get("channels") or []
    ]
    header = cells("channel", *(heading for heading, _ in CHANNEL_FIGURES.values()))
    note = (
        "Measured at the default threshold on held-out training speakers, not on the trials above. These trials are "
        "harder than most: many tests last only a few seconds, some enrolments are one sentence, and the models that "
        "score them were trained without a half or a third of the speakers. A real line or room can still be harder "
        "than a simulated one."
    )
    return [Table("Through simulated channels", header, rows, note)] if rows else []


def sections(run: Figures) -> list[Section]:
    return [
        Section("Subspace overlap", _angles(run.get("angles") or {})),
        Section("Training", _training(run.get("training") or [])),
        Section("Time and memory", _expenses(run.get("stages") or [])),
        Section("Skipped", [Bullets(run["skipped"])] if run.get("skipped") else []),
        Section("Settings", _recipe(run)),
    ]


def _angles(partitions: Figures) -> list[Block]:
    plots = [
        series_plot(f"Principal angles, {name}", angles, "direction, closest first", "degrees", from_zero=True)
        for name, angles in partitions.items()
        if angles
    ]
    text = (
        "The angles between the speaker (V), channel (U) and phone (P) subspaces. At 0 degrees two subspaces "
        "share a direction, and at 90 they have nothing in common. Random subspaces would lie at chance."
    )
    return [text, Plots(plots)] if plots else []


def _training(models: list[Figures]) -> list[Block]:
    kinds: dict[str, dict[str, list[float]]] = {}
    for model in models:
        if model.get("objective"):
            kinds.setdefault(model.get("kind") or model["name"], {})[model["name"]] = model["objective"]
    plots = [series_plot(f"{KINDS.get(kind, kind)}: EM objective", kinds[kind], "iteration", "") for kind in kinds]
    texts = ["Each kind of model has its own objective, so compare curves within a plot."] * bool(plots)
    timed = [model for model in models if model.get("kind") in ("fa", "ppca") and model.get("seconds")]
    fa, ppca = ([s for m in timed if m["kind"] == kind for s in m["seconds"]] for kind in ("fa", "ppca"))
    if sum(fa) and sum(ppca):
        fa_mean, ppca_mean = sum(fa) / len(fa), sum(ppca) / len(ppca)
        texts.append(
            f"An iteration took {fa_mean:.3g} CPU seconds with FA and {ppca_mean:.3g} with PPCA, a ratio of "
            f"{fa_mean / ppca_mean:.1f}. Madikeri's Fig. 3 has 4, on other data and machines."
        )
        seconds = {model["name"]: model["seconds"] for model in timed}
        title = "Time per iteration, FA and PPCA"
        plots.append(series_plot(title, seconds, "iteration", "CPU seconds", from_zero=True))
    return [*texts, Plots(plots)] if plots else []


def _expenses(stages: list[Figures]) -> list[Block]:
    rows = [
        cells(f"{spell(stage.get('stage'))} {spell(stage.get('name'))}".strip())
        + cells(*(number(stage.get(key), form) for key, form in EXPENSES.items()))
        for stage in stages
    ]
    return [Table("Stages", cells("stage", "wall s", "CPU s", "peak MiB", "jobs"), rows)] if rows else []


def _recipe(run: Figures) -> list[Block]:
    blocks: list[Block] = [Code(run["command"])] if run.get("command") else []
    if data := run.get("data"):
        rows = [cells(part, *(number(data[part].get(key), AMOUNTS[key]) for key in AMOUNTS)) for part in data]
        blocks.append(Table("Data", cells("part", *AMOUNTS), rows))
    if settings := run.get("settings"):
        blocks.append(Pairs("Options", {name: spell(value) for name, value in settings.items()}))
    changes = [
        cells(name, ", ".join(f"{key}={spell(value)}" for key, value in overrides.items()))
        for name, overrides in (run.get("systems") or {}).items()
        if overrides
    ]
    if changes:
        blocks.append(Table("What each system changes", cells("system", "settings"), changes, labels=2))
    return [*blocks, Pairs("Versions", run["versions"])]


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version(), "eigenvox": __version__}
    return versions | {name: version for name in LIBRARIES if (version := _installed(name))}


def _installed(name: str) -> str:
    return next((found.version for found in metadata.distributions(name=name)), "")
