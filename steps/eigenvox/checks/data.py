"""Run every check on a --data directory."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from eigenvox.audio.recordings import GAP_CAUSES
from eigenvox.checks.faults import Findings
from eigenvox.checks.labels import check_labels
from eigenvox.checks.listing import Listing
from eigenvox.checks.marks import check_phones, check_speech_marks
from eigenvox.checks.probes import Probe
from eigenvox.checks.sharing import check_shared_audio, note_self_trials
from eigenvox.checks.trials import Protocol, check_trials
from eigenvox.checks.utterances import Needs, Part, check_utterances
from eigenvox.tables.names import case_variants


class Checked(NamedTuple):
    parts: dict[str, Part]
    protocol: Protocol | None


def check_data(
    data: Path,
    listings: Mapping[str, Listing],
    probes: Mapping[str, Probe],
    needs: Needs,
    findings: Findings,
    phones: bool = True,
    class_maps: Iterable[Path] = (),
) -> Checked:
    parts = {name: check_utterances(listing, probes, needs, findings) for name, listing in listings.items()}
    _check_kinds(data, parts, findings)
    evaluation = [part for name, part in parts.items() if name != "train"]
    for name, part in parts.items():
        check_labels(name, part, findings)
    variants = case_variants(speaker for part in parts.values() for speaker in part.speakers)
    findings.note("Speaker names that differ only in case count as different people", variants)
    gaps = [f"{probe.missing_seconds:.1f} s in {source}" for source, probe in probes.items() if probe.missing_seconds]
    findings.note(f"Recordings that lack some audio, {GAP_CAUSES}, are read with silence in its place", sorted(gaps))
    if train := parts.get("train"):
        check_shared_audio(train, evaluation, findings)
        shared = train.speakers & set().union(*(part.speakers for part in evaluation))
        findings.note("Speakers shared between training and evaluation flatter the results", sorted(shared))
        if phones:
            check_phones(train, class_maps, findings)
    check_speech_marks(data, parts.values(), findings)
    protocol = check_trials(data, parts["enroll"], parts["test"], findings) if len(evaluation) == 2 else None
    if protocol:
        note_self_trials(parts["enroll"], parts["test"], protocol, findings)
    return Checked(parts, protocol)


def _check_kinds(data: Path, parts: Mapping[str, Part], findings: Findings) -> None:
    dims = {name: feature_dim(part) for name, part in parts.items() if part.utterances}
    if len(set(dims.values())) > 1:
        kinds = (f"{name}/ has {f'{dim}-dimensional features' if dim else 'audio'}" for name, dim in dims.items())
        cure = "give every part a wav.scp, or a feats.scp of one kind with --use-feats true"
        findings.fault(data, 0, f"{', '.join(kinds)}: {cure}", curable=False)


def feature_dim(part: Part) -> int | None:
    return next(iter(part.utterances.values())).probe.dim or None
