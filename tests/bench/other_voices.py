#!/usr/bin/env python3
"""Measure `enroll` and `verify` where the recordings hold another voice, beside hearing every recording whole.

In `prompt`, every recording opens with the same 3 s of someone else. In `background-15` and `background-25`, someone
else talks throughout, that many dB lower, and the speaker pauses for 5 s before and after. In `two-files` and
`one-file`, a second person of the same gender speaks for nearly as long as the first, and the one of the two
whom the enrolment accepts less is the stranger. In `two-rooms`, one person enrols from two sessions in two rooms.
A refused enrolment accepts nobody, and misses its speaker.
"""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
from lines import RATE, levelled
from splicing import read, through

from eigenvox import EigenvoxError, Verifier
from eigenvox.cli import run
from eigenvox.evaluation.metrics import Roc
from eigenvox.tables.text import invert, read_table

REFUSED = -1e3


def changed(case, speech, other, lots):
    if case == "prompt":
        return np.r_[other[: 3 * RATE], speech]
    if case.startswith("background"):
        behind = np.resize(np.roll(other, lots.integers(len(other))), len(speech) + 10 * RATE)
        return np.pad(speech, 5 * RATE) + behind * np.float32(10 ** (-int(case[-2:]) / 20))
    return speech


def scored(verifier, enrolment_audio, test_audio):
    """The scores, and how often something was refused or left out."""
    enrolments, trimmed = {}, 0
    for number, recordings in enumerate(enrolment_audio):
        with suppress(EigenvoxError), warnings.catch_warnings(record=True, action="always") as remarks:
            enrolments[str(number)] = verifier.enroll([(samples, RATE) for samples in recordings])
            trimmed += bool(remarks)
    scores, cut = np.full((len(enrolment_audio), len(test_audio)), REFUSED), 0
    for column, samples in enumerate(test_audio if enrolments else []):
        verdicts = verifier.identify(enrolments, (samples, RATE))
        scores[list(map(int, verdicts)), column] = [verdict.score for verdict in verdicts.values()]
        cut += bool(next(iter(verdicts.values())).left_out)
    refused = f"{len(scores) - len(enrolments)} of {len(scores)} enrolments refused and {trimmed} cut"
    return scores, f"{refused}, {cut} of {len(test_audio)} tests cut"


def heard_whole(verifier, enrolment_audio, test_audio):
    def hear(samples):
        return verifier.hear((samples, RATE))

    model = verifier.model
    speakers = [model.pool(list(map(hear, recordings)), "pooled") for recordings in enrolment_audio]
    return model.judge(model.enroll(speakers, "pooled"), list(map(hear, test_audio)), "pooled").scores


def figures(scores, kinds, threshold):
    targets, strangers = scores[kinds == "target"], scores[kinds == "nontarget"]
    return (
        f"{np.mean(strangers >= threshold):.2%} of {len(strangers)} strangers accepted, "
        f"{np.mean(targets < threshold):.1%} of {len(targets)} targets missed, EER {Roc(targets, strangers).eer():.1%}"
    )


def two_people(verifier, voices, calls, pairs, in_one_file):
    joined = [[np.concatenate(voices[a])[: 15 * RATE], np.concatenate(voices[b])[: 12 * RATE]] for a, b in pairs]
    scores, losses = scored(verifier, [[np.concatenate(two)] for two in joined] if in_one_file else joined, calls)
    shares = (scores >= verifier.threshold().value).reshape(len(pairs), len(voices), -1).mean(axis=2)
    second = np.take_along_axis(shares, pairs, axis=1).min(axis=1).mean()
    return f"{losses}, {second:.2%} of the second person's tests accepted"


def in_two_rooms(name, files_of, rooms, lots):
    """15 s of this session and of another. The other may be a test's, so only refusals and cuts are fair figures."""
    sessions = [name, *(other for other in files_of if other != name and other.split("-")[0] == name.split("-")[0])]
    readings = (np.concatenate(list(map(read, files_of[session])))[: 15 * RATE] for session in (sessions * 2)[:2])
    return list(map(through, lots.choice(rooms, 2, replace=False), readings, strict=False))


def main(
    model: Annotated[Path, "a calibrated model that was not trained on the corpus's evaluation speakers"],
    data: Annotated[Path, "train/, enroll/, test/ and trials, as 16 kHz files"],
    *cases: Annotated[str, "plain, prompt, background-15, background-25, two-files, one-file or two-rooms"],
    models: Annotated[int, "enrolments, each of another speaker"] = 20,
    tests: Annotated[int, "target tests for each"] = 4,
    room: Annotated[tuple[Path, ...], "impulse responses for two-rooms"] = (),
    seed: Annotated[int, "of the choices"] = 0,
    whole: Annotated[bool, "also hear every recording whole, as the recipe does"] = True,
) -> None:
    verifier, lots = Verifier(model), np.random.default_rng(seed)
    threshold, sources = (
        verifier.threshold().value,
        read_table(data / "enroll/wav.scp") | read_table(data / "test/wav.scp"),
    )
    labels = {(name, test): label for name, test, label in map(str.split, (data / "trials").read_text().splitlines())}
    targets = {}
    for name, test in (trial for trial, label in labels.items() if label == "target"):
        targets.setdefault(name, []).append(test)
    names = list({name.split("-")[0]: name for name in lots.permutation(sorted(targets)).tolist()}.values())[:models]
    keys = [lots.choice(targets[name], tests, replace=len(targets[name]) < tests).tolist() for name in names]
    kinds = np.array([[labels.get((name, key), "") for group in keys for key in group] for name in names])
    enrolled = invert(read_table(data / "enroll/utt2spk"))
    files_of = {name: [sources[key] for key in enrolled[name]] for name in enrolled}
    voices = [[levelled(read(path)) for path in files_of[name]] for name in names]
    calls = [levelled(read(sources[key])) for group in keys for key in group]
    readers = invert(read_table(data / "train/utt2spk"))
    reader = readers[lots.choice([name for name in sorted(readers) if len(readers[name]) >= 10])]
    other = np.concatenate([levelled(read(read_table(data / "train/wav.scp")[key])) for key in reader[:10]])
    for case in cases:
        if case in ("two-files", "one-file"):
            pairs = lots.permutation(np.argwhere(np.triu(kinds[:, ::tests] == "nontarget")))[: 2 * models]
            print(f"{case}: {two_people(verifier, voices, calls, pairs, case == 'one-file')}", flush=True)
            continue
        enrolment_audio = [[changed(case, speech, other, lots) for speech in recordings] for recordings in voices]
        if case == "two-rooms":
            enrolment_audio = [in_two_rooms(name, files_of, room, lots) for name in names]
        test_audio = [changed(case, speech, other, lots) for speech in calls]
        scores, losses = scored(verifier, enrolment_audio, test_audio)
        print(f"{case}: {figures(scores, kinds, threshold)}\n  {losses}", flush=True)
        if whole:
            print(f"  heard whole: {figures(heard_whole(verifier, enrolment_audio, test_audio), kinds, threshold)}")


if __name__ == "__main__":
    run(main)
