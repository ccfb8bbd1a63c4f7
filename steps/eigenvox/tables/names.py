"""Names that look alike to a person and differ to a program."""

import unicodedata
from collections.abc import Iterable


def composed(name: str) -> str:
    """The usual Unicode form (NFC). macOS file names often spell `ë` as `e` and a separate accent."""
    return unicodedata.normalize("NFC", name)


def case_variants(names: Iterable[str]) -> list[str]:
    """Each group of names that differ only in case, as `Ann and ann`."""
    first_spellings: dict[str, str] = {}
    groups: dict[str, set[str]] = {}
    for name in names:
        if (first := first_spellings.setdefault(name.casefold(), name)) != name:
            groups.setdefault(first, {first}).add(name)
    return sorted(" and ".join(sorted(group)) for group in groups.values())
