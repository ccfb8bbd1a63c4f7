"""Delete the archives that steps can make again. The tables and stamps stay, so nothing goes out of date."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.ownership import is_shared, is_untouched
from eigenvox.store.files import write_json


def clean(exp: Path, directories: Iterable[Path]) -> int:
    """Gives the number of bytes that were freed."""
    freed = 0
    for directory in directories:
        stamp = stamps.read_stamp(directory)
        archives = _archives(directory, stamp)
        if not (archives and _is_repeatable(directory, stamp) and _named_by_the_user(exp).isdisjoint(archives)):
            continue
        scps = [directory / name for name in stamp["outputs"] if name.endswith(".scp")]
        tables = [scp for scp in scps if not archives.isdisjoint(map(Path, stamps.files_of(scp)))]
        stamp["first_states"] = {scp.name: stamps.state(scp) for scp in tables}
        for path in archives:
            freed += path.stat().st_size
            path.unlink()
        stamp["outputs"] |= {scp.name: stamps.state(scp) for scp in tables}
        stamp |= {"times": stamps.archive_times(directory), "cleaned": True}
        write_json(directory / stamps.STAMP, stamp)
    return freed


def _archives(directory: Path, stamp: stamps.Stamp) -> set[Path]:
    """The large files that the step's jobs wrote, where they still are as they were, and behind no link."""
    place = directory.resolve()
    times = {place / name: time for name, (_, time) in stamp.get("times", {}).items() if name.startswith("split")}
    present = (path for path in times if path.is_file() and path.resolve() == path)
    return {path for path in present if path.stat().st_mtime_ns == times[path]}


def _is_repeatable(directory: Path, stamp: stamps.Stamp) -> bool:
    """Whether a step made it under the name that the plan knows, so that the driver can make it again."""
    planned = stamp.get("planned") or {}
    is_planned = "line" in planned and directory.parts[-2:] == Path(planned["name"]).parts
    if not (is_planned and stamp["step"]) or is_shared(directory):
        return False
    return stamps.is_whole(directory, stamp) and is_untouched(directory, stamp)


@cache
def _named_by_the_user(exp: Path) -> set[Path]:
    """The files in any table that no step would write again, such as a subset of feats.scp."""
    named: set[str] = set()
    for scp in (scp for depth in range(3) for scp in exp.glob("*/" * depth + "*.scp") if scp.is_file()):
        stamp = stamps.read_stamp(scp.parent)
        is_a_steps = stamp.get("step") and scp.name in stamp["makes"] and is_untouched(scp.parent, stamp)
        named.update(() if is_a_steps else stamps.files_of(scp))
    return {Path(file).resolve() for file in named}
