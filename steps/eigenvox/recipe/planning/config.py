"""An experiment's settings: conf files, then each system's own line, then the command line.

A conf file looks like shell but is never run. It holds `name=value`, `. other.conf` to extend another,
and `system NAME name=value ...`.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from eigenvox.errors import EigenvoxError
from eigenvox.options import from_texts, options_of, spell, suggestion
from eigenvox.settings import (
    FINAL,
    DesignSettings,
    MethodSettings,
    RunSettings,
    ScoreSettings,
    SystemSettings,
    values_of,
)
from eigenvox.systems import KINDS
from eigenvox.systems.network import Network
from eigenvox.tables.text import read_lines

RUN_OPTIONS = {option.name: option for option in options_of(RunSettings)}
SYSTEM_OPTIONS = {option.name: option for option in options_of(SystemSettings)}
OPTIONS = RUN_OPTIONS | SYSTEM_OPTIONS
SYSTEM_NAME = re.compile(r"\w[\w+.-]*")


@dataclass
class Config:
    """Values as they were typed. Later lines replace earlier ones before anything is parsed."""

    values: dict[str, str] = field(default_factory=dict)
    system_lines: dict[str, dict[str, str]] = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)  # on the command line
    # For each conf-wide value, and for each system's method, the file that set it and those that extend that file.
    origins: dict[tuple[str, str], tuple[Path, ...]] = field(default_factory=dict)

    def read(self, path: Path, within: tuple[Path, ...] = ()) -> None:
        if path.resolve() in within:
            raise EigenvoxError(f"{path} extends itself")
        for number, line in read_lines(path):
            try:
                self._take(line, path, (*within, path.resolve()))
            except (EigenvoxError, ValueError, OSError) as error:
                raise EigenvoxError(f"{path}:{number}: {error}") from None

    @cached_property
    def run(self) -> RunSettings:
        return from_texts(RunSettings, self.values | self.typed)

    @cached_property
    def base(self) -> SystemSettings:
        return from_texts(SystemSettings, self.values | self.typed)

    @cached_property
    def systems(self) -> dict[str, SystemSettings]:
        lines = self.system_lines or {self.base.method: {}}
        chosen = _known(self.run.systems, lines) or list(lines)
        return {name: self._system(name, lines[name]) for name in chosen}

    @cached_property
    def final(self) -> list[str]:
        """The systems that make scores/final. Those that --systems left out give way to the first one in."""
        named = _known(self.run.final, self.system_lines or self.systems)
        chosen = [name for name in named if name in self.systems] or list(self.systems)[:1]
        if len(chosen) > 1 and not self.run.calibrate:
            raise EigenvoxError("fusing several systems needs --calibrate true; or name one with --final")
        return chosen

    @property
    def notices(self) -> list[str]:
        """Of options that may not do what was meant."""
        idle = SYSTEM_OPTIONS.keys() - names_in_use(self.systems.values())
        lined = {name for system in self.systems for name in self.system_lines.get(system, ())}
        return [
            f"{OPTIONS[name].flag} "
            + ("has no effect on this conf's systems." if name in idle else "overrides the systems' own lines.")
            for name in self.typed
            if name in idle | lined
        ]

    def _system(self, name: str, line: dict[str, str]) -> SystemSettings:
        """A kind's own defaults win over an extended conf, whose values were chosen for other kinds."""
        method = from_texts(MethodSettings, self.values | line | self.typed).method
        files = (
            () if "method" in self.typed else self.origins.get((name, "method")) or self.origins.get(("", "method"), ())
        )
        in_its_files = {key: value for key, value in self.values.items() if self.origins["", key][-1] in files}
        settings = from_texts(SystemSettings, self.values | KINDS[method].defaults | in_its_files | line | self.typed)
        if method == "extractor" and not settings.extractor:
            raise EigenvoxError(f"the system {name} has method=extractor, so it needs extractor=FILE.py")
        if method == "network":
            if not settings.network:
                raise EigenvoxError(f"the system {name} has method=network, so it needs network=FILE.onnx")
            # The network fixes its rate, whatever suits the corpus and the other systems.
            return replace(settings, sample_rate=int(line.get("sample_rate", 0)) or Network.sample_rate)
        return settings

    def _take(self, line: str, path: Path, within: tuple[Path, ...]) -> None:
        words = shlex.split(re.sub(r"^((?:export\s+)?[\w-]+)\s*=\s*(?=[^\s#])", r"\1=", line), comments=True)
        match words[1:] if words[:1] == ["export"] else words:
            case ["." | "source", other]:
                beside = path.parent / other
                self.read(beside if beside.is_file() else Path(other), within)
            case ["system", name, *assignments]:
                if not SYSTEM_NAME.fullmatch(name) or name == FINAL:
                    raise EigenvoxError(f"a system's name holds letters, digits and _+.- and is not {FINAL}: {name!r}")
                given = dict(_assignment(word, SYSTEM_OPTIONS) for word in assignments)
                self.system_lines.setdefault(name, {}).update(given)
                self.origins |= {(name, key): within for key in given}
            case assignments:
                given = dict(_assignment(word, OPTIONS) for word in assignments)
                self.values |= given
                self.origins |= {("", key): within for key in given}


def names_in_use(systems: Iterable[SystemSettings]) -> set[str]:
    """The settings that matter to at least one of these systems."""
    return {
        name
        for system in systems
        for name in values_of(system, DesignSettings, ScoreSettings, *KINDS[system.method].setting_groups)
    }


def spelt(settings: Any) -> dict[str, str]:
    return {name: spell(value) for name, value in asdict(settings).items()}


def stored_settings(values: Mapping[str, str]) -> dict[str, str]:
    """A model keeps no path of the machine that trained it."""
    return {
        name: value for name, value in values.items() if SYSTEM_OPTIONS[name].kind is not Path and name != "network"
    }


def items(text: str) -> list[str]:
    """The parts of a setting that is a list."""
    return text.replace(",", " ").split()


def _assignment(word: str, known: Mapping[str, Any]) -> tuple[str, str]:
    name, equals, text = word.partition("=")
    name = name.removeprefix("--").replace("-", "_")
    if not equals:
        raise EigenvoxError(f"expected name=value, found {word!r}; quote a value that holds spaces")
    if name not in known:
        hint = ", but of the whole run" if name in OPTIONS else suggestion(name, known)
        raise EigenvoxError(f"{name} is no setting{' of a system' if name in OPTIONS else ''}{hint}")
    known[name].parse(text)
    return name, text


def _known(names: str, systems: Mapping[str, Any]) -> list[str]:
    for name in items(names):
        if name not in systems:
            raise EigenvoxError(f"there is no system {name}{suggestion(name, systems)}")
    return list(dict.fromkeys(items(names)))
