"""The planner: which directories an experiment needs, for each system, gender and calibration fold.

It names them, merges equal ones and writes their lists. It holds no commands: run.sh says which step makes each.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from eigenvox import sizes
from eigenvox.errors import EigenvoxError, listing
from eigenvox.evaluation.speakers import find_speakers
from eigenvox.recipe.planning.chain import Chain
from eigenvox.recipe.planning.config import items, spelt, stored_settings
from eigenvox.recipe.planning.corpus import Corpus
from eigenvox.recipe.planning.heldout import Trial, hold_out
from eigenvox.recipe.planning.outputs import Output, Outputs, Text
from eigenvox.recipe.planning.partitions import Partition, evaluation, everything
from eigenvox.recipe.planning.simulation import TESTS, examples, simulate
from eigenvox.recipe.planning.training import TrainingChain
from eigenvox.service.trained import TrainedModel
from eigenvox.settings import FINAL, POOLED, RunSettings, ScoreSettings, SystemSettings, values_of
from eigenvox.sizes import Cost
from eigenvox.store.manifest import CALIBRATION
from eigenvox.systems import system_for
from eigenvox.systems.base import CHANNEL_SPACE
from eigenvox.systems.jfa import SUBSPACES
from eigenvox.tables.trials import read_trials

VECTOR_KINDS = {("fa", "fa"): "fa", ("ppca", "ppca_map"): "ppca", ("ppca", "ppca_ml"): "ppca", ("ppca", "fa"): "hybrid"}
UNPROTECTED = (
    "The calibration has no channel protection, so it may accept strangers where both sides share a line or a room. "
    "That needs --channel-draws above 0, and systems that hear audio: method=extractor in place of method=embeddings."
)


class Protocol(NamedTuple):
    """A trial list, and the partitions that hold its models."""

    label: str
    partitions: list[Partition]
    trials: Path | Text
    size: int
    channels: Text | None = None  # the simulated channel of each model and test that came through one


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
        seed, held_out = systems[final[0]].seed, None
        has_audio = all(system_for(systems[name]).hears_audio for name in final) and all(
            part.has("wav.scp") for corpus in corpora for part in corpus.parts.values()
        )
        if run.dev:
            _require_apart(corpora[1], self.corpus)
            held_out = _protocol_of(corpora[1], evaluation(corpora[1], pool, train, "dev"), "dev_")
        elif pool and run.calibrate:
            train, folds, trials, self.notices = hold_out(pool, run.calibration_folds, seed, has_audio)
            held_out = Protocol("held_out_", folds, _listed(trials), len(trials))
        self.examples = None
        if held_out and has_audio and run.channel_draws and (train or (model and model.is_protected)):
            known = (trials, pool.part.speaker_of) if pool and not run.dev else _trials_and_speakers(held_out)
            held_out = _with_channels(held_out, *known, run.channel_draws, seed)
            self.examples = examples(train, run.channel_draws, seed) if train and held_out.channels else None
        if held_out and not held_out.channels:
            self.notices.append(UNPROTECTED)

        protocol = _protocol_of(self.corpus, evaluation(self.corpus, pool, train), "")
        self.chains: dict[str, list[Chain]] = {}
        self.chains |= {name: self._chains(name, protocol) for name in systems}
        self.scores = {name: self._scores(name, protocol, self.chains[name]) for name in systems}
        self.calibration: Output | Path | None = model.directory / CALIBRATION if model and model.calibration else None
        if held_out:
            scores = [self._scores(name, held_out, self._chains(name, held_out)) for name in final]
            left_out = [number for number, name in enumerate(final, 1) if not systems[name].in_clean_fusion]
            options: dict[str, Any] = {"not_in_clean_fusion": ",".join(map(str, left_out))} if left_out else {}
            copies = [output for output in self.outputs.values() if (output.kind, output.label) == ("copies", TESTS)]
            channels = {"channels": held_out.channels, "copies": copies[:1]}
            self.calibration = self._fusion("calibration", held_out, scores, options, **channels)
        if self.calibration:
            self.scores[FINAL] = self._fusion(
                FINAL, protocol, [self.scores[name] for name in final], {}, calibration=self.calibration
            )
        else:
            self.scores[FINAL] = self.scores[final[0]]
            if model:
                self._speech(protocol)  # for recalibrate_model.py
        options = {"scored_by": model.state} if model else {}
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
            "calibration": self.calibration if isinstance(self.calibration, Output) else None,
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
            (Chain if model else TrainingChain)(
                self.outputs,
                self.run,
                name,
                settings,
                partition,
                model.parts(name, partition.gender) if model else None,
                mains.get(partition.gender),
                self.examples if name in self.final else None,
            )
            for partition in partitions
        ]

    def _scores(self, name: str, protocol: Protocol, chains: list[Chain]) -> Output:
        inputs = {
            "cohort_models": [chain.parts.get("cohort_models") for chain in chains],
            "cohort_tests": [chain.parts.get("cohort_tests") for chain in chains],
            "channel_space": [chain.parts.get(CHANNEL_SPACE) for chain in chains],
            "backend": [chain.parts.get("backend") for chain in chains if CHANNEL_SPACE in chain.parts],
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
        chains = self._chains(self.final[0], protocol)
        inputs: dict[str, Any] = {
            "spk2utt": Text.table(
                {name: keys for partition in protocol.partitions for name, keys in partition.models.items()}
            ),
            "list": Text.keys(key for partition in protocol.partitions for key in partition.test.keys),
            "enroll": list(dict.fromkeys(chain.speech(chain.partition.enroll) for chain in chains)),
            "test": list(dict.fromkeys(chain.speech(chain.partition.test) for chain in chains)),
        }
        # Kaldi's features, and the lengths of imported embeddings, are counted in frames of 10 ms.
        shift = inputs["test"][0].options.get("frame_shift", 1000 / sizes.FRAMES_A_SECOND)
        return self._add("speech", {"frame_shift": shift}, None, protocol.label, **inputs)

    def _fusion(
        self, kind: str, protocol: Protocol, scores: list[Output], options: dict[str, Any], **inputs: Any
    ) -> Output:
        cost, speech = sizes.fusion(len(scores), protocol.size), self._speech(protocol)
        return self._add(kind, options, cost, trials=protocol.trials, speech=speech, scores=scores, **inputs)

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


def _with_channels(
    clean: Protocol, trials: list[Trial], speaker_of: Mapping[str, str], draws: int, seed: int
) -> Protocol:
    partitions, more, channel_of = simulate(clean.partitions, trials, speaker_of, draws, seed)
    channels = Text.table({name: [str(number)] for name, number in channel_of.items()}) or None
    return Protocol(clean.label, clean.partitions + partitions, _listed(trials + more), len(trials + more), channels)


def _trials_and_speakers(protocol: Protocol) -> tuple[list[Trial], Mapping[str, str]]:
    """A trial list names no speakers, so each model's is worked out from the target trials."""
    listed = read_trials(Path(protocol.trials))
    assert listed.is_target is not None
    rows = zip(listed.model_index.tolist(), listed.test_index.tolist(), listed.is_target.tolist(), strict=True)
    trials = [(listed.models[model], listed.tests[test], is_target) for model, test, is_target in rows]
    return trials, dict(zip(listed.models, map(str, find_speakers(listed).of_model), strict=True))


def _listed(trials: list[Trial]) -> Text:
    return Text("".join(f"{model} {test} {'target' if same else 'nontarget'}\n" for model, test, same in trials))


def _correlations(chains: list[Chain]) -> Iterator[tuple[str, Output]]:
    """Madikeri's Tables 1 and 2, where there are FA, PPCA and hybrid i-vectors to compare."""
    kinds: dict[str, dict[str, Chain]] = {}
    for chain in chains:
        if "dictionary" in chain.parts and (
            kind := VECTOR_KINDS.get((chain.settings.dictionary, chain.settings.encoding))
        ):
            kinds.setdefault(chain.partition.gender, {}).setdefault(kind, chain)
    for gender, chain_of in kinds.items():
        if len(chain_of) == len(set(VECTOR_KINDS.values())) and (pool := chain_of["fa"].partition.pool):
            ivectors = {kind: chain.ivectors(pool) for kind, chain in chain_of.items()}
            cost = sizes.backend(chain_of["fa"].settings.ivector_dim, len(pool.keys) + 5000)
            yield (
                gender,
                chain_of["fa"].add("correlations", "ivectors", {}, cost, data=pool.part.directory, ivectors=ivectors),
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
