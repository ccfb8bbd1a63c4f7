"""Stage 4 of a chain: T, V, U, P and D, all by the one EM loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.io.files import file_digest
from eigenvox.io.manifest import MODEL
from eigenvox.io.text import read_table
from eigenvox.recipe import features, loops
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.observations import COPY, Observations, observations_for
from eigenvox.recipe.partitions import Selection, one_speaker_in
from eigenvox.recipe.products import Product
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.settings import StatsSettings, SystemSettings, values_of
from eigenvox.system import subspace_names

DIAGONAL_SHARE = 3  # D trains on one speaker in this many, and the subspaces beside it on the others
SYMBOLS = {"speaker": "V", "channel": "U", "phone": "P"}


@dataclass(frozen=True)
class Subspaces:
    chain: Chain
    data: Selection

    def dictionary(self, kind: str) -> Product:
        settings, stats, count = self.chain.settings, self.chain.stats(self.data), len(self.data.keys)
        rank, notices = self._capped("T", settings.ivector_dim, count - 1, f"{count} utterances")
        source = self.dictionary("ppca") if kind == "fa_from_ppca" else self.chain.trained("ubm")
        start: dict[str, Any] = {"kind": "fa", "rank": rank, "seed": settings.seed}
        if kind == "ppca":
            start |= {"kind": kind, "ppca_relevance": settings.ppca_relevance}
        named = {"ivector_dim": rank, "ivector_iters": settings.ivector_iters, "#utterances": self.data.digest}

        def table(_: Workspace) -> dict[str, str]:
            return self.data.entries(stats / "stats.scp")

        product = self._em(kind, named, start, [source, stats], table, count, settings.ivector_iters)
        product.notices = notices
        return product

    def jfa_part(self, role: str, subset: Selection | None = None) -> Product:
        """Of all the data, or for D's sake of a subset."""
        chain, settings = self.chain, self.chain.settings
        selection, others, removed_roles = subset or self.data, subset, _removed_before(role, settings)
        if role == "diagonal" and removed_roles:
            # A subspace explains its own training speakers so well that D would have nothing left to learn.
            selection, others = one_speaker_in(DIAGONAL_SHARE, selection)
        removed = [self.jfa_part(name, others) for name in removed_roles]
        copies = features.augmented(selection.part, settings.augment_seconds, settings.seed)
        copies = copies.only(selection.keys if role == "channel" else ())
        sources = {"": self._phone_stats() if role == "phone" else chain.stats(self.data)}
        sources |= {COPY: chain.stats(copies)} if copies.keys else {}
        observations = observations_for(role, selection, settings, copies)

        start: dict[str, Any] = {"kind": "diagonal"}
        notices: list[str] = []
        if role != "diagonal":
            asked = settings.jfa_rank * (settings.speaker_rank_factor if role == "speaker" else 1)
            rank, notices = self._capped(SYMBOLS[role], asked, observations.freedom, observations.description)
            start = {"kind": "fa", "rank": rank, "seed": settings.seed}
        named = {"jfa_rank": start.get("rank"), "jfa_iters": settings.jfa_iters, "#observations": observations.digest}
        named |= {"centre_relevance": settings.centre_relevance} if observations.families else {}

        def table(work: Workspace) -> dict[str, str]:
            return self._grouped(work, observations, sources, removed)

        label, inputs = f"{role}_for_diagonal" if subset else role, [chain.trained("ubm"), *sources.values(), *removed]
        product = self._em(label, named, start, inputs, table, len(observations.groups), settings.jfa_iters)
        product.cost = product.cost._replace(disk=len(observations.groups) * chain.shape.stats_bytes)
        product.notices = notices
        return product

    def _em(
        self,
        label: str,
        named: dict[str, Any],
        start: dict[str, Any],
        inputs: list[Product],
        table: Callable[[Workspace], dict[str, str]],
        count: int,
        iterations: int,
    ) -> Product:
        """`start` are the options of init_subspace.py, which starts from the first input."""

        def build(work: Workspace) -> None:
            loops.train_subspace(work, table(work), ["init_subspace.py", *flags(start), inputs[0] / MODEL], iterations)

        estimate = sizes.ppca_iteration if start["kind"] == "ppca" else sizes.fa_iteration
        cost = estimate(self.chain.shape, start.get("rank", 1), count)
        settings = named | start | {"role": label.partition("_")[0]}
        settings.pop("rank", None)  # `named` has it, under the name that users know
        product = self.chain.add("subspaces", label, settings, inputs, build, cost)
        product.rounds = iterations
        return product

    def _capped(self, symbol: str, asked: int, freedom: int, of_what: str) -> tuple[int, list[str]]:
        rank = min(asked, freedom, self.chain.shape.gaussians * self.chain.shape.dim)
        if rank < 1:
            raise EigenvoxError(f"{symbol} cannot be trained on {of_what}: it needs more")
        return rank, [f"{symbol} has rank {rank}, not {asked}: it is trained on {of_what}."] if rank < asked else []

    def _grouped(
        self, work: Workspace, observations: Observations, sources: dict[str, Product], removed: list[Product]
    ) -> dict[str, str]:
        """`sources` are statistics, by the suffix that their keys take."""
        settings, groups, families = self.chain.settings, observations.groups, observations.families
        tables = {suffix: read_table(stats / "stats.scp") for suffix, stats in sources.items()}
        entries = {key + suffix: place for suffix, table in tables.items() for key, place in table.items()}
        units = families or {name: [name] for name in groups}
        members = {unit: [key for name in names for key in groups[name]] for unit, names in units.items()}
        cost = sizes.factors(self.chain.shape, settings.jfa_rank * len(removed), len(groups), batches_held=5)
        split = work.split({unit: len(keys) for unit, keys in members.items()}, cost)
        command = ["group_stats.py", *(f"--remove={subspace / MODEL}" for subspace in removed)]
        if families:
            command += flags(
                {"centre_on": split.groups("families", families), "centre_relevance": settings.centre_relevance}
            )
        command += [f"scp:{split.table('input.scp', entries, members)}", split.groups("groups", groups, units)]
        loops.fill_table(work, split, "observations", command, share=0, memory=cost.memory)
        return read_table(work / "observations.scp")

    def _phone_stats(self) -> Product:
        chain, data, class_map = self.chain, self.data, self.chain.settings.phone_map
        ubm, feats, options = chain.trained("ubm"), chain.features(data), values_of(chain.settings, StatsSettings)
        phones = chain.store.add(features.phones(data.part, chain.run.channel), chain.name)

        def build(work: Workspace) -> None:
            split = work.split(data.weights)
            tables = [f"scp:{split.table(name, read_table(feats / name))}" for name in ("feats.scp", "vad.scp")]
            command = ["compute_phone_stats.py", *flags(options), ubm / MODEL, *tables]
            loops.fill_table(
                work, split, "stats", [*command, split.ctm("phones.ctm", phones / "phones.ctm"), class_map]
            )
            aligned = len({key.rpartition(":")[0] for key in read_table(work / "stats.scp")})
            if aligned < len(data.keys):
                work.notices.append(f"P is trained on the {aligned} of {len(data.keys)} utterances that have phones.")

        settings = options | {"#utterances": data.digest, "#class map": file_digest(class_map)}
        cost = chain.posterior_cost(data)._replace(disk=4 * len(data.keys) * chain.shape.stats_bytes)
        return chain.add("stats", "phones", settings, [ubm, feats, phones], build, cost)


def _removed_before(role: str, settings: SystemSettings) -> list[str]:
    if role != "diagonal":
        return ["phone"] if settings.phone_first and role != "phone" else []
    if settings.diagonal_beside == "own":
        return sorted(subspace_names(settings.keep) + subspace_names(settings.remove))
    return sorted(subspace_names(settings.diagonal_beside))
