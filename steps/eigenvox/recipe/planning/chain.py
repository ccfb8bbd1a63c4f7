"""The outputs of one system on one partition, from its features to its vectors.

Asking a chain for an output adds it to the plan, with all that it is made from.
"""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.copies import CopiedPart
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.planning.outputs import Output, Outputs, Source, Text
from eigenvox.recipe.planning.partitions import Groups, Partition, Selection, everything
from eigenvox.recipe.step.stamps import state
from eigenvox.settings import (
    AFTER_MFCC,
    EncodingSettings,
    FeatureSettings,
    NonspeechSettings,
    RunSettings,
    StatsSettings,
    SystemSettings,
    values_of,
)
from eigenvox.sizes import Cost, Shape
from eigenvox.systems import system_for
from eigenvox.systems.base import CHANNEL_SPACE

# A network has its own filter banks, so only these settings of the front end apply to it.
NETWORK_FRONT_END = ("sample_rate", "frame_shift", "vad", "vad_threshold", "vad_least_range", "vad_stay_frames")


class Chain:
    """`given` are the parts of a trained model. A `TrainingChain` makes its own.

    In a calibration fold, `main` is the same system's chain on all the training data. `examples` are the copies from
    which a system with channel protection learns its channel space.
    """

    def __init__(
        self,
        outputs: Outputs,
        run: RunSettings,
        name: str,
        settings: SystemSettings,
        partition: Partition,
        given: Mapping[str, Path] | None = None,
        main: Chain | None = None,
        examples: Selection | None = None,
    ) -> None:
        self.main, self.examples = main, examples
        self.outputs, self.run, self.name, self.settings, self.partition = outputs, run, name, settings, partition
        self.system, self._parts = system_for(settings), dict[str, Output | Path](given or {})
        dim = (partition.test.part.facts["feature_dim"] or settings.num_ceps) * (1 + settings.delta_order)
        self.shape = Shape(settings.num_gauss, dim)
        utterances = sum(len(side.keys) for side in (partition.pool, partition.enroll, partition.test) if side)
        self.is_large = utterances * self.shape.stats_bytes > run.max_stats_gib * sizes.GIB

    def part(self, role: str) -> Output | Path:
        return self._parts[role]

    @cached_property
    def parts(self) -> dict[str, Output | Path]:
        is_protected = self.examples or CHANNEL_SPACE in self._parts
        return {role: self.part(role) for role in [*self.system.roles, *([CHANNEL_SPACE] if is_protected else [])]}

    def add(self, kind: str, label: str, options: dict[str, Any], cost: Cost, **inputs: Any) -> Output:
        name = "_".join(filter(None, (label, self.partition.name))) or self.partition.gender
        return self.outputs.add(Output(kind, name, options, inputs, cost, bool(self.partition.fold)), self.name)

    def features(self, selection: Selection) -> Output:
        """Of the whole part, so that every partition shares them."""
        part, options = selection.part, values_of(self.settings, FeatureSettings)
        if part.has("wav.scp"):
            options |= {"channel": self._channel_of(part)}
        else:  # Systems that differ only in their MFCCs are then one.
            options = {name: options[name] for name in AFTER_MFCC}
        is_test = part.role == "test"
        # Eight bits would move the trials' scores a little away from those that `eigenvox verify` gives.
        is_tried = part.role in ("enroll", "test") and not part.is_dev
        bits = (16 if is_tried else 8) if self.run.compress else 32
        options |= {"max_seconds": self.settings.test_seconds if is_test else 0, "bits": bits}
        cost = sizes.features(part.audio(), self.shape.dim)
        cost = cost._replace(disk=cost.disk * bits / 32)
        return self._of_part("features", part, options, cost, nonspeech=self._nonspeech(part))

    def embeddings(self, selection: Selection) -> Output:
        """One output serves every partition. It holds the utterances that any of them asks for."""
        part = selection.part
        if not self.system.hears_audio:
            inputs: dict[str, Any] = {"source": part.original / self.settings.embeddings, "data": part.directory}
            return self.outputs.add(Output("imported", part.label, {}, inputs), self.name)
        options = values_of(self.settings, FeatureSettings)
        inputs = {"network": None, "extractor": None, "probe": None, "nonspeech": self._nonspeech(part), "list": Text()}
        if self.settings.method == "network":
            options = {name: options[name] for name in NETWORK_FRONT_END}
            inputs["network"] = self.part("network")
        elif self.settings.extractor:
            inputs |= {"extractor": self.settings.extractor, "probe": self.part("probe")}
        else:
            raise EigenvoxError("this --model needs the extractor that it was trained with: add --extractor FILE.py")
        output = self._of_part("embeddings", part, options | {"channel": self._channel_of(part)}, Cost(), **inputs)
        if (earlier := output.inputs["list"]) is not None:  # The output keeps the key that it had with an empty list.
            used = everything(part).only([*earlier.split(), *selection.keys])
            output.inputs["list"] = key_list(used)
            output.cost = sizes.embeddings(part.audio(used.keys), by_network=bool(inputs["network"]))
        return output

    def _nonspeech(self, part: Part) -> Output | None:
        if not (self.settings.speech_only and part.has("wav.scp")):
            return None
        options = values_of(self.settings, NonspeechSettings) | {"channel": self._channel_of(part)}
        cost = sizes.features(part.audio(), 0)
        return self._of_part("nonspeech", part, options, cost, "_nonspeech")

    def _of_part(
        self, kind: str, part: Part, options: dict[str, Any], cost: Cost, suffix: str = "", **inputs: Any
    ) -> Output:
        data = self._copies(part) if isinstance(part, CopiedPart) else _source(part)
        output = Output(kind, part.label + suffix, options, {"data": data, **inputs}, cost, isinstance(data, Output))
        output.for_dev = part.is_dev
        return self.outputs.add(output, self.name)

    def _copies(self, part: CopiedPart) -> Output:
        options = {"sample_rate": self.settings.sample_rate, "channel": self.run.channel}
        inputs = {"data": _source(part.source), "list": _table_of(part)}
        cost = sizes.copies(part.audio().seconds, self.settings.sample_rate)
        return self.outputs.add(Output("copies", part.label, options, inputs, cost, for_calibration=True), self.name)

    def _channel_of(self, part: Part) -> int:
        return 0 if isinstance(part, CopiedPart) else self.run.channel

    def speech(self, selection: Selection) -> Output:
        """The output whose utt2num_frames says how much speech each utterance has."""
        return self.embeddings(selection) if self.system.observed == "embeddings" else self.features(selection)

    def stats(self, selection: Selection) -> Output:
        """Of these utterances, and unless the corpus is large of the partition's other training ones too."""
        selection = selection if self.is_large else self._widened(selection)
        bits = 16 if self.run.compress else 32
        cost = sizes.posteriors(self.shape, selection.frames)._replace(
            disk=len(selection.keys) * self.shape.stats_bytes * bits / 32
        )
        options = values_of(self.settings, StatsSettings) | {"bits": bits}
        inputs = {"ubm": self.part("ubm"), "features": self.features(selection), "list": key_list(selection)}
        return self.add("stats", selection.part.label, options, cost, **inputs)

    def ivectors(self, selection: Selection) -> Output:
        selection, options = self._widened(selection), values_of(self.settings, EncodingSettings)
        cost = sizes.factors(self.shape, self.settings.ivector_dim, len(selection.keys))
        stats, ubm, cost = self._statistics(selection, options, cost)
        inputs = {"dictionary": self.part("dictionary"), "stats": stats, "ubm": ubm, "list": key_list(selection)}
        ivectors = self.add("ivectors", f"ivectors_{selection.part.label}", options, cost, **inputs)
        if selection is self.partition.enroll and not self.partition.fold:
            self.add(
                "speakers",
                "ivectors_speakers",
                {},
                Cost(),
                ivectors=ivectors,
                spk2utt=Text.table(self.partition.models),
            )
        return ivectors

    def vectors(
        self, label: str, selection: Selection, models: Groups | None = None, speakers: dict[str, str] | None = None
    ) -> Output:
        """Model vectors where `models` groups the utterances, or else test vectors. A cohort names its `speakers`."""
        options, cost, inputs = self._observed(selection, for_models=bool(models))
        cost = cost._replace(disk=4 * self.vector_dim * len(models or selection.keys))
        lists = {
            "list": None if models else key_list(selection),
            "spk2utt": Text.table(models) if models else None,
            "cohort": Text.table({key: [name] for key, name in speakers.items()}) if speakers else None,
        }
        prefix = "channel_" if isinstance(selection.part, CopiedPart) and selection.part.has_channels else ""
        return self.add("vectors", prefix + label, options, cost, **inputs, **lists)

    def _observed(self, selection: Selection, for_models: bool) -> tuple[dict[str, Any], Cost, dict[str, Any]]:
        """The options, cost and inputs of a step that turns these utterances into vectors."""
        parts = {role: self.part(role) for role in self.system.vector_roles(for_models)}
        options = {"method": self.settings.method, **self.system.vector_settings(for_models)}
        cost = sizes.backend(self.settings.ivector_dim, len(selection.keys))
        if self.system.observed == "stats":
            rank = len(parts) * self.settings.jfa_rank * self.settings.speaker_rank_factor
            cost = sizes.jfa_vectors(self.shape, rank, len(selection.keys))
            observations, ubm, cost = self._statistics(selection, options, cost)
            parts |= {"ubm": ubm} if ubm else {}
        else:
            observations = getattr(self, self.system.observed)(selection)
        return options, cost, {"parts": parts, "observations": observations}

    @property
    def vector_dim(self) -> int:
        is_supervector = self.system.observed == "stats"
        return self.shape.gaussians * self.shape.dim if is_supervector else 2 * self.settings.ivector_dim

    def _statistics(
        self, selection: Selection, options: dict[str, Any], cost: Cost
    ) -> tuple[Output, Output | Path | None, Cost]:
        """Stored statistics; or in a large corpus the features and the UBM, with the options that those need."""
        if not self.is_large:
            return self.stats(selection), None, cost
        options |= values_of(self.settings, StatsSettings)
        cost = sizes.from_features(cost, self.shape, selection.frames)
        return self.features(selection), self.part("ubm"), cost

    def _widened(self, selection: Selection) -> Selection:
        pool = self.partition.pool
        if isinstance(selection.part, CopiedPart) and self.system.observed == "stats":
            return everything(selection.part)  # Folds share the UBM, and so these statistics.
        return pool if pool and selection.part is pool.part else selection


def audio_to_embed(outputs: Iterable[Output]) -> list[str]:
    """A notice of the slowest work of a run, which calibration's copies can multiply."""
    minutes = {output: output.cost.embedded / 60 for output in outputs if output.cost.embedded}
    if not minutes:
        return []
    total = sum(minutes.values())
    calibration = sum(minutes[one] for one in minutes if one.for_calibration or one.for_dev)
    share = f", {calibration:,.1f} of them for calibration" if calibration else ""
    return [f"It will pass {total:,.1f} minutes of audio through a network or extractor{share}."]


def key_list(selection: Selection) -> Text | None:
    """None for the whole part."""
    return None if len(selection.keys) == len(selection.part.seconds) else Text.keys(selection.keys)


@cache
def _table_of(part: CopiedPart) -> Text:
    return Text.table({key: map(str, copy) for key, copy in part.copies.items()})


@cache
def _source(part: Part) -> Source:
    return Source(part.directory, str([state(path) for path in part.paths(*SOURCE_TABLES)]))
