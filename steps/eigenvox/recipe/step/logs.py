"""Read back what jobs wrote to their logs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eigenvox import log

TAIL_LINES = 30
WIDEST_LINE = 400


def marked(path: Path, mark: str) -> list[str]:
    return [line.removeprefix(mark) for line in _lines(path) if line.startswith(mark)]


def output(path: Path) -> str:
    """What the step itself printed, without the launcher's lines or the marked ones."""
    return "\n".join(line for line in _lines(path) if not line.startswith(("#", log.RESOURCES, log.PROGRESS)))


def tail(path: Path) -> list[str]:
    return [line[:WIDEST_LINE] for line in _lines(path)[-TAIL_LINES:]]


def usage(logs: Iterable[Path]) -> dict[str, Any]:
    figures = [line.split() for path in logs for line in marked(path, log.RESOURCES)]
    return {
        "cpu_seconds": round(sum(float(words[0]) for words in figures), 3),
        "peak_mib": max((int(words[3]) for words in figures), default=0),
        "jobs": len(figures),
    }


def training(directory: Path) -> dict[str, list[float]]:
    """The objective and the CPU time of each EM iteration."""
    on_sample = [float(value) for value in marked(directory / "init.log", log.OBJECTIVE)]
    objective: list[float] = []
    seconds = []
    for iteration in range(1, len(list(directory.glob("update*.log"))) + 1):
        update = directory / f"update{iteration}.log"
        objective += map(float, marked(update, log.OBJECTIVE))
        seconds.append(usage([update, *directory.glob(f"acc{iteration}.*.log")])["cpu_seconds"])
    return {"on_sample": on_sample, "objective": objective, "seconds": seconds}


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        return []
