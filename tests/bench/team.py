#!/usr/bin/env python3
"""A team of ten among a set's speakers: adapt a model to them, and identify them. It prints Markdown tables.

Keys must start with the speaker and a hyphen. Each cell is EER % / false accepts % / misses %.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from verdicts import cell

from eigenvox import Verifier
from eigenvox.cli import run
from eigenvox.settings import POOLED
from eigenvox.tables.text import invert, read_table
from eigenvox.tables.trials import read_trials

TEAM, SITE_RECORDINGS, CLIP_SECONDS = 10, 6, (2, 6)


def speaker_of(key):
    return key.partition("-")[0]


def adaptation(verifier, data, teams):
    """The site's recordings are tests of the set, and their trials are left out."""
    trials, files = read_trials(data / "trials"), read_table(data / "test/wav.scp")
    sources, utterances = read_table(data / "enroll/wav.scp"), invert(read_table(data / "enroll/utt2spk"))
    speakers = [
        verifier.model.pool([verifier.hear(sources[key]) for key in utterances[name]], POOLED) for name in trials.models
    ]
    tests = [verifier.hear(files[key]) for key in trials.tests]

    def ratios(model):
        return model.judge(model.enroll(speakers, POOLED), tests, POOLED).scores[trials.model_index, trials.test_index]

    before, tests_of, found = ratios(verifier.model), invert({key: speaker_of(key) for key in trials.tests}), []
    for seed in range(teams):
        team = np.random.default_rng(seed).permutation(
            [name for name, keys in tests_of.items() if len(keys) > SITE_RECORDINGS]
        )[:TEAM]
        site = [key for name in team for key in tests_of[name][:SITE_RECORDINGS]]
        with tempfile.TemporaryDirectory() as scratch:
            for key in site:
                Path(scratch, "site", speaker_of(key)).mkdir(parents=True, exist_ok=True)
                Path(scratch, "site", speaker_of(key), f"{key}.wav").symlink_to(Path(files[key]).resolve())
            verifier.adapt(Path(scratch, "model"), Path(scratch, "site"))
            after = ratios(Verifier(Path(scratch, "model"), verifier.model.extractors).model)
        is_fresh = ~np.isin(trials.tests, site)[trials.test_index]
        is_member = np.isin(list(map(speaker_of, trials.models)), team)[trials.model_index]
        found.append(
            [
                (before[rows], after[rows], trials.is_target[rows])
                for rows in (is_fresh & is_member, is_fresh & ~is_member)
            ]
        )
    for who, by_team in zip(("the ten", "newcomers"), zip(*found, strict=True), strict=True):
        earlier, later, is_target = map(np.concatenate, zip(*by_team, strict=True))
        worst = max(np.mean(scores[~same] >= np.log(99)) for _, scores, same in by_team)
        print(
            f"| {data.name} | {who} | {cell(earlier, is_target)} | {cell(later, is_target)} | {100 * worst:.2f} |",
            flush=True,
        )


def identification(verifier, data, teams):
    """Each member is enrolled from one chapter, and every clip comes from another."""
    sources, models = read_table(data / "enroll/wav.scp"), invert(read_table(data / "enroll/utt2spk"))
    chapter_of, lots = {speaker_of(name): name for name in models}, np.random.default_rng(0)
    enrolments = {
        speaker: verifier.enroll([sources[key] for key in models[name]]) for speaker, name in chapter_of.items()
    }
    clips = {
        key: path
        for key, path in read_table(data / "test/wav.scp").items()
        if not key.startswith(chapter_of[speaker_of(key)])
    }
    named = {True: [], False: []}
    for _ in range(teams):
        team = {name: enrolments[name] for name in lots.permutation(list(enrolments))[:TEAM]}
        for key in lots.permutation(list(clips))[:200]:
            samples, rate = soundfile.read(clips[key])
            name, verdict = next(
                iter(verifier.identify(team, (samples[: round(rate * lots.uniform(*CLIP_SECONDS))], rate)).items())
            )
            named[speaker_of(key) in team].append((verdict.accepted, verdict.accepted and name == speaker_of(key)))
    (any_name, right), (stranger, _) = (100 * np.mean(named[is_member], axis=0) for is_member in (True, False))
    print(
        f"Of {len(named[True])} clips of members, {right:.0f}% get the right name and {any_name - right:.1f}% another."
    )
    print(f"Of {len(named[False])} clips of strangers, {stranger:.1f}% get a name.")


def main(
    model: Annotated[Path, "model directory"],
    *sets: Annotated[Path, "data directories"],
    teams: Annotated[int, "how many random teams"] = 4,
    identify: Annotated[bool, "identify them, in place of adapting"] = False,
) -> None:
    if not identify:
        print("| site | enrolled | before | after | the worst team's false accepts % |\n|---|---|---|---|---|")
    for data in sets:
        (identification if identify else adaptation)(Verifier(model), data, teams)


if __name__ == "__main__":
    run(main)
