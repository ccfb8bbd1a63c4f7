"""The outputs of one system on one partition, from its features to its vectors.

Asking a chain for an output adds it to the plan, with all that it is made from.
"""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.cohort import CohortChoice, choose_cohort
from eigenvox.recipe.planning.copies import CopiedPart
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.planning.observations import capped_rank, observations_for
from eigenvox.recipe.planning.outputs import Output, Outputs, Source, Text
from eigenvox.recipe.planning.partitions import (
    Groups,
    Partition,
    Selection,
    augmented,
    everything,
    one_speaker_in,
    whole_speakers,
)
from eigenvox.recipe.step.stamps import state
from eigenvox.settings import (
    AFTER_MFCC,
    BackendSettings,
    ChannelSpaceSettings,
    DictionarySettings,
    EncodingSettings,
    FeatureSettings,
    MethodSettings,
    NonspeechSettings,
    PartSettings,
    RunSettings,
    StatsSettings,
    SystemSettings,
    UbmTrainingSettings,
    values_of,
)
from eigenvox.sizes import Cost, Shape
from eigenvox.systems import system_for
from eigenvox.systems.base import CHANNEL_SPACE
from eigenvox.systems.jfa import JfaSystem

DIAGONAL_SHARE = 3  # D trains on one speaker in this many, and the subspaces beside it on the others
PHONE_LOOP_RATE = 16000
# A network has its own filter banks, so only these settings of the front end apply to it.
NETWORK_FRONT_END = ("sample_rate", "frame_shift", "vad", "vad_threshold", "vad_least_range", "vad_stay_frames")


