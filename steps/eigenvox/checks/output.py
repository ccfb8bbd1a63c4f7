"""Write checked data, sorted and clean."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from eigenvox.checks.data import Checked, feature_dim
from eigenvox.checks.labels import sessions_of
from eigenvox.checks.listing import PARTS
from eigenvox.checks.probes import short_hash
from eigenvox.checks.trials import Protocol
from eigenvox.checks.utterances import Part, Utterance, usual_rate
from eigenvox.store.files import write_json
from eigenvox.tables.alignments import write_ctm
from eigenvox.tables.segments import format_segment
from eigenvox.tables.text import invert, write_table
from eigenvox.tables.trials import write_trials

Tables = dict[str, Mapping[str, object]]

PART_FILES = (
    *("wav.scp", "segments", "feats.scp", "vad.scp", "utt2dur", "utt2source", "utt2spk", "spk2utt"),
    *("spk2gender", "utt2session", "utt2genders", "utt2key", "tried", "speech.ctm", "phones.ctm"),
)


def write_checked(out: Path, checked: Checked, notices: list[str]) -> None:
    """Write the tables, and last summary.json, whose presence shows that they are complete."""
    parts, protocol = checked
    if protocol:
        _name_as_in_trials(parts["test"], protocol.tests)
    trial_tables = _trial_tables(parts["enroll"], protocol) if protocol else {}
    if protocol and (renamed := {name: key for name, key in protocol.tests.items() if name != key}):
        trial_tables["test"]["utt2key"] = renamed
    written, summaries = [], {}
    for name, part in parts.items():
        tables = _tables(name, part) | trial_tables.get(name, {})
        for file, table in tables.items():
            write_table(out / name / file, table)
        for file, alignments in part.alignments.items():
            write_ctm(out / name / file, alignments)
        written += [out / name / file for file in (*tables, *part.alignments)]
        summaries[name] = _summary(part, tables)
    if protocol:
        written += write_protocol(out, protocol)
    known = [out / "trials", *out.glob("conditions/*"), *(out / p / file for p in PARTS for file in PART_FILES)]
    for leftover in set(known) - set(written):
        leftover.unlink(missing_ok=True)

    is_target = protocol.trials.is_target if protocol else None
    summary = {
        "parts": summaries,
        "trials": len(protocol.usable) if protocol else 0,
        "targets": None if is_target is None else int(is_target.sum()),
        "conditions": list(protocol.conditions) if protocol else [],
        "notices": notices,
    }
    write_json(out / "summary.json", summary)


def write_protocol(out: Path, protocol: Protocol) -> list[Path]:
    """Write the usable trials, and each condition that has any left."""
    usable = protocol.usable
    lists = {out / "trials": usable} | {
        out / "conditions" / name: rows[usable[rows]] for name, rows in protocol.conditions.items()
    }
    lists = {path: rows for path, rows in lists.items() if len(rows)}
    for path, rows in lists.items():
        write_trials(path, protocol.trials.select(rows))
    return list(lists)


def _source_tables(part: Part) -> Tables:
    utterances = part.utterances.items()
    if part.listing.seconds is not None:
        return {}
    if part.listing.segments is not None:
        return {
            "wav.scp": {u.segment.recording: u.source for _, u in utterances if u.segment},
            "segments": {key: format_segment(u.segment) for key, u in utterances if u.segment},
        }
    tables: Tables = {part.listing.sources.path.name: {key: u.source for key, u in utterances}}
    if part.listing.vad:
        tables["vad.scp"] = {key: u.vad for key, u in utterances}
    return tables


def _name_as_in_trials(test: Part, keys: Mapping[str, str]) -> None:
    """Rename the test utterances as the trial list spells them, so that no later step has to translate."""

    def renamed(table: dict[str, Any]) -> dict[str, Any]:
        untried = {key: table[key] for key in table.keys() - keys.values()}
        return untried | {name: table[key] for name, key in keys.items() if key in table}

    test.utterances = renamed(test.utterances)
    test.alignments = {file: renamed(alignments) for file, alignments in test.alignments.items()}


def _tables(name: str, part: Part) -> Tables:
    utterances = part.utterances.items()
    utt2spk = {key: u.speaker or key for key, u in utterances if u.speaker or name == "test"}
    spk2utt = invert(utt2spk)
    tables = _source_tables(part) | {
        "utt2dur": {key: f"{u.end - u.start:.4f}" for key, u in utterances},
        "utt2source": {key: _source_hash(u) for key, u in utterances},
        "utt2spk": utt2spk,
        "spk2utt": {speaker: " ".join(keys) for speaker, keys in spk2utt.items()},
    }
    if genders := {speaker: part.genders[speaker] for speaker in spk2utt if speaker in part.genders}:
        tables["spk2gender"] = genders
    if name == "train":
        tables["utt2session"] = sessions_of(part)
    return tables


def _source_hash(u: Utterance) -> str:
    source = u.source if u.probe.rate else ""  # A matrix is identified by its content, not by its archive.
    return short_hash(f"{source} {u.start:.6f} {u.end:.6f} {u.channel} {u.probe.stamp} {u.vad_stamp}".encode())


def _trial_tables(enroll: Part, protocol: Protocol) -> dict[str, Tables]:
    trials, models = protocol.trials, protocol.models
    genders = {model: enroll.genders.get(enroll.utterances[keys[0]].speaker) for model, keys in models.items()}
    met = np.zeros(len(trials.tests), int)
    for bit, gender in ((1, "f"), (2, "m")):
        has_gender = np.array([genders[model] == gender for model in trials.models])
        met[trials.test_index[has_gender[trials.model_index]]] |= bit
    tables: Tables = {
        "spk2utt": {model: " ".join(keys) for model, keys in models.items()},
        "tried": dict.fromkeys(trials.models, ""),
    }
    if enroll.genders:
        tables["spk2gender"] = genders
    utt2genders = {name: ("", "f", "m", "f m")[bits] for name, bits in zip(trials.tests, met, strict=True)}
    return {"enroll": tables, "test": {"utt2genders": utt2genders}}


def _summary(part: Part, tables: Tables) -> dict[str, Any]:
    utterances = part.utterances.values()
    return {
        "utterances": len(utterances),
        "hours": round(sum(u.end - u.start for u in utterances) / 3600, 6),
        "speakers": len(set(tables["utt2spk"].values())),
        "sessions": len(set(tables.get("utt2session", {}).values())) or len(utterances),
        "lowest_rate": min(u.probe.rate for u in utterances) or None,
        "usual_rate": usual_rate((u.probe.rate, u.end - u.start) for u in utterances) or None,
        "feature_dim": feature_dim(part),
        "has_sessions": any(u.session for u in utterances),
    }
