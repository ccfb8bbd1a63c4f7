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
    first: dict[str, str] = {}  # Several systems may give one notice.
    curves = []
    for stamp in found:
        is_reported, name = (
            not stamp.plan.get("for_calibration"),
            f"{stamp.directory.parent.name}/{stamp.directory.name}",
        )
        for notice in stamp.notices(of_step=is_reported):
            first.setdefault(notice if notice in stamp.get("notices", ()) else f"{name} {notice}", f"{name}: {notice}")
        curves += list(_training(name, stamp)) if is_reported else []
    notices = [*description.get("notices", ()), *first.values()]
    return description | {"notices": notices, "stages": list(_stages(found)), "training": curves}


def _stages(found: list[Stamp]) -> Iterator[dict[str, Any]]:
    timed = [stamp for stamp in found if "period" in stamp and stamp.plan]
    for number, name in enumerate(STAGE_TITLES):
        if of_stage := [stamp for stamp in timed if OUTPUT_KINDS[stamp.plan["kind"]][0] == number]:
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
    curves, kind = stamp.get("training", {}), stamp.plan.get("kind", name)
    if curves.get("on_sample"):  # These are other frames than the later iterations', so they get their own curve.
        yield {"name": f"{name}, first sample", "kind": kind, "objective": curves["on_sample"]}
    if curves.get("objective"):
        yield {"name": name, "kind": kind, "objective": curves["objective"], "seconds": curves["seconds"]}
