"""The planner: which directories an experiment needs, for each system, gender and calibration fold.

It names them, merges equal ones and writes their lists. It holds no commands: run.sh says which step makes each.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from eigenvox import sizes
from eigenvox.errors import EigenvoxError, listing
from eigenvox.io.manifest import CALIBRATION
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.config import items, spelt, stored_settings
from eigenvox.recipe.corpus import Corpus
from eigenvox.recipe.heldout import hold_out
from eigenvox.recipe.outputs import Output, Outputs, Text
from eigenvox.recipe.partitions import Partition, evaluation, everything
from eigenvox.settings import FINAL, POOLED, RunSettings, ScoreSettings, SystemSettings, values_of
from eigenvox.sizes import Cost
from eigenvox.systems import system_for
from eigenvox.systems.jfa import SUBSPACES
from eigenvox.trained import TrainedModel

VECTOR_KINDS = {("fa", "fa"): "fa", ("ppca", "ppca_map"): "ppca", ("ppca", "ppca_ml"): "ppca", ("ppca", "fa"): "hybrid"}


class Protocol(NamedTuple):
    """A trial list, and the partitions that hold its models."""

    label: str
    partitions: list[Partition]
    trials: Path | Text
    size: int


class Plan:
    """`model` is a trained one, to score with in place of training."""

    def __init__(
        self,
        run: RunSettings,
        systems: Mapping[str, SystemSettings],
        final: list[str],
        corpora: list[Corpus],
        model: TrainedModel | None,
    ) -> None:
        self.run, self.systems, self.final, self.corpus, self.model = run, systems, final, corpora[0], model
        self.outputs, self.notices = Outputs(), list[str]()
        pool = train = None if model else everything(self.corpus.parts["train"])
        held_out = None
        if run.dev:
            _require_apart(corpora[1], self.corpus)
            held_out = _protocol_of(corpora[1], evaluation(corpora[1], pool, train, "dev"), "dev_")
        elif pool and run.calibrate:
            has_audio = pool.part.has("wav.scp") and all(system_for(systems[name]).hears_audio for name in final)
            train, folds, trials, self.notices = hold_out(
                pool, run.calibration_folds, systems[final[0]].seed, has_audio
            )
            lines = (f"{model} {test} {'target' if same else 'nontarget'}\n" for model, test, same in trials)
            held_out = Protocol("held_out_", folds, Text("".join(lines)), len(trials))

        protocol = _protocol_of(self.corpus, evaluation(self.corpus, pool, train), "")
        self.chains: dict[str, list[Chain]] = {}
        self.chains |= {name: self._chains(name, protocol) for name in systems}
        self.scores = {name: self._scores(name, protocol, self.chains[name]) for name in systems}
        self.calibration: Output | Path | None = model.directory / CALIBRATION if model and model.calibration else None
        if held_out:
            scores = [self._scores(name, held_out, self._chains(name, held_out)) for name in final]
            self.calibration = self._fusion("calibration", held_out, scores)
        if self.calibration:
            self.scores[FINAL] = self._fusion(
                FINAL, protocol, [self.scores[name] for name in final], calibration=self.calibration
            )
        else:
            self.scores[FINAL] = self.scores[final[0]]
            if model:
                self._speech(protocol)  # for recalibrate_model.py
        options = {"scored_by": model.manifest.identity} if model else {}
        self.published = self._add("published", options, trials=protocol.trials, scores=self.scores)

    def add_results(self, description: dict[str, Any]) -> None:
        """`description` is what the report says of the run, apart from what the stamps tell."""
        assert self.run.exp
        chains = [] if self.model else [chain for chains in self.chains.values() for chain in chains]
        analyses: dict[str, Any] = {"correlations": dict(_correlations(chains)), "angles": dict(_angles(chains))}
        history = [self.published, *([] if self.model else [self._model()])]
        options: dict[str, Any] = {
            "false_accept_rates": self.run.false_accept_rates,
            "calibrated": bool(self.calibration),
        }
        inputs: dict[str, Any] = {
            "run": Text(json.dumps(description | ({} if self.calibration else {"final": self.final[0]}), indent=1)),
            "tables": list(map(Path, items(self.run.tables))),
            "scores": [
                *(self.run.exp / "scores" / name for name in self.scores),
                *map(Path, filter(None, self.run.other_scores.split(","))),
            ],
        }
        cost = sizes.evaluation(len(self.scores), self.corpus.summary["trials"])
        self._add("report", options, cost, checked=self.corpus.directory, history=history, **analyses, **inputs)

    def _add(
        self, kind: str, options: dict[str, Any], cost: Cost | None = None, prefix: str = "", **inputs: Any
    ) -> Output:
        return self.outputs.add(Output(kind, prefix + kind, options, inputs, cost or Cost()))

    def _chains(self, name: str, protocol: Protocol) -> list[Chain]:
        settings, partitions, model = self.systems[name], protocol.partitions, self.model
        if POOLED not in model.manifest.parts[name] if model else settings.gender_dependent:
            if all(partition.genders for partition in partitions):
                self.notices += _ungendered(partitions[0])
                partitions = [half for partition in partitions for half in partition.genders]
            else:
                self.notices.append(
                    "Genders are pooled: spk2gender lacks a model, or has too few training speakers of one."
                )
        mains = (
            {chain.partition.gender: chain for chain in self.chains.get(name, ())}
            if protocol.label == "held_out_"
            else {}
        )
        return [
            Chain(
                self.outputs,
                self.run,
                name,
                settings,
                own,
                model.parts(name, own.gender) if model else None,
                mains.get(own.gender),
            )
            for own in partitions
        ]

    def _scores(self, name: str, protocol: Protocol, chains: list[Chain]) -> Output:
        inputs = {
            "cohort_models": [chain.parts.get("cohort_models") for chain in chains],
            "cohort_tests": [chain.parts.get("cohort_tests") for chain in chains],
            "models": [chain.vectors("models", chain.partition.enroll, chain.partition.models) for chain in chains],
            "tests": [chain.vectors("tests", chain.partition.test) for chain in chains],
            "trials": protocol.trials,
        }
        held = max(len(chain.partition.models) for chain in chains) + 2 * self.systems[name].cohort_size
        cost = sizes.scoring(chains[0].vector_dim, held, protocol.size)
        options = values_of(self.systems[name], ScoreSettings)
        return self.outputs.add(Output("scores", protocol.label + name, options, inputs, cost), name)

    def _speech(self, protocol: Protocol) -> Output:
        """The seconds of speech of each model and test, as the first of the final systems finds them."""
        chain = self._chains(self.final[0], protocol)[0]
        inputs = {
            "spk2utt": Text.table({name: keys for own in protocol.partitions for name, keys in own.models.items()}),
            "list": Text.keys(key for own in protocol.partitions for key in own.test.keys),
            "enroll": chain.speech(chain.partition.enroll),
            "test": chain.speech(chain.partition.test),
        }
        return self._add("speech", {"frame_shift": chain.settings.frame_shift}, None, protocol.label, **inputs)

    def _fusion(self, kind: str, protocol: Protocol, scores: list[Output], **inputs: Any) -> Output:
        cost = sizes.fusion(len(scores), protocol.size)
        return self._add(kind, {}, cost, trials=protocol.trials, speech=self._speech(protocol), scores=scores, **inputs)

    def _model(self) -> Output:
        parts = {
            f"{name}/{chain.partition.gender}/{role}": part
            for name in self.final
            for chain in self.chains[name]
            for role, part in chain.parts.items()
        }
        settings = Text(json.dumps({name: stored_settings(spelt(self.systems[name])) for name in self.final}, indent=1))
        inputs: dict[str, Any] = {
            "checked": self.corpus.directory,
            "published": self.published,
            "calibration": self.calibration,
        }
        inputs["extractors"] = [
            self.systems[name].extractor for name in self.final if "probe" in self.chains[name][0].parts
        ]
        return self._add("model", {"channel": self.run.channel}, settings=settings, parts=parts, **inputs)


def _protocol_of(corpus: Corpus, partition: Partition, label: str) -> Protocol:
    return Protocol(label, [partition], corpus.directory / "trials", corpus.summary["trials"])


def _correlations(chains: list[Chain]) -> Iterator[tuple[str, Output]]:
    """Madikeri's Tables 1 and 2, where there are FA, PPCA and hybrid i-vectors to compare."""
    kinds: dict[str, dict[str, Chain]] = {}
    for chain in chains:
        if "dictionary" in chain.parts and (
            kind := VECTOR_KINDS.get((chain.settings.dictionary, chain.settings.encoding))
        ):
            kinds.setdefault(chain.partition.gender, {}).setdefault(kind, chain)
    for gender, own in kinds.items():
        if len(own) == len(set(VECTOR_KINDS.values())) and (pool := own["fa"].partition.pool):
            ivectors = {kind: chain.ivectors(pool) for kind, chain in own.items()}
            cost = sizes.backend(own["fa"].settings.ivector_dim, len(pool.keys) + 5000)
            yield (
                gender,
                own["fa"].add("correlations", "ivectors", {}, cost, data=pool.part.directory, ivectors=ivectors),
            )


def _angles(chains: list[Chain]) -> Iterator[tuple[str, Output]]:
    """Between V, U and P, of the first system that uses all three."""
    complete = {chain.partition.gender: chain for chain in reversed(chains) if chain.parts.keys() >= set(SUBSPACES)}
    for gender, chain in complete.items():
        cost = Cost(1, sizes.INTERPRETER + 16 * chain.settings.jfa_rank * chain.shape.stats_bytes)
        yield gender, chain.add("angles", "angles", {}, cost, **{role: chain.parts[role] for role in SUBSPACES})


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
