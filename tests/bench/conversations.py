#!/usr/bin/env python3
"""Measure `eigenvox find` on conversations spliced from a corpus's tests, with strangers among the speakers.

Each conversation has two enrolled speakers and two strangers of the same gender, who take turns of 3 to 10 s. An
enrolled speaker's turns come from other sessions than the enrolment, as the trial list's targets do.
"""

import random
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import Verifier
from eigenvox.audio.reading import load_audio
from eigenvox.cli import run
from eigenvox.tables.text import invert, read_lines, read_table

RATE, TICKS_A_SECOND, TURNS, LONGEST_TURN = 16000, 10, 24, 10


def main(
    model: Annotated[Path, "a model that was not trained on the corpus's evaluation speakers"],
    data: Annotated[Path, "holds enroll/, test/ and labelled trials"],
    *,
    count: Annotated[int, "conversations"] = 20,
) -> None:
    verifier, lots = Verifier(model), random.Random(0)
    sources = read_table(data / "enroll/wav.scp") | read_table(data / "test/wav.scp")
    enrolled, tests = invert(read_table(data / "enroll/utt2spk")), {}
    for name, test, label in (line.split() for _, line in read_lines(data / "trials")):
        tests.setdefault((name, label), set()).add(test)
    names, ticks = sorted(name for name, label in tests if label == "target"), Counter()
    for _ in range(count):
        people = [lots.choice(names)]
        for name in lots.sample(names, len(names)):  # A non-target trial shows that two models are two people.
            if len(people) < 4 and all(tests[name, "target"] <= tests[other, "nontarget"] for other in people):
                people.append(name)
        pieces, truth, last = [], [], ""
        for _ in range(TURNS):
            last = lots.choice([name for name in people if name != last])
            samples = load_audio(sources[lots.choice(sorted(tests[last, "target"]))], RATE)[: LONGEST_TURN * RATE]
            pieces.append(samples[: len(samples) - len(samples) % (RATE // TICKS_A_SECOND)] / 32768)
            truth += [last if last in people[:2] else ""] * (len(pieces[-1]) * TICKS_A_SECOND // RATE)
        enrolments = {name: verifier.enroll([sources[key] for key in enrolled[name]]) for name in people[:2]}
        found = np.full(len(truth), "", object)
        for turn in verifier.find(enrolments, (np.concatenate(pieces), RATE)):
            found[round(turn.start * TICKS_A_SECOND) : round(turn.end * TICKS_A_SECOND)] = turn.name
        for true, said in zip(truth, found, strict=True):
            ticks[
                "enrolled speakers" if true else "strangers",
                "right" if said == true != "" else "given to someone else" if said else "unmarked",
            ] += 1
    for (whose, outcome), number in sorted(ticks.items()):
        total = sum(own for (other, _), own in ticks.items() if other == whose)
        print(f"{whose}, {total / TICKS_A_SECOND / 60:.0f} minutes: {number / total:.1%} {outcome}")


if __name__ == "__main__":
    run(main)
