"""Made-up trials, scores and run records, shaped like a real experiment's."""

import json

import numpy as np

from eigenvox.tables.trials import Trials


def as_trials(model, test, is_target):
    names = ([f"{side}{number}" for number in range(index.max() + 1)] for side, index in (("m", model), ("t", test)))
    return Trials(*names, model, test, is_target)


def speaker_trials(rng, speakers=20, models_each=2, tests_each=8):
    """Every model against every test of its gender: model index, test index and the speaker of each side."""
    model, test = np.indices((speakers * models_each, speakers * tests_each)).reshape(2, -1)
    kept = model // models_each % 2 == test // tests_each % 2
    order = rng.permutation(np.count_nonzero(kept))
    model, test = model[kept][order], test[kept][order]
    return model, test, model // models_each, test // tests_each


def speaker_scores(rng, first, second, separation=3.0):
    """Some speakers are easier to recognise than others, and some are easier to imitate."""
    ease, likeness = rng.normal(size=(2, first.max() + 1))
    mean = np.where(first == second, separation + 0.6 * ease[first], 0.2 * (likeness[first] + likeness[second]))
    return separation * (mean + rng.normal(size=len(first)) - separation / 2)


def write_lines(path, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True)), "utf-8")
    return path


def write_experiment(directory, separations, seed=0, **sizes):
    """trials, model2gender, two conditions, and scores/NAME for each system. Gives the labels and scores."""
    model, test, first, second = speaker_trials(np.random.default_rng(0), **sizes)
    rng = np.random.default_rng(seed)
    names = np.char.add("m", model.astype(str)), np.char.add("t", test.astype(str))
    labels = np.where(first == second, "target", "nontarget")
    write_lines(directory / "trials", *names, labels)
    for condition, kept in {"long": test % 3 > 0, "short": test % 3 == 0}.items():
        write_lines(directory / "conditions" / condition, names[0][kept], names[1][kept], labels[kept])
    genders = dict(zip(names[0], np.where(first % 2, "m", "f"), strict=True))
    write_lines(directory / "model2gender", genders, genders.values())
    scores = {name: speaker_scores(rng, first, second, gap).round(5) for name, gap in separations.items()}
    for name, values in scores.items():
        write_lines(directory / "scores" / name, *names, values)
    return first == second, scores


def write_record(path, **changes):
    def training(name, kind, start, gain, seconds):
        curve = [start + gain * (1 - 0.5**step) for step in range(8)]
        return {"name": name, "kind": kind, "objective": curve, "seconds": [seconds] * 8}

    moments = {"between": {"mean": 0.0012, "variance": 0.0071}, "within": {"mean": 0.43, "variance": 0.031}}
    pair = {"linear": {"held_out": 0.981, "shuffled": 0.04}, "kernel": {"held_out": 0.77, "shuffled": 0.02}}
    analysis = {"cosines": {"fa": moments, "ppca": moments}, "correlations": {"fa vs ppca": pair}}
    starts = {"V-U": 28, "V-P": 41, "U-P": 22, "chance": 80}
    angles = {name: (90 - (90 - low) * np.linspace(1, 0, 100) ** 1.8).tolist() for name, low in starts.items()}
    record = {
        "title": "Made-up voices",
        "command": "./run.sh --config conf/demo.conf --exp 'exp/my demo'",
        "settings": {"num-gauss": 256, "ivector-dim": 200, "dictionary": "fa", "gender-dependent": True},
        "systems": {"hybrid": {"dictionary": "ppca", "lda": False}},
        "data": {"train": {"utterances": 2571, "hours": 5.8, "speakers": 294}, "test": {"utterances": 1198}},
        "notices": ["LDA keeps 34 dimensions, not 350: only 35 speakers have six examples."],
        "skipped": ["Phone subspace: there are no alignments."],
        "stages": [
            {"stage": at, "name": name, "wall_seconds": 2.5, "cpu_seconds": 4, "peak_mib": 310, "jobs": 2}
            for at, name in enumerate(["data", "features", "UBM", "statistics", "subspaces"])
        ],
        "training": [
            training("ubm/f", "ubm", -104.2, 6, 0.3),
            training("ubm/m", "ubm", -103.1, 6, 0.3),
            training("dictionary/fa_f", "fa", 0.21, 0.9, 1.2),
            training("dictionary/ppca_f", "ppca", -51234, 4000, 0.2),
        ],
        "analyses": {"f": analysis, "m": analysis},
        "angles": {"pooled": angles},
    }
    path.write_text(json.dumps(record | changes), "utf-8")
    return path
