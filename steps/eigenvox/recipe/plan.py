"""An experiment as products: systems times partitions, their scores, and the calibration of the main one.

Asking a chain for something adds it to the store with all that it needs. Equal products are one, so
systems share whatever they have in common.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from eigenvox import sizes
from eigenvox.errors import EigenvoxError, listing
from eigenvox.io.files import digest, file_digest, write_text
from eigenvox.io.manifest import CALIBRATION, SPEAKERS, VECTORS, Manifest
from eigenvox.io.text import read_table, write_table
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.config import FINAL
from eigenvox.recipe.corpus import Corpus
from eigenvox.recipe.heldout import HeldOut, hold_out
from eigenvox.recipe.partitions import Partition, evaluation, everything
from eigenvox.recipe.products import Product, Store
from eigenvox.recipe.stored import StoredChain, given
from eigenvox.recipe.training import TrainingChain
from eigenvox.recipe.workspace import Workspace, flags
from eigenvox.settings import POOLED, RunSettings, ScoreSettings, SystemSettings, values_of

SCORES = "scores"


class Protocol(NamedTuple):
    """A trial list, and the partitions that hold its models."""

    label: str
    partitions: list[Partition]
    trials: Callable[[], Path]
    size: int
    settings: dict[str, Any]
    inputs: list[Product]


class Plan:
    def __init__(
        self,
        store: Store,
        run: RunSettings,
        systems: Mapping[str, SystemSettings],
        final: list[str],
        corpus: Corpus,
        dev: Corpus | None,
    ) -> None:
        self.store, self.run, self.systems, self.final, self.corpus = store, run, systems, final, corpus
        self.manifest = Manifest.read(run.model) if run.model else None
        self.notices: list[str] = []
        pool = train = None if self.manifest else everything(corpus.parts["train"])
        held_out = None
        if pool and run.calibrate and not dev:
            held_out = hold_out(pool, run.calibration_folds, systems[final[0]].seed)
            train = held_out.train
            self.notices += held_out.notices

        protocol = _protocol_of(corpus, evaluation(corpus, pool, train), "")
        self.chains = {name: self._chains(name, protocol) for name in systems}
        self.scores = {name: self._scores(name, protocol, self.chains[name]) for name in systems}
        for chains in self.chains.values():
            for chain in chains:
                if chain.settings.method == "ivector":
                    chain.speaker_ivectors()

        self.calibration: Product | None = None
        if dev:
            _require_apart(dev, corpus)
            self.calibration = self._calibration(_protocol_of(dev, evaluation(dev, pool, train, "dev"), "dev_"))
        elif held_out:
            self.calibration = self._calibration(self._protocol_among(held_out))
        elif run.model and self.manifest and self.manifest.calibrated:
            self.calibration = given(run.model, file_digest(run.model / CALIBRATION))
        if self.calibration:
            self.scores[FINAL] = self._fusion(FINAL, protocol, [self.scores[name] for name in final], self.calibration)
        else:
            self.scores[FINAL] = self.scores[final[0]]
            if self.manifest:
                self._speech(protocol)  # for recalibrate_model.py

    def _chains(self, name: str, protocol: Protocol) -> list[Chain]:
        settings, partitions = self.systems[name], protocol.partitions
        if POOLED not in self.manifest.parts[name] if self.manifest else settings.gender_dependent:
            if all(partition.genders for partition in partitions):
                self.notices += _ungendered(partitions[0])
                partitions = [half for partition in partitions for half in partition.genders]
            else:
                self.notices.append(
                    "Genders are pooled: spk2gender lacks a model, or has too few training speakers of one."
                )
        kind = StoredChain if self.manifest else TrainingChain
        return [kind(self.store, self.run, name, settings, partition) for partition in partitions]

    def _scores(self, name: str, protocol: Protocol, chains: list[Chain]) -> Product:
        options = values_of(self.systems[name], ScoreSettings)
        tables: list[tuple[str, Product, str]] = []  # an option, and the product and file that it names
        for chain in chains:
            parts, partition = chain.parts, chain.partition
            tables.append(("--models=scp:", chain.vectors("models", partition.enroll, partition.models), "vectors.scp"))
            tables.append(("--tests=scp:", chain.vectors("tests", partition.test), "vectors.scp"))
            if "cohort_models" in parts:
                tables.append(("--cohort-models=ark:", parts["cohort_models"], VECTORS))
                tables.append(("--cohort-tests=ark:", parts["cohort_tests"], VECTORS))
                tables.append(("--cohort-speakers=", parts["cohort_tests"], SPEAKERS))

        def build(work: Workspace) -> None:
            words = [
                *flags(options | {"reject_missing": True}),
                *(f"{flag}{product / file}" for flag, product, file in tables),
            ]
            work.run("score_trials", ["score_trials.py", *words, protocol.trials(), work / SCORES], work / SCORES)

        held = max(len(chain.partition.models) for chain in chains) + 2 * self.systems[name].cohort_size
        cost = sizes.scoring(chains[0].vector_dim, held, protocol.size)
        inputs = [*protocol.inputs, *(product for _, product, _ in tables)]
        return self.store.add(
            Product("scoring", protocol.label + name, options | protocol.settings, inputs, build, cost)
        )

    def _protocol_among(self, held_out: HeldOut) -> Protocol:
        def build(work: Workspace) -> None:
            lines = (f"{model} {test} {'target' if same else 'nontarget'}\n" for model, test, same in held_out.trials)
            write_text(work / "trials", "".join(lines))

        trials = self.store.add(Product("scoring", "held_out_trials", {"#trials": digest(held_out.trials)}, [], build))
        return Protocol("held_out_", held_out.folds, lambda: trials / "trials", len(held_out.trials), {}, [trials])

    def _speech(self, protocol: Protocol) -> Product:
        """The seconds of speech of each model and test, as the first of the final systems finds them."""
        chains = self._chains(self.final[0], protocol)
        sides = [(chain.features(chain.partition.enroll), chain.features(chain.partition.test)) for chain in chains]
        shift = self.systems[self.final[0]].frame_shift / 1000

        def build(work: Workspace) -> None:
            models: dict[str, int] = {}
            tests: dict[str, int] = {}
            for chain, (enroll, test) in zip(chains, sides, strict=True):
                frames = read_table(enroll / "utt2num_frames")
                models |= {name: sum(int(frames[key]) for key in keys) for name, keys in chain.partition.models.items()}
                tests |= {key: int(count) for key, count in read_table(test / "utt2num_frames").items()}
            for name, table in (("models", models), ("tests", tests)):
                write_table(work / name, {key: f"{count * shift:.3f}" for key, count in table.items()})

        settings = {"#models": digest([chain.partition.models for chain in chains])}
        inputs = [product for pair in sides for product in pair]
        return self.store.add(Product("scoring", f"{protocol.label}speech", settings, inputs, build))

    def _calibration(self, protocol: Protocol) -> Product:
        scores = [self._scores(name, protocol, self._chains(name, protocol)) for name in self.final]
        return self._fusion("calibration", protocol, scores, None)

    def _fusion(self, label: str, protocol: Protocol, scores: list[Product], calibration: Product | None) -> Product:
        """Apply a calibration to these scores, or without one, train it on them."""
        speech = self._speech(protocol)

        def build(work: Workspace) -> None:
            start = ["apply_calibration.py", calibration / CALIBRATION] if calibration else ["train_calibration.py"]
            output = work / (SCORES if calibration else CALIBRATION)
            words = flags({"model_seconds": speech / "models", "test_seconds": speech / "tests"})
            work.run(
                label, [*start, *words, protocol.trials(), *(product / SCORES for product in scores), output], output
            )

        inputs = [speech, *scores, *([calibration] if calibration else [])]
        return self.store.add(Product("scoring", label, {}, inputs, build, sizes.fusion(len(scores), protocol.size)))


def _protocol_of(corpus: Corpus, partition: Partition, label: str) -> Protocol:
    settings = {"#trials": corpus.summary["digests"]["trials"]}
    return Protocol(label, [partition], lambda: corpus.trials, corpus.summary["trials"], settings, [])


def _ungendered(partition: Partition) -> list[str]:
    if not partition.pool:
        return []
    part = partition.pool.part
    count = sum(part.speaker_of.get(key) not in part.gender_of for key in partition.pool.keys)
    return [f"{count} training utterances have no gender, so gender-dependent models leave them out."] if count else []


def _require_apart(dev: Corpus, corpus: Corpus) -> None:
    if not dev.summary["targets"] or dev.summary["targets"] == dev.summary["trials"]:
        raise EigenvoxError("the trials of --dev need labels, with targets and non-targets among them")
    taken = {source for part in corpus.parts.values() for source in part.table("utt2source").values()}
    shared = [key for part in dev.parts.values() for key, source in part.table("utt2source").items() if source in taken]
    if shared:
        raise EigenvoxError(
            f"--dev shares audio with --data, which would make the results look too good:{listing(shared)}"
        )
