"""Delete the archives that steps can make again. The tables and stamps stay, so nothing goes out of date."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.ownership import is_shared
from eigenvox.recipe.step.stamps import Stamp


def clean(exp: Path, directories: Iterable[Path]) -> int:
    """Gives the number of bytes that were freed."""
    freed = 0
    for directory in directories:
        stamp = Stamp(directory)
        archives = _archives(stamp)
        if not (archives and _is_repeatable(stamp) and _named_by_the_user(exp).isdisjoint(archives)):
            continue
        scps = [directory / name for name in stamp["outputs"] if name.endswith(".scp")]
        tables = [scp for scp in scps if not archives.isdisjoint(map(Path, stamps.files_of(scp)))]
        stamp["first_states"] = {scp.name: stamps.state(scp) for scp in tables}
        for path in archives:
            freed += path.stat().st_size
            path.unlink()
        stamp["outputs"] |= {scp.name: stamps.state(scp) for scp in tables}
        stamp.save({"times": stamps.archive_times(directory), "cleaned": True})
    return freed


def _archives(stamp: Stamp) -> set[Path]:
    """The large files that the step's jobs wrote, where they still are as they were, and behind no link."""
    place = stamp.directory.resolve()
    times = {place / name: time for name, (_, time) in stamp.get("times", {}).items() if name.startswith("split")}
    present = (path for path in times if path.is_file() and path.resolve() == path)
    return {path for path in present if path.stat().st_mtime_ns == times[path]}


def _is_repeatable(stamp: Stamp) -> bool:
    """Whether a step made it under the name that the plan knows, so that the driver can make it again."""
    is_planned = "line" in stamp.plan and stamp.directory.parts[-2:] == Path(stamp.plan["name"]).parts
    if not (is_planned and stamp["step"]) or is_shared(stamp.directory):
        return False
    return stamp.is_whole() and stamp.is_untouched()


@cache
def _named_by_the_user(exp: Path) -> set[Path]:
    """The files in any table that no step would write again, such as a subset of feats.scp."""
    named: set[str] = set()
    for scp in (scp for depth in range(3) for scp in exp.glob("*/" * depth + "*.scp") if scp.is_file()):
        stamp = Stamp(scp.parent)
        is_a_steps = stamp.get("step") and scp.name in stamp["makes"] and stamp.is_untouched()
        named.update(() if is_a_steps else stamps.files_of(scp))
    return {Path(file).resolve() for file in named}
