#!/usr/bin/env python3
"""Measure diarisation on meetings of one to eight people, spliced from a corpus's evaluation speakers.

The meetings are clean, in a measured room, and on the telephone band in turn. With --enrolled, that many of the
speakers are enrolled from another session, through no channel, and the rest are strangers.
"""

import json
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from lines import RATE
from splicing import meeting, sessions_in, through

from eigenvox import Verifier
from eigenvox.cli import run
from eigenvox.evaluation.diarisation import compare, total
from eigenvox.tables.rttm import Stretch

CONDITIONS = "clean", "room", "telephone"


def spliced(data, rooms, out, count, lots):
    """Each meeting's file, condition and reference. Everyone speaks from their longest session."""
    files_of = {name: max(sessions.values(), key=len) for name, sessions in sessions_in(data / "test").items()}
    for number in range(count):
        people, condition = number % 8 + 1, CONDITIONS[number % 3]
        chosen = {name: files_of[name] for name in lots.choice(sorted(files_of), people, replace=False).tolist()}
        samples, reference = meeting(chosen, 50 + 14 * people, lots)
        channel = rooms[number // 3 % len(rooms)] if condition == "room" else condition
        soundfile.write(out / f"{number}.wav", through(channel, samples).clip(-1, 1), RATE)
        yield out / f"{number}.wav", condition, reference


def enrolments(verifier, data, count):
    spoken = {
        name: max(sessions, key=lambda key: len(sessions[key])) for name, sessions in sessions_in(data / "test").items()
    }
    others = {
        name: files
        for name, sessions in sorted(sessions_in(data / "enroll").items())
        for session, files in sessions.items()
        if session != spoken.get(name, session)
    }
    return {name: verifier.enroll(files) for name, files in list(others.items())[:count]}


def diarised(verifier, path, known=None):
    start = time.process_time()
    return verifier.diarize(path, known).stretches(), time.process_time() - start


def report(title, meetings, results):
    """`results` has each meeting's turns and CPU seconds."""
    for condition in (*CONDITIONS, "all"):
        rows = [
            (
                compare(reference, turns).errors,
                len({s.speaker for s in reference}) - len({s.speaker for s in turns}),
                cpu,
            )
            for (_, kind, reference), (turns, cpu) in zip(meetings, results, strict=False)
            if condition in (kind, "all")
        ]
        errors, miscounts, seconds = zip(*rows, strict=True)
        speech, missed, false_alarm, confusion = total(errors)
        print(
            f"{title}, {condition}: confusion {confusion / speech:.1%}, missed {missed / speech:.1%}, false alarm "
            f"{false_alarm / speech:.1%}, counted rightly {miscounts.count(0)} of {len(rows)}, {sum(seconds):.1f} CPU s"
        )


def report_names(meetings, results, enrolled):
    for condition in (*CONDITIONS, "all"):
        seconds = Counter()
        for (_, kind, reference), (turns, _) in zip(meetings, results, strict=True):
            for true in reference if condition in (kind, "all") else []:
                seconds[true.speaker in enrolled, "all"] += true.end - true.start
                for turn in (turn for turn in turns if turn.speaker in enrolled):
                    shared = max(min(true.end, turn.end) - max(true.start, turn.start), 0)
                    seconds[true.speaker in enrolled, turn.speaker == true.speaker] += shared
        print(
            f"names, {condition}: of the enrolled time {seconds[True, True] / seconds[True, 'all']:.1%} right "
            f"and {seconds[True, False] / seconds[True, 'all']:.1%} wrong, "
            f"of the strangers' {seconds[False, False] / seconds[False, 'all']:.1%} named"
        )


def main(
    model: Annotated[Path, "a model that was not trained on the corpus's evaluation speakers"],
    data: Annotated[Path, "holds enroll/ and test/, as 16 kHz files"],
    out: Annotated[Path, "gets the meetings' audio"],
    *rooms: Annotated[Path, "impulse responses at 16 kHz"],
    count: Annotated[int, "meetings"] = 48,
    seed: Annotated[int, "of the splicing"] = 0,
    enrolled: Annotated[int, "speakers to enrol"] = 0,
    senko: Annotated[Path | None, "a Python that has senko, to run it too"] = None,
    beside: Annotated[int, "how many of the meetings senko gets"] = 12,
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    verifier, meetings = Verifier(model), list(spliced(data, rooms, out, count, np.random.default_rng(seed)))
    known = enrolments(verifier, data, enrolled)
    results = [diarised(verifier, path, known) for path, *_ in meetings]
    report("eigenvox", meetings, results)
    if known:
        report_names(meetings, results, known)
    if senko:
        command = [senko, Path(__file__).with_name("senko_peer.py"), *(path for path, *_ in meetings[:beside])]
        lines = map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines())
        report(f"the first {beside}", meetings, [diarised(verifier, path) for path, *_ in meetings[:beside]])
        report("senko", meetings, [([Stretch(*turn) for turn in line["turns"]], line["seconds"]) for line in lines])


if __name__ == "__main__":
    run(main)
