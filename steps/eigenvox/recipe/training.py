"""The chain that trains its models: the UBM, the i-vector dictionary and back end, JFA's subspaces, the cohort."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.io.manifest import MODEL
from eigenvox.io.text import read_table, write_table
from eigenvox.recipe import features, loops
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.cohort import choose_cohort
from eigenvox.recipe.observations import COPY, Observations, observations_for
from eigenvox.recipe.partitions import Selection, one_speaker_in, whole_speakers
from eigenvox.recipe.products import Product, digest, file_digest
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.settings import BackendSettings, StatsSettings, UbmTrainingSettings, values_of
from eigenvox.system import SUBSPACES, subspace_names

DIAGONAL_SHARE = 3
SYMBOLS = {"speaker": "V", "channel": "U", "phone": "P"}


class TrainingChain(Chain):
    def trained(self, role: str) -> Product:
        if role not in self._made:
            self._made[role] = self._jfa_part(role) if role in (*SUBSPACES, "diagonal") else getattr(self, f"_{role}")()
        return self._made[role]

    @cached_property
    def _made(self) -> dict[str, Product]:
        return {}

    @property
    def _train(self) -> Selection:
        assert self.partition.train
        return self.partition.train

    @cached_property
    def _subspace_data(self) -> Selection:
        listed = self._train.listed(self.settings.subspace_list)
        return whole_speakers(listed, self.settings.max_subspace_utts, self.settings.seed)

    def _ubm(self) -> Product:
        settings, selection = self.settings, self._train.listed(self.settings.ubm_list)
        feats = self.features(selection)

        def adopt(work: Workspace) -> None:
            command = [
                "import_ubm.py",
                f"--feats=scp:{feats / 'feats.scp'}",
                settings.kaldi_ubm,
                work / MODEL,
            ]
            work.run("import_ubm", command, work / MODEL)

        def build(work: Workspace) -> None:
            counts = read_table(feats / "utt2num_frames")
            frames = {key: int(counts[key]) for key in selection.keys if counts[key] != "0"}
            loops.train_ubm(work, read_table(feats / "feats.scp"), frames, settings, self.shape.dim)

        if settings.kaldi_ubm:
            return self.add("ubm", "", {"#Kaldi UBM": file_digest(settings.kaldi_ubm)}, [feats], adopt, sizes.Cost())
        cost = sizes.ubm_growth(self.shape, settings.ubm_init_frames, settings.ubm_init_iters)
        return self.add(
            "ubm",
            "",
            values_of(settings, UbmTrainingSettings) | {"#utterances": selection.digest},
            [feats],
            build,
            cost,
        )

    def _dictionary(self, kind: str = "") -> Product:
        settings, selection = self.settings, self._subspace_data
        kind = kind or settings.dictionary
        stats = self.stats(selection)
        rank, notices = self._capped(
            "T", settings.ivector_dim, len(selection.keys) - 1, f"{len(selection.keys)} utterances"
        )
        start = self._dictionary("ppca") if kind == "fa_from_ppca" else self.trained("ubm")
        options: dict[str, Any] = {"kind": "fa", "rank": rank, "seed": settings.seed}
        if kind == "ppca":
            options |= {"kind": kind, "ppca_relevance": settings.ppca_relevance}
        named = {
            "ivector_dim": rank,
            "ivector_iters": settings.ivector_iters,
            "#utterances": selection.digest,
        }

        def table(_: Workspace) -> dict[str, str]:
            entries = read_table(stats / "stats.scp")
            return {key: entries[key] for key in selection.keys if key in entries}

        return self._em(
            kind, named, options, [start, stats], table, len(selection.keys), settings.ivector_iters, notices
        )

    def _jfa_part(self, role: str, selection: Selection | None = None) -> Product:
        settings, label, others = self.settings, f"{role}_for_diagonal" if selection else role, selection
        selection = selection or self._subspace_data
        stats = self._phone_stats() if role == "phone" else self.stats(self._subspace_data)
        if role == "diagonal" and self._removed_before(role):
            # A subspace explains its own training speakers so well that D would have nothing left to learn.
            selection, others = one_speaker_in(DIAGONAL_SHARE, selection)
        removed = [self._jfa_part(name, others) for name in self._removed_before(role)]
        copied = features.augmented(selection.part, settings.augment_seconds, settings.seed).only(
            selection.keys if role == "channel" else ()
        )
        sources = {"": stats} | ({COPY: self.stats(copied)} if copied.keys else {})
        observations = observations_for(role, selection, settings, copied)
        options: dict[str, Any] = {"kind": "diagonal"}
        notices: list[str] = []
        if role != "diagonal":
            asked = settings.jfa_rank * (settings.speaker_rank_factor if role == "speaker" else 1)
            rank, notices = self._capped(SYMBOLS[role], asked, observations.freedom, observations.description)
            options = {"kind": "fa", "rank": rank, "seed": settings.seed}
        named = {
            "jfa_rank": options.get("rank"),
            "jfa_iters": settings.jfa_iters,
            "#observations": observations.digest,
        }
        if observations.families:
            named["centre_relevance"] = settings.centre_relevance

        def table(work: Workspace) -> dict[str, str]:
            return self._group(work, observations, sources, removed)

        inputs = [self.trained("ubm"), *sources.values(), *removed]
        return self._em(label, named, options, inputs, table, len(observations.groups), settings.jfa_iters, notices)

    def _removed_before(self, role: str) -> list[str]:
        settings = self.settings
        if role != "diagonal":
            return ["phone"] if settings.phone_first and role != "phone" else []
        if settings.diagonal_beside == "own":
            return sorted(subspace_names(settings.keep) + subspace_names(settings.remove))
        return sorted(subspace_names(settings.diagonal_beside))

    def _group(
        self, work: Workspace, observations: Observations, sources: dict[str, Product], removed: list[Product]
    ) -> dict[str, str]:
        """`sources` are statistics, by the suffix that their keys take."""
        tables = {suffix: read_table(stats / "stats.scp") for suffix, stats in sources.items()}
        entries = {key + suffix: place for suffix, table in tables.items() for key, place in table.items()}
        groups, families = observations.groups, observations.families
        units = families or {name: [name] for name in groups}
        members = {unit: [key for name in names for key in groups[name]] for unit, names in units.items()}
        cost = sizes.factors(self.shape, 2 * self.settings.jfa_rank * len(removed), len(groups), batches_held=5)
        split = work.split({unit: len(keys) for unit, keys in members.items()}, cost)
        command = ["group_stats.py", *(f"--remove={subspace / MODEL}" for subspace in removed)]
        if families:
            table = split.table("families", {name: " ".join(names) for name, names in families.items()})
            command += flags({"centre_on": table, "centre_relevance": self.settings.centre_relevance})
        command.append(f"scp:{split.table('input.scp', entries, members)}")
        command.append(split.table("groups", {name: " ".join(keys) for name, keys in groups.items()}, units))
        loops.fill_table(work, split, "observations", command, share=0, memory=cost.memory)
        return read_table(work / "observations.scp")

    def _em(
        self,
        label: str,
        named: dict[str, Any],
        start: dict[str, Any],
        inputs: list[Product],
        table: Callable[[Workspace], dict[str, str]],
        count: int,
        iterations: int,
        notices: list[str],
    ) -> Product:
        """`start` are the options of init_subspace.py, which starts from the first input."""

        def build(work: Workspace) -> None:
            loops.train_subspace(work, table(work), ["init_subspace.py", *flags(start), inputs[0] / MODEL], iterations)

        estimate = sizes.ppca_iteration if start["kind"] == "ppca" else sizes.fa_iteration
        cost = estimate(self.shape, start.get("rank", 1), count)
        settings = (
            named | {name: value for name, value in start.items() if name != "rank"} | {"role": label.partition("_")[0]}
        )
        return self.add("subspaces", label, settings, inputs, build, cost, rounds=iterations, notices=notices)

    def _capped(self, symbol: str, asked: int, freedom: int, of_what: str) -> tuple[int, list[str]]:
        rank = min(asked, freedom, self.shape.gaussians * self.shape.dim)
        if rank < 1:
            raise EigenvoxError(f"{symbol} cannot be trained on {of_what}. conf/ivector.conf needs no speaker labels.")
        return rank, [f"{symbol} has rank {rank}, not {asked}: it is trained on {of_what}."] if rank < asked else []

    def _phone_stats(self) -> Product:
        settings, selection = self.settings, self._subspace_data
        ubm, feats = self.trained("ubm"), self.features(selection)
        phones = self.store.add(features.phones(selection.part, settings.sample_rate, self.run.channel), self.name)
        options = values_of(settings, StatsSettings)

        def build(work: Workspace) -> None:
            split = work.split(selection.weights)
            tables = [f"scp:{split.table(name, read_table(feats / name))}" for name in ("feats.scp", "vad.scp")]
            alignments = split.ctm("phones.ctm", phones / "phones.ctm")
            command = [
                "compute_phone_stats.py",
                *flags(options),
                ubm / MODEL,
                *tables,
                alignments,
                settings.phone_map,
            ]
            loops.fill_table(work, split, "stats", command)
            aligned = {key.rpartition(":")[0] for key in read_table(work / "stats.scp")}
            if len(aligned) < len(selection.keys):
                work.notices.append(
                    f"P is trained on the {len(aligned)} of {len(selection.keys)} utterances that have phones."
                )

        described = options | {"#utterances": selection.digest, "#class map": file_digest(settings.phone_map)}
        cost = self._posteriors(selection)._replace(disk=8 * len(selection.keys) * self.shape.stats_bytes)
        return self.add("stats", "phones", described, [ubm, feats, phones], build, cost)

    def _backend(self) -> Product:
        selection = self._train.listed(self.settings.backend_list)
        ivectors, options = self.ivectors(selection), values_of(self.settings, BackendSettings)
        speaker_of = {key: selection.part.speaker_of[key] for key in selection.keys if key in selection.part.speaker_of}

        def build(work: Workspace) -> None:
            entries = read_table(ivectors / "ivector.scp")
            write_table(work / "ivector.scp", {key: entries[key] for key in selection.keys if key in entries})
            write_table(work / "utt2spk", speaker_of)
            command = [
                "train_backend.py",
                *flags(options),
                f"scp:{work / 'ivector.scp'}",
                work / "utt2spk",
                work / MODEL,
            ]
            work.run("train_backend", command, work / MODEL)

        described = options | {"#utterances": selection.digest, "#speakers": digest(speaker_of)}
        return self.add(
            "vectors",
            "backend",
            described,
            [ivectors],
            build,
            sizes.backend(self.settings.ivector_dim, len(selection.keys)),
        )

    def _cohort_models(self) -> Product:
        cohort = choose_cohort(self._train.listed(self.settings.cohort_list), self.settings)
        selection = self._train.only(key for keys in cohort.models.values() for key in keys)
        product = self.vectors("cohort_models", selection, cohort.models, cohort.speaker_of)
        product.notices = cohort.notices
        return product

    def _cohort_tests(self) -> Product:
        if self.settings.method == "jfa" and self.settings.jfa_scoring == "cosine":
            return self.trained("cohort_models")  # models and tests are alike
        cohort = choose_cohort(self._train.listed(self.settings.cohort_list), self.settings)
        return self.vectors("cohort_tests", self._train.only(cohort.tests), speakers=cohort.speaker_of)
