"""One system on one partition: how its trained models turn utterances into model and test vectors."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from eigenvox import sizes
from eigenvox.io.manifest import MODEL, SPEAKERS, VECTORS
from eigenvox.io.text import read_table, write_groups, write_table
from eigenvox.recipe import features, loops
from eigenvox.recipe.partitions import Groups, Partition, Selection
from eigenvox.recipe.products import Product, Store, digest
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.settings import (
    EncodingSettings,
    JfaSettings,
    RunSettings,
    StatsSettings,
    SystemSettings,
    values_of,
)
from eigenvox.sizes import Cost, Shape
from eigenvox.system import roles_of, subspace_names


class Chain:
    """Subclasses say where the trained models come from."""

    def __init__(
        self, store: Store, run: RunSettings, name: str, settings: SystemSettings, partition: Partition
    ) -> None:
        self.store, self.run, self.name, self.settings, self.partition = store, run, name, settings, partition
        self.shape = Shape(settings.num_gauss, features.feature_dim(partition.test.part, settings))
        sides = (partition.pool, partition.enroll, partition.test)
        self.streams = (
            sum(len(side.keys) for side in sides if side) * self.shape.stats_bytes > run.max_stats_gib * sizes.GIB
        )

    def trained(self, role: str) -> Product:
        raise NotImplementedError

    @cached_property
    def parts(self) -> dict[str, Product]:
        """All that scoring needs, which is what a model directory keeps."""
        return {role: self.trained(role) for role in roles_of(self.settings)}

    def add(
        self,
        kind: str,
        label: str,
        settings: dict[str, Any],
        inputs: Sequence[Product],
        build: Callable[[Workspace], None],
        cost: Cost,
        **more: Any,
    ) -> Product:
        name = "_".join(filter(None, (label, self.partition.name))) or self.partition.gender
        product = Product(kind, name, settings, inputs, build, cost, for_calibration=bool(self.partition.fold), **more)
        return self.store.add(product, self.name)

    def features(self, selection: Selection) -> Product:
        max_seconds = self.settings.test_seconds if selection.label in ("test", "dev_test") else 0
        return self.store.add(features.features(selection, self.settings, self.run.channel, max_seconds), self.name)

    def stats(self, selection: Selection) -> Product:
        """Of these utterances, and unless the corpus is large of the partition's other training ones too."""
        selection = selection if self.streams else self._widened(selection)
        ubm, feats = self.trained("ubm"), self.features(selection)
        options = values_of(self.settings, StatsSettings)

        def build(work: Workspace) -> None:
            command = ["compute_stats.py", *flags(options), ubm / MODEL]
            loops.map_table(work, read_table(feats / "feats.scp"), selection.weights, "stats", command)

        cost = self._posteriors(selection)._replace(disk=len(selection.keys) * self.shape.stats_bytes)
        return self.add(
            "stats",
            selection.label,
            options | {"#utterances": selection.digest},
            [ubm, feats],
            build,
            cost,
        )

    def ivectors(self, selection: Selection) -> Product:
        selection = self._widened(selection)
        dictionary, source = self.trained("dictionary"), self._source(selection)
        options = values_of(self.settings, EncodingSettings)

        def build(work: Workspace) -> None:
            command = ["extract_ivectors.py", *flags(options), *source.options(), dictionary / MODEL]
            loops.map_table(work, source.table(), selection.weights, "ivector", command)

        cost = source.plus(sizes.factors(self.shape, self.settings.ivector_dim, len(selection.keys)))
        settings = options | source.settings | {"#utterances": selection.digest}
        return self.add("vectors", f"ivectors_{selection.label}", settings, [dictionary, *source.inputs], build, cost)

    def speaker_ivectors(self) -> Product:
        """What Kaldi's PLDA scoring takes for the enrolled side."""
        ivectors, models = self.ivectors(self.partition.enroll), self.partition.models

        def build(work: Workspace) -> None:
            write_groups(work / "spk2utt", models)
            table = f"ark,scp:{work / 'spk_ivector.ark'},{work / 'spk_ivector.scp'}"
            command = ["average_ivectors.py", f"scp:{ivectors / 'ivector.scp'}", work / "spk2utt", table]
            work.run("average_ivectors", [*command, work / "num_utts.ark"], work / "num_utts.ark")

        cost = sizes.backend(self.settings.ivector_dim, len(self.partition.enroll.keys))
        return self.add("vectors", "ivectors_speakers", {"#models": digest(models)}, [ivectors], build, cost)

    def vectors(
        self,
        label: str,
        selection: Selection,
        models: Groups | None = None,
        speakers: dict[str, str] | None = None,
    ) -> Product:
        """Model vectors where `models` groups the utterances, or else test vectors.

        A cohort's, which come with their `speakers`, lie in one archive, so that a model directory can take it.
        """
        make = self._jfa_vectors if self.settings.method == "jfa" else self._backend_vectors
        settings, inputs, cost, command, table = make(selection, models is not None)
        groups = models if models is not None else {key: [key] for key in selection.keys}

        def build(work: Workspace) -> None:
            split = work.split(dict.fromkeys(groups, 1), single=bool(speakers))
            words = command()
            if models is not None:
                words.append(
                    f"--spk2utt={split.table('spk2utt', {name: ' '.join(keys) for name, keys in models.items()})}"
                )
            words.append(f"scp:{split.table('input.scp', table(), groups)}")
            if speakers:
                write_table(work / SPEAKERS, speakers)
                work.run(
                    "vectors",
                    [*words, f"ark,scp:{work / VECTORS},{work / 'vectors.scp'}"],
                    work / "vectors.scp",
                    split,
                )
            else:
                loops.fill_table(work, split, "vectors", words)

        cost = cost._replace(disk=4 * self.vector_dim * len(groups))
        return self.add(
            "vectors",
            label,
            settings | {"#groups": digest([groups, speakers, models is None])},
            inputs,
            build,
            cost,
        )

    @property
    def vector_dim(self) -> int:
        return self.shape.gaussians * self.shape.dim if self.settings.method == "jfa" else 2 * self.settings.ivector_dim

    def _backend_vectors(self, selection: Selection, _: bool) -> "Recipe":
        backend, ivectors = self.trained("backend"), self.ivectors(selection)
        return (
            {},
            [backend, ivectors],
            sizes.backend(self.settings.ivector_dim, len(selection.keys)),
            lambda: ["apply_backend.py", backend / MODEL],
            lambda: read_table(ivectors / "ivector.scp"),
        )

    def _jfa_vectors(self, selection: Selection, for_models: bool) -> "Recipe":
        settings, source = self.settings, self._source(selection)
        used = [("remove", name) for name in subspace_names(settings.remove)]
        options: dict[str, Any] = {"jfa_scoring": settings.jfa_scoring, "removal_scale": settings.removal_scale}
        if for_models:
            used += [("keep", name) for name in subspace_names(settings.keep)]
            options = values_of(settings, JfaSettings)
        rank = len(used) * settings.jfa_rank * settings.speaker_rank_factor
        if for_models and settings.diagonal == "jfa":
            used.append(("trained-diagonal", "diagonal"))
        models = [self.trained(role) for _, role in used]

        def command() -> list[Any]:
            paths = [f"--{option}={model / MODEL}" for (option, _), model in zip(used, models, strict=True)]
            return ["apply_jfa.py", *flags(options), *source.options(), *paths]

        cost = source.plus(sizes.factors(self.shape, rank, len(selection.keys), batches_held=7))
        described = options | source.settings | {"#roles": used}
        return described, [*models, *source.inputs], cost, command, source.table

    def _source(self, selection: Selection) -> "Source":
        if not self.streams:
            return Source([self.stats(selection)], {}, Cost(0, 0))
        inputs = [self.features(selection), self.trained("ubm")]
        return Source(inputs, values_of(self.settings, StatsSettings), self._posteriors(selection))

    def _widened(self, selection: Selection) -> Selection:
        pool = self.partition.pool
        return pool if pool and selection.part is pool.part and not selection.copies else selection

    def _posteriors(self, selection: Selection) -> Cost:
        return sizes.posteriors(self.shape, selection.seconds, max(selection.weights.values(), default=0))


class Source:
    """Where a step gets statistics: a stored table, or features and the UBM."""

    def __init__(self, inputs: list[Product], settings: dict[str, Any], cost: Cost) -> None:
        self.inputs, self.settings, self.cost = inputs, settings, cost

    def table(self) -> dict[str, str]:
        return read_table(self.inputs[0] / ("feats.scp" if self.settings else "stats.scp"))

    def options(self) -> list[str]:
        return flags(self.settings | {"ubm": self.inputs[1] / MODEL}) if self.settings else []

    def plus(self, cost: Cost) -> Cost:
        return cost._replace(seconds=cost.seconds + self.cost.seconds, memory=max(cost.memory, self.cost.memory))


Recipe = tuple[dict[str, Any], list[Product], Cost, Callable[[], list[Any]], Callable[[], dict[str, str]]]
