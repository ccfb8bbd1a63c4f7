"""The error that users see as a message, without a traceback."""

from collections.abc import Sequence


class EigenvoxError(Exception):
    """Something that the user can mend. The message names the file, line or utterance."""


class EigenvoxWarning(UserWarning):
    """Something that the user should look at, though the work was done."""


def listing(offenders: Sequence[str], most: int = 20) -> str:
    """One indented line for each offender, with a count of those past `most`."""
    rest = [f"... and {len(offenders) - most} more"] if len(offenders) > most else []
    return "".join(f"\n  {line}" for line in [*offenders[:most], *rest])


def unreadable(faults: Sequence[str]) -> EigenvoxError:
    return EigenvoxError(f"{len(faults)} utterances cannot be read:{listing(faults)}")
