"""The trained parts of one system on one partition: what each learns from, and with which settings."""

from functools import cached_property
from pathlib import Path
from typing import Any

from eigenvox import sizes
from eigenvox.recipe.planning.chain import Chain, key_list
from eigenvox.recipe.planning.cohort import CohortChoice, choose_cohort
from eigenvox.recipe.planning.copies import CopiedPart
from eigenvox.recipe.planning.observations import capped_rank, observations_for
from eigenvox.recipe.planning.outputs import Output, Text
from eigenvox.recipe.planning.partitions import Selection, augmented, one_speaker_in, whole_speakers
from eigenvox.settings import (
    BackendSettings,
    ChannelSpaceSettings,
    DictionarySettings,
    MethodSettings,
    PartSettings,
    StatsSettings,
    UbmTrainingSettings,
    values_of,
)
from eigenvox.sizes import Cost
from eigenvox.systems.base import CHANNEL_SPACE
from eigenvox.systems.jfa import JfaSystem

DIAGONAL_SHARE = 3  # D trains on one speaker in this many, and the subspaces beside it on the others
PHONE_LOOP_RATE = 16000


class TrainingChain(Chain):
    """A chain that trains each part when it is first asked for."""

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

    @property
    def _train(self) -> Selection:
        assert self.partition.train
        return self.partition.train

    @cached_property
    def _subspace_data(self) -> Selection:
        chosen = self._train.listed(self.settings.subspace_list)
        return whole_speakers(chosen, self.settings.max_subspace_utts, self.settings.seed)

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
        return self.add("ubm", "", options, cost, features=self.features(selection), list=key_list(selection))

    def _dictionary(self, kind: str) -> Output:
        data, is_ppca = self._subspace_data, kind == "ppca"
        options = values_of(self.settings, DictionarySettings) | {"dictionary": kind}
        if not is_ppca:
            del options["ppca_relevance"]
        estimate = sizes.ppca_iteration if is_ppca else sizes.fa_iteration
        cost = estimate(self.shape, min(self.settings.ivector_dim, len(data.keys)), len(data.keys))
        inputs = {"ubm": self.part("ubm"), "stats": self.stats(data), "list": key_list(data)}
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
            "list": key_list(selection),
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
        cost = Cost() if part.has("phones.ctm") else sizes.phones(part.audio())
        phones = self.outputs.add(Output("phones", part.label, options, {"data": part.directory}, cost), self.name)
        options = values_of(self.settings, StatsSettings) | {"phone_map": self.settings.phone_map}
        cost = sizes.posteriors(self.shape, data.frames)._replace(disk=4 * len(data.keys) * self.shape.stats_bytes)
        inputs = {"ubm": self.part("ubm"), "features": self.features(data), "phones": phones, "list": key_list(data)}
        return self.add("phone_stats", "phones", options, cost, **inputs)

    def _backend(self) -> Output:
        settings, selection = self.settings, self._train.listed(self.settings.backend_list)
        inputs: dict[str, Any] = {"pairs": None, "examples": None}
        if self.examples and settings.channel_whitening:
            examples, inputs["pairs"] = self._examples
            inputs["examples"] = getattr(self, self.system.observed)(examples)
            if settings.scorer == "auto":
                selection = self._cohort_data  # It learns from the examples alone, so no more audio need be heard.
        cost = sizes.backend(settings.ivector_dim, len(selection.keys))
        observations = getattr(self, self.system.observed)(selection)
        inputs |= {"data": selection.part.directory, "observations": observations, "list": key_list(selection)}
        options = values_of(settings, MethodSettings, BackendSettings)
        return self.add("backend", "backend", options, cost, **inputs)

    def _network(self) -> Output:
        return self.outputs.add(Output("network", "network", {"network": self.settings.network}, {}), self.name)

    def _probe(self) -> Output:
        options, inputs = {"sample_rate": self.settings.sample_rate}, {"extractor": self.settings.extractor}
        return self.outputs.add(
            Output("probe", "probe", options, inputs, sizes.embeddings(sizes.Audio(), by_network=False)), self.name
        )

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