class Chain:
    """`given` are the parts of a trained model. Without them, the chain trains its own.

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
        main: "Chain | None" = None,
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
        if role not in self._parts:
            makers = {
                "ubm": self._ubm,
                "dictionary": lambda: self._dictionary(self.settings.dictionary),
                "backend": self._backend,
                "network": self._network,
                "probe": self._probe,
                "cohort_models": self._cohort_models,
                "cohort_tests": self._cohort_tests,
                CHANNEL_SPACE: self._channel_space,
            }
            self._parts[role] = makers[role]() if role in makers else self._jfa_part(role)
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
        is_test = part.label in ("test", "dev_test")
        # Eight bits would move the trials' scores a little away from those that `eigenvox verify` gives.
        is_tried = part.label in ("enroll", "test")
        bits = (16 if is_tried else 8) if self.run.compress else 32
        options |= {"max_seconds": self.settings.test_seconds if is_test else 0, "bits": bits}
        cost = sizes.features(everything(part).seconds, part.longest_recording, self.shape.dim, part.slow_share)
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
        if (listed := output.inputs["list"]) is not None:  # The output keeps the key that it had with an empty list.
            used = everything(part).only([*listed.split(), *selection.keys])
            estimate = sizes.network if inputs["network"] else sizes.extraction
            output.inputs["list"], output.cost = _listed(used), estimate(used.seconds, part.longest_recording)
        return output

    def _nonspeech(self, part: Part) -> Output | None:
        if not (self.settings.speech_only and part.has("wav.scp")):
            return None
        options = values_of(self.settings, NonspeechSettings) | {"channel": self._channel_of(part)}
        cost = sizes.features(everything(part).seconds, part.longest_recording, 0, part.slow_share)
        return self._of_part("nonspeech", part, options, cost, "_nonspeech")

    def _of_part(
        self, kind: str, part: Part, options: dict[str, Any], cost: Cost, suffix: str = "", **inputs: Any
    ) -> Output:
        data = self._copies(part) if isinstance(part, CopiedPart) else _source(part)
        output = Output(kind, part.label + suffix, options, {"data": data, **inputs}, cost, isinstance(data, Output))
        return self.outputs.add(output, self.name)

    def _copies(self, part: CopiedPart) -> Output:
        options = {"sample_rate": self.settings.sample_rate, "channel": self.run.channel}
        inputs = {"data": _source(part.source), "list": _table_of(part)}
        cost = sizes.copies(everything(part).seconds, self.settings.sample_rate)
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
        cost = self._posteriors(selection)._replace(disk=len(selection.keys) * self.shape.stats_bytes * bits / 32)
        options = values_of(self.settings, StatsSettings) | {"bits": bits}
        inputs = {"ubm": self.part("ubm"), "features": self.features(selection), "list": _listed(selection)}
        return self.add("stats", selection.part.label, options, cost, **inputs)

    def ivectors(self, selection: Selection) -> Output:
        selection, options = self._widened(selection), values_of(self.settings, EncodingSettings)
        cost = sizes.factors(self.shape, self.settings.ivector_dim, len(selection.keys))
        stats, ubm, cost = self._statistics(selection, options, cost)
        inputs = {"dictionary": self.part("dictionary"), "stats": stats, "ubm": ubm, "list": _listed(selection)}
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
            "list": None if models else _listed(selection),
            "spk2utt": Text.table(models) if models else None,
            "cohort": Text.table({key: [name] for key, name in speakers.items()}) if speakers else None,
        }
        prefix = "channel_" if selection.part.label.startswith("channel_") else ""
        return self.add("vectors", prefix + label, options, cost, **inputs, **lists)

    def _observed(self, selection: Selection, for_models: bool) -> tuple[dict[str, Any], Cost, dict[str, Any]]:
        """The options, cost and inputs of a step that turns these utterances into vectors."""
        parts = {role: self.part(role) for role in self.system.vector_roles(for_models)}
        options = {"method": self.settings.method, **self.system.vector_settings(for_models)}
        cost = sizes.backend(self.settings.ivector_dim, len(selection.keys))
        if self.system.observed == "stats":
            rank = len(parts) * self.settings.jfa_rank * self.settings.speaker_rank_factor
            cost = sizes.factors(self.shape, rank, len(selection.keys), batches_held=7)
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
        cost = sizes.both(cost, self._posteriors(selection))
        return self.features(selection), self.part("ubm"), cost

    def _posteriors(self, selection: Selection) -> Cost:
        return sizes.posteriors(self.shape, selection.seconds, selection.longest)

    def _widened(self, selection: Selection) -> Selection:
        pool = self.partition.pool
        if isinstance(selection.part, CopiedPart) and self.system.observed == "stats":
            return everything(selection.part)  # Folds share the UBM, and so these statistics.
        return pool if pool and selection.part is pool.part else selection

    @property
    def _train(self) -> Selection:
        assert self.partition.train
        return self.partition.train

    @cached_property
    def _subspace_data(self) -> Selection:
        listed = self._train.listed(self.settings.subspace_list)
        return whole_speakers(listed, self.settings.max_subspace_utts, self.settings.seed)

    @cached_property
    def _cohort(self) -> CohortChoice:
        return choose_cohort(
            self._train.listed(self.settings.cohort_list), self.settings.cohort_size, self.settings.seed
        )

    @cached_property
    def _cohort_data(self) -> Selection:
        return self._train.only(key for keys in self._cohort.models.values() for key in keys)

    @cached_property
    def _examples(self) -> tuple[Selection, Text]:
        """The copies of this partition's training speech, and the original of each that came through a channel."""
        assert self.examples and isinstance(self.examples.part, CopiedPart)
        copies, trained_on = self.examples.part.copies, set(self._train.keys)
        examples = self.examples.only(key for key, copy in copies.items() if copy.source in trained_on)
        return examples, Text.table(
            {key: [copies[key].source] for key in examples.keys if copies[key].change != "none"}
        )

    def _ubm(self) -> Output | Path:
        if self.main:  # Folds share the UBM to save time and disk, though it makes the ratios a little cautious.
            return self.main.part("ubm")
        settings, selection = self.settings, self._train.listed(self.settings.ubm_list)
        if settings.ubm_speaker_seconds:
            selection = selection.of_each_speaker(settings.ubm_speaker_seconds, settings.seed)
        options = {"kaldi_ubm": settings.kaldi_ubm} if settings.kaldi_ubm else values_of(settings, UbmTrainingSettings)
        cost = sizes.ubm_growth(self.shape, settings.ubm_init_frames, settings.ubm_init_iters)
        return self.add("ubm", "", options, cost, features=self.features(selection), list=_listed(selection))

    def _dictionary(self, kind: str) -> Output:
        data, is_ppca = self._subspace_data, kind == "ppca"
        options = values_of(self.settings, DictionarySettings) | {"dictionary": kind}
        if not is_ppca:
            del options["ppca_relevance"]
        estimate = sizes.ppca_iteration if is_ppca else sizes.fa_iteration
        cost = estimate(self.shape, min(self.settings.ivector_dim, len(data.keys)), len(data.keys))
        inputs = {"ubm": self.part("ubm"), "stats": self.stats(data), "list": _listed(data)}
        inputs |= {"start": self._dictionary("ppca") if kind == "fa_from_ppca" else None}
        return self.add(
            "ppca" if is_ppca else "fa", kind, options, cost._replace(rounds=self.settings.ivector_iters), **inputs
        )

    def _jfa_part(self, role: str, subset: Selection | None = None) -> Output:
        """V, U, P or D. D and the subspaces beside it each use a subset of the speakers."""
        assert isinstance(self.system, JfaSystem)
        settings, removed_roles = self.settings, self.system.removed_before(role)
        selection, others = subset or self._subspace_data, subset
        if role == "diagonal" and removed_roles:
            # A subspace explains its own training speakers so well that D would have nothing left to learn.
            selection, others = one_speaker_in(DIAGONAL_SHARE, selection)
        copies = augmented(selection.part, settings.augment_seconds, settings.seed)
        copies = copies.only(selection.keys if role == "channel" else ())
        inputs = {
            "data": selection.part.directory,
            "list": _listed(selection),
            "ubm": self.part("ubm"),
            "stats": self._phone_stats() if role == "phone" else self.stats(self._subspace_data),
            "augmented": self.stats(copies) if copies.keys else None,
            "remove": [self._jfa_part(name, others) for name in removed_roles],
        }
        rank = (
            1 if role == "diagonal" else settings.jfa_rank * (settings.speaker_rank_factor if role == "speaker" else 1)
        )
        unused = {"channel": ["phone_map"], "phone": ["channel_unit"]}.get(
            role, ["phone_map", "channel_unit", "centre_relevance"]
        )
        options = {name: value for name, value in values_of(settings, PartSettings).items() if name not in unused}
        observations = observations_for(role, selection, settings, copies.weights)
        count, most = (
            len(observations.groups),
            capped_rank(role, rank, observations.freedom, observations.description)[0],
        )
        cost = sizes.fa_iteration(self.shape, most, count)
        cost = cost._replace(passing=count * self.shape.stats_bytes, rounds=settings.jfa_iters)
        return self.add(role, f"{role}_for_diagonal" if subset else role, options | {"jfa_rank": rank}, cost, **inputs)

    def _phone_stats(self) -> Output:
        data, part = self._subspace_data, self._subspace_data.part
        options = {
            "sample_rate": min(part.facts["lowest_rate"] or PHONE_LOOP_RATE, PHONE_LOOP_RATE),
            "channel": self.run.channel,
        }
        cost = Cost() if part.has("phones.ctm") else sizes.phones(3600 * part.facts["hours"], part.longest_recording)
        phones = self.outputs.add(Output("phones", part.label, options, {"data": part.directory}, cost), self.name)
        options = values_of(self.settings, StatsSettings) | {"phone_map": self.settings.phone_map}
        cost = self._posteriors(data)._replace(disk=4 * len(data.keys) * self.shape.stats_bytes)
        inputs = {"ubm": self.part("ubm"), "features": self.features(data), "phones": phones, "list": _listed(data)}
        return self.add("phone_stats", "phones", options, cost, **inputs)

    def _backend(self) -> Output:
        settings, selection = self.settings, self._train.listed(self.settings.backend_list)
        inputs: dict[str, Any] = {"pairs": None, "examples": None}
        if self.examples and settings.channel_whitening:
            examples, inputs["pairs"] = self._examples
            inputs["examples"] = getattr(self, self.system.observed)(examples)
            if settings.scorer == "cosine" and not (settings.lda_dim or settings.wccn):
                selection = self._cohort_data  # It learns from the examples alone, so no more audio need be heard.
        cost = sizes.backend(settings.ivector_dim, len(selection.keys))
        observations = getattr(self, self.system.observed)(selection)
        inputs |= {"data": selection.part.directory, "observations": observations, "list": _listed(selection)}
        options = values_of(settings, MethodSettings, BackendSettings)
        # Each fold would otherwise choose its own kind of back end, with scores on another scale.
        inputs |= {"choice": self.main.part("backend") if self.main and self.settings.scorer == "auto" else None}
        return self.add("backend", "backend", options, cost, **inputs)

    def _network(self) -> Output:
        return self.outputs.add(Output("network", "network", {"network": self.settings.network}, {}), self.name)

    def _probe(self) -> Output:
        options, inputs = {"sample_rate": self.settings.sample_rate}, {"extractor": self.settings.extractor}
        return self.outputs.add(Output("probe", "probe", options, inputs, sizes.extraction(0, 0)), self.name)

    def _cohort_models(self) -> Output:
        output = self.vectors("cohort_models", self._cohort_data, self._cohort.models, self._cohort.speaker_of)
        output.notices = self._cohort.notices
        return output

    def _channel_space(self) -> Output:
        examples, pairs = self._examples
        options, _, inputs = self._observed(examples, for_models=False)
        options |= values_of(self.settings, ChannelSpaceSettings)
        cost = sizes.channel_space(self.vector_dim, len(examples.keys) + len(self._cohort.models))
        cohort = self.part("cohort_models")
        return self.add(CHANNEL_SPACE, CHANNEL_SPACE, options, cost, list=pairs, cohort=cohort, **inputs)

    def _cohort_tests(self) -> Output | Path:
        if self.system.cohort_is_symmetric:
            return self.part("cohort_models")
        return self.vectors("cohort_tests", self._train.only(self._cohort.tests), speakers=self._cohort.speaker_of)


def audio_to_embed(outputs: Iterable[Output]) -> list[str]:
    """A notice of the slowest work of a run, which calibration's copies can multiply."""
    minutes = {output: output.cost.embedded / 60 for output in outputs if output.cost.embedded}
    if not minutes:
        return []
    total = sum(minutes.values())
    calibration = sum(minutes[one] for one in minutes if one.for_calibration or one.label.startswith("dev_"))
    share = f", {calibration:,.1f} of them for calibration" if calibration else ""
    return [f"It will pass {total:,.1f} minutes of audio through a network or extractor{share}."]


def _listed(selection: Selection) -> Text | None:
    """None for the whole part."""
    return None if len(selection.keys) == len(selection.part.seconds) else Text.keys(selection.keys)


@cache
def _table_of(part: CopiedPart) -> Text:
    return Text.table({key: map(str, copy) for key, copy in part.copies.items()})


@cache
def _source(part: Part) -> Source:
    return Source(part.directory, str([state(path) for path in part.paths(*SOURCE_TABLES)]))
