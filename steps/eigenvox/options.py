"""Typed options: a value's type, default and help are written once, in a signature or a dataclass."""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from eigenvox.errors import EigenvoxError

BOOLEANS = {"true": True, "false": False}


class Range(NamedTuple):
    """The inclusive bounds of a number, as the third part of `Annotated[type, help, Range(...)]`."""

    low: float
    high: float = math.inf


class Option(NamedTuple):
    name: str
    kind: Any
    help: str
    default: Any
    bounds: Range | None
    repeats: bool

    @classmethod
    def declared(cls, name: str, annotation: Any, default: Any) -> Option:
        kind, text, *bounds = get_args(annotation) if get_origin(annotation) is Annotated else (annotation, "")
        if get_origin(kind) is Union:
            kind = get_args(kind)[0]  # X | None
        repeats = get_origin(kind) is tuple
        return cls(name, get_args(kind)[0] if repeats else kind, text, default, next(iter(bounds), None), repeats)

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def choices(self) -> tuple[str, ...]:
        if self.kind is bool:
            return tuple(BOOLEANS)
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def parse(self, text: str) -> Any:
        if self.choices:
            if text.lower() not in self.choices:
                raise EigenvoxError(f"{self.flag} is one of {', '.join(self.choices)}, not {text!r}")
            return BOOLEANS[text.lower()] if self.kind is bool else text.lower()
        if not text and self.default is None:
            return None
        try:
            value = self.kind(text)
        except ValueError:
            wanted = "a whole number" if self.kind is int else "a number"
            raise EigenvoxError(f"{self.flag} takes {wanted}, not {text!r}") from None
        if self.kind is float and not math.isfinite(value):
            raise EigenvoxError(f"{self.flag} takes a finite number, not {text!r}")
        if self.bounds and not self.bounds.low <= value <= self.bounds.high:
            low, high = self.bounds
            span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise EigenvoxError(f"{self.flag} must be {span}, not {text}")
        return value


def options_of(group: Any) -> list[Option]:
    return [Option.declared(field.name, field.type, field.default) for field in dataclasses.fields(group)]


def from_texts[Group](group: type[Group], texts: Mapping[str, str]) -> Group:
    """A group of settings from their written values. Those that are not given keep their defaults."""
    given = (option for option in options_of(group) if option.name in texts)
    return group(**{option.name: option.parse(texts[option.name]) for option in given})


def flags(values: Mapping[str, Any]) -> list[str]:
    """Options as `Option.parse` reads them. None is left out, and a list or a tuple repeats its option."""
    repeated = {name: value if isinstance(value, list | tuple) else [value] for name, value in values.items()}
    pairs = [(name, item) for name, items in repeated.items() for item in items if item is not None]
    return [f"--{name.replace('_', '-')}={spell(item)}" for name, item in pairs]


def labelled(words: Iterable[str]) -> dict[str, Path]:
    """From words of the form NAME=PATH."""
    pairs = [word.partition("=") for word in words]
    for name, _, path in pairs:
        if not path:
            raise EigenvoxError(f"expected NAME=PATH, found {name!r}")
    return {name: Path(path) for name, _, path in pairs}


def spell(value: Any) -> str:
    """A value as `Option.parse` reads it."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def suggestion(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.4)
    return f"; did you mean {nearest[0]}?" if nearest else ""
