"""The directories that an experiment needs. Equal ones are merged, and each gets a readable name."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from eigenvox.options import spell
from eigenvox.recipe.step.ownership import is_alias, replace_by_link
from eigenvox.sizes import Cost
from eigenvox.store.files import digest, read_json, write_json, write_text

# Each stage's title, and the kinds of output that it makes, by the folder of the experiment that holds them.
OUTPUTS_BY_STAGE = {
    "checked data": {"checked": "checked"},
    "features, phones": {
        "copies": "copies",
        "features": "nonspeech features",
        "phones": "phones",
        "embeddings": "imported network probe embeddings",
    },
    "UBM": {"ubm": "ubm"},
    "statistics": {"stats": "stats phone_stats"},
    "subspaces": {"subspaces": "ppca fa phone speaker channel diagonal"},
    "vectors, models": {"vectors": "ivectors speakers backend vectors channel_space"},
    "scores": {"scoring": "scores speech calibration final published"},
    "results, report": {"analysis": "correlations angles model report"},
}
STAGE_TITLES = list(OUTPUTS_BY_STAGE)
OUTPUT_KINDS = {
    kind: (stage, folder)
    for stage, folders in enumerate(OUTPUTS_BY_STAGE.values())
    for folder, kinds in folders.items()
    for kind in kinds.split()
}
PLAN = "plan"  # the folder of the lists that the planner writes


class Text(str):
    """The content of a file that the planner writes for a step, such as a list of utterances."""

    @classmethod
    def table(cls, table: Mapping[str, Iterable[str]]) -> Text:
        return cls("".join(" ".join([key, *table[key]]) + "\n" for key in sorted(table)))

    @classmethod
    def keys(cls, keys: Iterable[str]) -> Text:
        return cls.table(dict.fromkeys(keys, ()))


class Source(NamedTuple):
    """A path that counts as equal to any other with the same content."""

    path: Path
    content: str


@dataclass(eq=False)
class Output:
    kind: str
    label: str
    options: dict[str, Any]  # for its step; a name that starts with # is not passed on, but counts as a setting
    inputs: dict[str, Any]  # by their names in run.sh: an Output, Path, Source or Text, None, or a list or dict of them
    cost: Cost = field(default_factory=Cost)
    for_calibration: bool = False  # made for a fold alone, so the report leaves out its notices and curves
    for_dev: bool = False  # made from the audio of --dev
    notices: list[str] = field(default_factory=list)
    users: list[tuple[str, str]] = field(default_factory=list)  # each label that it was asked for under, and by whom
    directory: Path = field(default_factory=Path)

    @cached_property
    def key(self) -> str:
        inputs = [(name, label, _identity(value)) for name in self.inputs for label, value in self._values(name)]
        return digest([self.kind, self.options, inputs])

    @property
    def stage(self) -> int:
        return OUTPUT_KINDS[self.kind][0]

    @property
    def name(self) -> str:
        return f"{self.directory.parent.name}/{self.directory.name}"

    @property
    def planned(self) -> dict[str, Any]:
        """What its stamp keeps of the plan."""
        options = {name: spell(value) for name, value in self.options.items()}
        return {"name": self.name, "kind": self.kind, "for_calibration": self.for_calibration, "options": options}

    @property
    def needs(self) -> list[Output]:
        return [value for name in self.inputs for _, value in self._values(name) if isinstance(value, Output)]

    def paths(self, name: str) -> list[tuple[str, Path]]:
        """What @name stands for in run.sh: any number of paths, each with its label if it has one."""
        if name == self.kind:
            return [("", self.directory)]
        return [(label, self._path(name, value)) for label, value in self._values(name)]

    @property
    def unwritten_lists(self) -> dict[Path, Text]:
        lists = {self._path(name, text): text for name, text in self.inputs.items() if isinstance(text, Text)}
        return {path: text for path, text in lists.items() if not path.exists() or path.read_bytes() != text.encode()}

    def _values(self, name: str) -> Iterator[tuple[str, Any]]:
        value = self.inputs[name]
        if isinstance(value, dict):
            yield from ((f"{label}=", item) for label, item in value.items())
        else:
            yield from (("", item) for item in (value if isinstance(value, list) else [value]) if item is not None)

    def _path(self, name: str, value: Any) -> Path:
        if isinstance(value, Text):
            return self.directory.parent.parent / PLAN / f"{self.name}.{name}"
        return value.directory if isinstance(value, Output) else value.path if isinstance(value, Source) else value


class Outputs(dict[str, Output]):
    """By key, each after those that it needs."""

    def add(self, output: Output, system: str = "") -> Output:
        known = self.setdefault(output.key, output)
        known.users.append((output.label, system))
        return known

    def place(self, exp: Path, write: bool = True) -> None:
        """The first output with a label takes it, and others add their system's name.

        An output keeps the name that it had in the last run, so that --systems does not move work around.
        """
        record = exp / PLAN / "names.json"
        before: dict[str, str] = read_json(record) if record.exists() else {}
        taken: dict[str, Output] = {}
        choices = {output: _names(output) for output in self.values()}
        for output in sorted(choices, key=lambda one: (before.get(one.key) not in choices[one], bool(one.users[0][1]))):
            names = sorted(choices[output], key=lambda name: name != before.get(output.key))
            name = next(name for name in names if name not in taken)
            taken[name], output.directory = output, exp / name
        if not write:
            return
        for output in self.values():
            for path, text in output.unwritten_lists.items():
                write_text(path, text)
            if is_alias(output.directory):
                output.directory.unlink()
            for label in dict(output.users):  # as when enroll/ and test/ hold the same audio
                name = f"{OUTPUT_KINDS[output.kind][1]}/{label}"
                if label != output.label and taken.setdefault(name, output) is output:
                    replace_by_link(exp / name, output.directory.name)
        if (names_now := {output.key: output.name for output in self.values()}) != before:
            write_json(record, names_now)


def _names(output: Output) -> list[str]:
    plain = f"{OUTPUT_KINDS[output.kind][1]}/{output.label}"
    return [plain, *(f"{plain}-{system}" for _, system in output.users if system), f"{plain}-{output.key[:8]}"]


def _identity(value: Any) -> str:
    return value.key if isinstance(value, Output) else value.content if isinstance(value, Source) else digest(value)
