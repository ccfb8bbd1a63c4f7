"""Stage 0, and the clean tables that it leaves for the other stages."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from eigenvox.errors import EigenvoxError
from eigenvox.io.files import digest, file_digest, read_json
from eigenvox.io.sources import file_states, is_slow_to_decode
from eigenvox.io.text import read_groups, read_lines, read_table
from eigenvox.recipe import logs
from eigenvox.recipe.launcher import JOB
from eigenvox.recipe.products import Product
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.sizes import INTERPRETER, Cost

PARTS = ("train", "enroll", "test")
TABLES = ("wav.scp", "segments", "feats.scp", "vad.scp", "utt2spk", "utt2session", "spk2gender")
TABLES_AND_MARKS = (*TABLES, "speech.ctm", "phones.ctm", "phones.mlf")


class Part:
    """train/, enroll/ or test/, as checked."""

    def __init__(self, checked: Product, summary: Mapping[str, Any], name: str, label: str) -> None:
        self.directory, self.label = checked / name, label
        self.facts: Mapping[str, Any] = summary["parts"][name]
        self._digests = {
            Path(path).name: value for path, value in summary["digests"].items() if path.startswith(f"{name}/")
        }

    def has(self, table: str) -> bool:
        return table in self._digests

    def digests(self, *tables: str) -> dict[str, str | None]:
        return {f"#{table}": self._digests.get(table) for table in tables}

    def table(self, name: str) -> dict[str, str]:
        return read_table(self.directory / name) if self.has(name) else {}

    @cached_property
    def seconds(self) -> dict[str, float]:
        return {key: float(value) for key, value in self.table("utt2dur").items()}

    @cached_property
    def speaker_of(self) -> dict[str, str]:
        return self.table("utt2spk")

    @cached_property
    def session_of(self) -> dict[str, str]:
        return self.table("utt2session")

    @cached_property
    def gender_of(self) -> dict[str, str]:
        return self.table("spk2gender")

    @cached_property
    def segments(self) -> dict[str, str]:
        return self.table("segments")

    @cached_property
    def longest_recording(self) -> float:
        return max([*self.seconds.values(), *(float(line.split()[2]) for line in self.segments.values())])

    @cached_property
    def slow_share(self) -> float:
        """Of the recordings, those that are slow to decode."""
        sources = self.table("wav.scp").values()
        return sum(map(is_slow_to_decode, sources)) / max(len(sources), 1)

    def up_to(self, limit: float, keys: list[str]) -> list[str]:
        """The first keys that together last `limit` seconds."""
        return keys[: bisect_left(list(accumulate(self.seconds[key] for key in keys)), limit) + 1]

    def weights(self, keys: Iterable[str]) -> dict[str, float]:
        return {key: self.seconds[key] for key in keys}


class Corpus:
    def __init__(self, checked: Product, prefix: str = "") -> None:
        self.checked = checked
        self.summary = read_json(checked / "summary.json")
        self.parts = {name: Part(checked, self.summary, name, prefix + name) for name in self.summary["parts"]}
        self.trials = checked / "trials"

    @cached_property
    def models(self) -> dict[str, list[str]]:
        """Those that some trial uses."""
        enroll = self.parts["enroll"]
        tried = enroll.table("tried")
        return {model: keys for model, keys in read_groups(enroll.directory / "spk2utt").items() if model in tried}


def checked_data(
    label: str, data: Path, state: Mapping[str, Any], needs: dict[str, Any], phone_maps: list[Path]
) -> Product:
    """`state` is the directory's `fingerprint`, and `needs` are options of check_data.py."""
    probing = flags({name: needs[name] for name in ("parts", "use_feats")})
    checking = [*flags(needs | {"phones": bool(phone_maps)}), *(f"--phone-map={path}" for path in phone_maps)]

    def build(work: Workspace) -> None:
        split = work.split(dict.fromkeys(map(str, range(state["recordings"])), 1))
        probes = split.path("probes")
        share = [f"--job={JOB}", f"--jobs={len(split.shares)}"]
        work.run("check_audio", ["check_audio.py", *probing, *share, data, probes], probes, split)
        try:
            command = ["check_data.py", *checking, data, work.directory, *split.paths("probes")]
            work.run("check_data", command, work / "summary.json", share=0)
        except EigenvoxError:
            for path in split.paths("probes"):  # a pipe or a disk that failed may work next time
                path.unlink(missing_ok=True)
            if (work / "faults.txt").exists():
                raise EigenvoxError(_faults(work, data)) from None
            raise

    settings = {**needs, "#data": state["digest"], "#class maps": list(map(file_digest, phone_maps))}
    seconds = 1e-4 * state["recordings"] + 0.1 * state["pipes"]
    return Product(
        "checked",
        label,
        settings,
        [],
        build,
        Cost(seconds, 2 * INTERPRETER + 6 * state["bytes"] + 1500 * state["recordings"]),
    )


def fingerprint(data: Path, parts: Iterable[str]) -> dict[str, Any]:
    """Changes with any table, and with the size or time of any file that a table names."""
    tables = [data / "trials", data / "speech.ctm", *sorted(data.glob("conditions/*"))]
    tables += [data / part / name for part in parts for name in TABLES_AND_MARKS]
    tables = [path for path in tables if path.is_file()]
    sources: list[str] = []
    for path in tables:
        if path.suffix == ".scp":
            with suppress(EigenvoxError):  # check_data.py reports it with the other faults
                sources += [line.split(maxsplit=1)[-1] for _, line in read_lines(path)]
    contents = [(path.relative_to(data), file_digest(path)) for path in tables]
    return {
        "digest": digest([contents, file_states([*sources, *map(str, data.glob("train/phones/**/*"))])]),
        "recordings": len(sources),
        "pipes": sum(source.endswith("|") for source in sources),
        "bytes": sum(path.stat().st_size for path in tables),
    }


def _faults(work: Workspace, data: Path) -> str:
    """What check_data.py said, without the rest of its log."""
    said = logs.output(work / "log/check_data.log")
    return said.partition("error: ")[2] or f"the faults in {data} are listed in {work / 'faults.txt'}"
