"""Find where a system errs, by trial, by speaker and by pair of speakers, and show that in the report."""

from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.evaluation.document import Beside, Block, Cell, Table, cells, number
from eigenvox.evaluation.results import Figures
from eigenvox.evaluation.speakers import Speakers
from eigenvox.tables.segments import parse_segment
from eigenvox.tables.text import invert, read_groups, read_table
from eigenvox.tables.trials import Trials

SHOWN = 10
WORST = {"worst_nontargets": "Highest-scoring non-target trials", "worst_targets": "Lowest-scoring target trials"}


def find_mistakes(trials: Trials, speakers: Speakers, scores: Array, threshold: float) -> Figures:
    """The `errors` of results.json."""
    assert trials.is_target is not None
    accepted = (scores >= threshold) & (scores != REJECT_SCORE)
    misses, false_accepts = np.flatnonzero(trials.is_target & ~accepted), np.flatnonzero(~trials.is_target & accepted)
    return {
        "threshold": threshold,
        "worst_nontargets": _worst(trials, scores, ~trials.is_target, sign=-1),
        "worst_targets": _worst(trials, scores, trials.is_target, sign=1),
        "speakers": _by_speaker(trials, speakers, misses, false_accepts),
        "pairs": _by_pair(trials, speakers, scores, false_accepts),
    }


def add_audio(found: Figures, data: Path) -> None:
    """Say where to hear the worst trials. `data` holds enroll/ and test/."""
    spk2utt = data / "enroll/spk2utt"  # Stage 0 writes one, and a user's directory needs none.
    utterances_of = read_groups(spk2utt) if spk2utt.exists() else invert(read_table(data / "enroll/utt2spk"))
    enrolled, tests = _audio(data / "enroll"), _audio(data / "test")
    for trial in (trial for key in WORST for trial in found[key]):
        trial["model_audio"] = [enrolled[key] for key in utterances_of.get(trial["model"], ()) if key in enrolled]
        trial["test_audio"] = tests.get(trial["test"], "")


def _audio(part: Path) -> dict[str, str]:
    sources = read_table(part / "wav.scp")
    if not (part / "segments").exists():
        return sources
    segments = (parse_segment(f"{key} {line}") for key, line in read_table(part / "segments").items())
    return {one.utterance: f"{sources.get(one.recording, '')} at {one.start:g} s" for one in segments}


def mistake_blocks(found: Figures) -> list[Block]:
    worst = [
        Table(title, cells("model", "test", "score"), rows, labels=2)
        for key, title in WORST.items()
        if (rows := [cells(trial["model"], trial["test"], number(trial["score"], ".3f")) for trial in found[key]])
    ]
    counts = ("targets", "misses", "false_accepts_as_model", "false_accepts_as_test")
    by_speaker = Table(
        "Errors by speaker",
        [*cells("speaker", "targets", "misses"), Cell("as model", "false accepts"), Cell("as test", "false accepts")],
        [cells(row["speaker"], *(f"{row[count]:,}" for count in counts)) for row in found["speakers"][:SHOWN]],
        "The speakers with the largest share of the misses and of the false accepts. Without --utt2spk, "
        "a speaker has the name of one of their models or tests.",
    )
    pairs = Table(
        "Most confused pairs",
        cells("speaker", "speaker", "trials", "false accepts", "highest score"),
        [
            cells(*row["speakers"], f"{row['trials']:,}", f"{row['false_accepts']:,}", number(row["highest"], ".3f"))
            for row in found["pairs"]
        ],
        "A pair that is accepted in nearly every trial may be one person under two names.",
        labels=2,
    )
    text = (
        "Where the main system errs. Listen to the worst trials first: a wrong label or a bad recording is a common "
        f"cause. Errors by speaker and by pair are counted at the EER threshold, {found['threshold']:.3g}, so that "
        "both kinds show."
    )
    heard = [
        cells(trial["model"], trial["test"], *trial["model_audio"][:1] or [""], trial["test_audio"])
        for key in WORST
        for trial in found[key]
        if "test_audio" in trial
    ]
    header = cells("model", "test", "the model's first recording", "the test's recording")
    audio = [Table("Where to hear them", header, heard, labels=4)] if heard else []
    return [text, Beside(worst), *audio, Beside([table for table in (by_speaker, pairs) if table.rows])]


def _worst(trials: Trials, scores: Array, chosen: Array, sign: int) -> list[Figures]:
    """The chosen trials with speech whose scores, times `sign`, are lowest."""
    rows = np.flatnonzero(chosen & (scores != REJECT_SCORE))
    if len(rows) > SHOWN:
        rows = rows[np.argpartition(sign * scores[rows], SHOWN)[:SHOWN]]
    ranked = rows[np.lexsort([rows, sign * scores[rows]])]
    return [
        {
            "model": trials.models[trials.model_index[row]],
            "test": trials.tests[trials.test_index[row]],
            "score": float(scores[row]),
        }
        for row in ranked
    ]


def _sides(trials: Trials, speakers: Speakers, rows: Array) -> tuple[Array, Array]:
    """The speakers of these trials' models, and of their tests."""
    return speakers.of_model[trials.model_index[rows]], speakers.of_test[trials.test_index[rows]]


def _by_speaker(trials: Trials, speakers: Speakers, misses: Array, false_accepts: Array) -> list[Figures]:
    """Every speaker with an error, the worst first."""
    assert trials.is_target is not None
    sides = (
        _sides(trials, speakers, trials.is_target)[0],
        _sides(trials, speakers, misses)[0],
        *_sides(trials, speakers, false_accepts),
    )
    targets, missed, as_model, as_test = (np.bincount(side, minlength=len(speakers.names)) for side in sides)
    share = missed / max(len(misses), 1) + (as_model + as_test) / max(2 * len(false_accepts), 1)
    return [
        {
            "speaker": speakers.names[speaker],
            "targets": int(targets[speaker]),
            "misses": int(missed[speaker]),
            "false_accepts_as_model": int(as_model[speaker]),
            "false_accepts_as_test": int(as_test[speaker]),
        }
        for speaker in np.argsort(-share, kind="stable")[: np.count_nonzero(share)]
    ]


def _by_pair(trials: Trials, speakers: Speakers, scores: Array, false_accepts: Array) -> list[Figures]:
    """The pairs of speakers with the most false accepts, whichever of the two is the model."""
    assert trials.is_target is not None
    everyone = len(speakers.names)

    def pair_of(rows: Array) -> Array:
        model, test = _sides(trials, speakers, rows)
        return np.minimum(model, test) * np.int64(everyone) + np.maximum(model, test)

    pairs, counts = np.unique(pair_of(false_accepts), return_counts=True)
    worst = np.argsort(-counts, kind="stable")[:SHOWN]
    involved = np.zeros(everyone, bool)
    involved[np.concatenate(np.divmod(pairs[worst], everyone))] = True
    among = involved[speakers.of_model][trials.model_index] & involved[speakers.of_test][trials.test_index]
    rows = np.flatnonzero(among & ~trials.is_target)
    row_pairs = pair_of(rows)
    return [
        {
            "speakers": [speakers.names[speaker] for speaker in divmod(pair, everyone)],
            "trials": int(np.count_nonzero(row_pairs == pair)),
            "false_accepts": int(count),
            "highest": float(scores[rows[row_pairs == pair]].max()),
        }
        for pair, count in zip(pairs[worst], counts[worst], strict=True)
    ]
