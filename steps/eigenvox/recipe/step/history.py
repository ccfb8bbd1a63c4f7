"""What the stamps tell of a run, for the report: notices, the cost of each stage, and training curves."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from eigenvox.recipe.planning.outputs import OUTPUT_KINDS, STAGE_TITLES
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.stamps import Stamp


def record(directories: Iterable[Path], description: dict[str, Any]) -> dict[str, Any]:
    """Add to `description` the history of these directories and of all that they were made from."""
    found = stamps.lineage(directories)
    reported = {path: stamp for path, stamp in found.items() if not (stamp["planned"] or {}).get("for_calibration")}
    first: dict[str, str] = {}  # Several systems may give one notice.
    for path, stamp in found.items():
        for notice in stamps.notices(path, stamp if path in reported else stamp | {"notices": []}):
            first.setdefault(
                notice if notice in stamp.get("notices", ()) else f"{path} {notice}", f"{_name(path)}: {notice}"
            )
    notices = [*description.get("notices", ()), *first.values()]
    curves = [curve for path, stamp in reported.items() for curve in _training(_name(path), stamp)]
    return description | {"notices": notices, "stages": list(_stages(list(found.values()))), "training": curves}


def _name(directory: Path) -> str:
    return f"{directory.parent.name}/{directory.name}"


def _stages(found: list[Stamp]) -> Iterator[dict[str, Any]]:
    for number, name in enumerate(STAGE_TITLES):
        if of_stage := [
            stamp
            for stamp in found
            if "period" in stamp and stamp["planned"] and OUTPUT_KINDS[stamp["planned"]["kind"]][0] == number
        ]:
            yield {
                "stage": number,
                "name": name,
                "wall_seconds": _covered(stamp["period"] for stamp in of_stage),
                "cpu_seconds": sum(stamp["usage"]["cpu_seconds"] for stamp in of_stage),
                "jobs": sum(stamp["usage"]["jobs"] for stamp in of_stage),
                "peak_mib": max(stamp["usage"]["peak_mib"] for stamp in of_stage),
            }


def _covered(periods: Iterable[list[float]]) -> float:
    """Directories are made side by side, and perhaps in several runs."""
    total = reached = 0.0
    for start, end in sorted(periods):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _training(name: str, stamp: Stamp) -> Iterator[dict[str, Any]]:
    curves, kind = stamp.get("training", {}), (stamp["planned"] or {}).get("kind", name)
    if curves.get("on_sample"):  # These are other frames than the later iterations', so they get their own curve.
        yield {"name": f"{name}, first sample", "kind": kind, "objective": curves["on_sample"]}
    if curves.get("objective"):
        yield {"name": name, "kind": kind, "objective": curves["objective"], "seconds": curves["seconds"]}
