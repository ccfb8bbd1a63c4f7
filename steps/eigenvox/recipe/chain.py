"""One system on one partition: how its trained models turn utterances into model and test vectors."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from eigenvox import sizes
from eigenvox.io.files import digest
from eigenvox.io.manifest import MODEL, SPEAKERS, VECTORS
from eigenvox.io.text import read_table, write_groups, write_table
from eigenvox.recipe import features, loops
from eigenvox.recipe.partitions import Groups, Partition, Selection
from eigenvox.recipe.products import Product, Store
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.settings import EncodingSettings, JfaSettings, RunSettings, StatsSettings, SystemSettings, values_of
from eigenvox.sizes import Cost, Shape
from eigenvox.system import roles_of, subspace_names


class Step(NamedTuple):
    """A step that applies models to a table of utterances."""

    script: str
    options: dict[str, Any]
    models: list[tuple[str, Product]]  # each with its option, such as "--keep=", or "" for a plain argument
    source: Product
    table: str
    cost: Cost

    @property
    def inputs(self) -> list[Product]:
        return [*(model for _, model in self.models), self.source]

    @property
    def settings(self) -> dict[str, Any]:
        return self.options | {"#models' roles": [option for option, _ in self.models]}

    def words(self) -> list[str]:
        return [self.script, *flags(self.options), *(f"{option}{model / MODEL}" for option, model in self.models)]

    def entries(self) -> dict[str, str]:
        return read_table(self.source / self.table)


class Chain:
    """Subclasses say where the trained models come from."""

    def __init__(
        self, store: Store, run: RunSettings, name: str, settings: SystemSettings, partition: Partition
    ) -> None:
        self.store, self.run, self.name, self.settings, self.partition = store, run, name, settings, partition
        self.shape = Shape(settings.num_gauss, features.feature_dim(partition.test.part, settings))
        utterances = sum(len(side.keys) for side in (partition.pool, partition.enroll, partition.test) if side)
        self.is_large = utterances * self.shape.stats_bytes > run.max_stats_gib * sizes.GIB

    def trained(self, role: str) -> Product:
        raise NotImplementedError

    @cached_property
    def parts(self) -> dict[str, Product]:
        """All that scoring needs, which is what a model directory keeps."""
        return {role: self.trained(role) for role in roles_of(self.settings)}

    @property
    def vector_dim(self) -> int:
        return self.shape.gaussians * self.shape.dim if self.settings.method == "jfa" else 2 * self.settings.ivector_dim

    def add(
        self,
        kind: str,
        label: str,
        settings: dict[str, Any],
        inputs: Sequence[Product],
        build: Callable[[Workspace], None],
        cost: Cost,
    ) -> Product:
        name = "_".join(filter(None, (label, self.partition.name))) or self.partition.gender
        product = Product(kind, name, settings, inputs, build, cost, for_calibration=bool(self.partition.fold))
        return self.store.add(product, self.name)

    def features(self, selection: Selection) -> Product:
        max_seconds = self.settings.test_seconds if selection.label in ("test", "dev_test") else 0
        return self.store.add(features.features(selection, self.settings, self.run.channel, max_seconds), self.name)

    def stats(self, selection: Selection) -> Product:
        """Of these utterances, and unless the corpus is large of the partition's other training ones too."""
        selection = selection if self.is_large else self._widened(selection)
        options, ubm = values_of(self.settings, StatsSettings), [("", self.trained("ubm"))]
        cost = self.posterior_cost(selection)._replace(disk=len(selection.keys) * self.shape.stats_bytes)
        step = Step("compute_stats.py", options, ubm, self.features(selection), "feats.scp", cost)
        return self._table("stats", selection.label, "stats", selection, step)

    def ivectors(self, selection: Selection) -> Product:
        selection = self._widened(selection)
        options, dictionary = values_of(self.settings, EncodingSettings), [("", self.trained("dictionary"))]
        cost = sizes.factors(self.shape, self.settings.ivector_dim, len(selection.keys))
        step = self._on_stats(selection, "extract_ivectors.py", options, dictionary, cost)
        return self._table("vectors", f"ivectors_{selection.label}", "ivector", selection, step)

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
        self, label: str, selection: Selection, models: Groups | None = None, speakers: dict[str, str] | None = None
    ) -> Product:
        """Model vectors where `models` groups the utterances, or else test vectors.

        A cohort's, which come with their `speakers`, lie in one archive, so that a model directory can take it.
        """
        step = self._jfa(selection, bool(models)) if self.settings.method == "jfa" else self._backend(selection)
        groups = models or {key: [key] for key in selection.keys}

        def build(work: Workspace) -> None:
            split = work.split(dict.fromkeys(groups, 1), single=bool(speakers))
            words = [*step.words(), *([f"--spk2utt={split.groups('spk2utt', models)}"] if models else [])]
            words.append(f"scp:{split.table('input.scp', step.entries(), groups)}")
            if not speakers:
                return loops.fill_table(work, split, "vectors", words)
            write_table(work / SPEAKERS, speakers)
            words.append(f"ark,scp:{work / VECTORS},{work / 'vectors.scp'}")
            return work.run("vectors", words, work / "vectors.scp", split)

        settings = step.settings | {"#groups": digest([groups, speakers, bool(models)])}
        cost = step.cost._replace(disk=4 * self.vector_dim * len(groups))
        return self.add("vectors", label, settings, step.inputs, build, cost)

    def posterior_cost(self, selection: Selection) -> Cost:
        return sizes.posteriors(self.shape, selection.seconds, selection.longest)

    def _table(self, kind: str, label: str, name: str, selection: Selection, step: Step) -> Product:
        def build(work: Workspace) -> None:
            loops.map_table(work, step.entries(), selection.weights, name, step.words())

        return self.add(kind, label, step.settings | {"#utterances": selection.digest}, step.inputs, build, step.cost)

    def _backend(self, selection: Selection) -> Step:
        cost = sizes.backend(self.settings.ivector_dim, len(selection.keys))
        return Step(
            "apply_backend.py", {}, [("", self.trained("backend"))], self.ivectors(selection), "ivector.scp", cost
        )

    def _jfa(self, selection: Selection, for_models: bool) -> Step:
        settings = self.settings
        roles = [("--remove=", name) for name in subspace_names(settings.remove)]
        options: dict[str, Any] = {"jfa_scoring": settings.jfa_scoring, "removal_scale": settings.removal_scale}
        if for_models:
            roles += [("--keep=", name) for name in subspace_names(settings.keep)]
            options = values_of(settings, JfaSettings)
        rank = len(roles) * settings.jfa_rank * settings.speaker_rank_factor
        if for_models and settings.diagonal == "jfa":
            roles.append(("--trained-diagonal=", "diagonal"))
        models = [(option, self.trained(role)) for option, role in roles]
        cost = sizes.factors(self.shape, rank, len(selection.keys), batches_held=7)
        return self._on_stats(selection, "apply_jfa.py", options, models, cost)

    def _on_stats(
        self, selection: Selection, script: str, options: dict[str, Any], models: list[tuple[str, Product]], cost: Cost
    ) -> Step:
        """A step that reads stored statistics, or in a large corpus makes them from features as it goes."""
        if not self.is_large:
            return Step(script, options, models, self.stats(selection), "stats.scp", cost)
        options, models = options | values_of(self.settings, StatsSettings), [("--ubm=", self.trained("ubm")), *models]
        more = self.posterior_cost(selection)
        cost = cost._replace(seconds=cost.seconds + more.seconds, memory=max(cost.memory, more.memory))
        return Step(script, options, models, self.features(selection), "feats.scp", cost)

    def _widened(self, selection: Selection) -> Selection:
        pool = self.partition.pool
        return pool if pool and selection.part is pool.part and not selection.copies else selection
