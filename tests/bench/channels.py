#!/usr/bin/env python3
"""Try a model with enrolment and test through the same channel, as at a real site. It prints a Markdown table.

Each cell is EER % / false accepts % / misses % / Cllr (its minimum), where verdicts are those of `eigenvox verify`.
"""

import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from lines import CHANNELS, RATE

from eigenvox import DecisionSettings, Verifier
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.cli import run
from eigenvox.evaluation.metrics import Roc
from eigenvox.tables.text import invert, read_table, write_table

BACKGROUND_SPEAKERS, SITE_RECORDINGS = 60, 100


def figures(verifier, models, tests, trials):
    enrolments = {name: verifier.enroll([(own, RATE) for own in audio]) for name, audio in models.items()}
    threshold, verdicts = DecisionSettings(threshold=verifier.threshold().value), {}
    for key, samples in tests.items():
        verdicts[key] = verifier.identify(enrolments, (samples, RATE), decision=threshold)
    judged = [(verdicts[key][name], label == "target") for name, key, label in trials if key in tests]
    scores, accepted, is_target = map(
        np.array, zip(*((own.score, own.accepted, same) for own, same in judged), strict=True)
    )
    scores[scores == REJECT_SCORE] = 0  # With no speech, the ratio is 1.
    roc = Roc(scores[is_target], scores[~is_target])
    rates = 100 * roc.eer(), 100 * accepted[~is_target].mean(), 100 * (~accepted[is_target]).mean()
    return "{:.1f} / {:.2f} / {:.0f} / {:.2f} ({:.2f})".format(*rates, roc.cllr(), roc.min_cllr())


def main(
    model: Annotated[Path, "model directory"],
    data: Annotated[Path, "train/, enroll/, test/ and trials, as 16 kHz files"],
    *,
    channels: Annotated[str, "joined by commas"] = ",".join(["clean", *CHANNELS]),
    every: Annotated[int, "use one test in this many"] = 3,
    adapt: Annotated[bool, "also adapt the model to 100 training speakers through each channel"] = False,
    write: Annotated[Path | None, "keep each channel's audio as a data directory here, for a peer to score"] = None,
) -> None:
    warnings.simplefilter("ignore")
    sources = {part: read_table(data / part / "wav.scp") for part in ("train", "enroll", "test")}
    speaker_of = read_table(data / "train/utt2spk")
    counts = Counter(speaker_of.values())
    lone = [sources["train"][key] for key, speaker in speaker_of.items() if counts[speaker] == 1]
    others = [soundfile.read(path, dtype="float32")[0] for path in lone[: BACKGROUND_SPEAKERS + SITE_RECORDINGS]]
    tests = list(sources["test"])[::every]
    paths = sources["enroll"] | {key: sources["test"][key] for key in tests}
    clean = [soundfile.read(path, dtype="float32")[0] for path in paths.values()] + others[BACKGROUND_SPEAKERS:]
    trials = [line.split() for line in (data / "trials").read_text().splitlines()]

    print("| both sides have | as trained |" + " adapted |" * adapt + "\n|---|---|" + "---|" * adapt)
    for name in channels.split(","):
        changed = clean if name == "clean" else CHANNELS[name](clean, others[:BACKGROUND_SPEAKERS])
        audio = dict(zip(paths, changed, strict=False))
        models = {
            own: [audio[key] for key in keys] for own, keys in invert(read_table(data / "enroll/utt2spk")).items()
        }
        protocol = models, {key: audio[key] for key in tests}, trials
        cells = [figures(Verifier(model), *protocol)]
        if adapt:
            with tempfile.TemporaryDirectory() as scratch:
                Verifier(model).adapt(Path(scratch, "model"), [(own, RATE) for own in changed[len(paths) :]])
                cells.append(figures(Verifier(Path(scratch, "model")), *protocol))
        if write:
            write_data(write / name, data, audio, trials)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def write_data(out, data, audio, trials):
    for part in ("enroll", "test"):
        keys = [key for key in read_table(data / part / "wav.scp") if key in audio]
        write_table(out / part / "wav.scp", {key: out.resolve() / part / f"{key}.wav" for key in keys})
        for key in keys:
            soundfile.write(out / part / f"{key}.wav", audio[key].clip(-1, 1), RATE)
    write_table(out / "enroll/utt2spk", read_table(data / "enroll/utt2spk"))
    (out / "trials").write_text("".join(" ".join(trial) + "\n" for trial in trials if trial[1] in audio))


if __name__ == "__main__":
    run(main)
