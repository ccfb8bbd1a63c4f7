#!/usr/bin/env python3
"""Features for a data directory, from its audio (compute_features.py) or from its Kaldi MFCCs.

It writes feats.scp (the speech frames, normalised), vad.scp (which frames those were), utt2num_frames and no_speech.
When some recordings change, only their features are computed again.
"""

import bootstrap

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from eigenvox import sizes
from eigenvox.errors import EigenvoxError, listing, unreadable
from eigenvox.frontend.pipeline import Features, FrontEnd
from eigenvox.options import Range
from eigenvox.recipe.planning.corpus import SOURCE_TABLES, Part
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.inputs import AudioCache, DataDirectory, Nonspeech, OutputDirectory, Utterances, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Split, Workspace
from eigenvox.settings import AudioChannel, Bits, FeatureSettings, JobSettings
from eigenvox.store.files import digest
from eigenvox.tables.alignments import read_alignments
from eigenvox.tables.archives import open_table, read_arrays
from eigenvox.tables.features import NONSPEECH, FeatureOutputs, write_features
from eigenvox.tables.sources import file_states
from eigenvox.tables.text import read_lines, read_table, write_table

OUTPUTS = ("feats.scp", "vad.scp", "utt2num_frames")
MOST_SILENT = 0.05  # of the training utterances

Tables = dict[str, dict[str, str]]


def main(
    data: DataDirectory,
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    channel: AudioChannel = 0,
    max_seconds: Annotated[float, "keep only this much of each utterance's speech; 0 is all", Range(0)] = 0,
    bits: Bits = "32",
    cache: AudioCache = None,
    nonspeech: Nonspeech = None,
    settings: FeatureSettings,
    jobs: JobSettings,
) -> Task:
    part, skipped = Part(data), nonspeech and table_in(nonspeech, NONSPEECH)
    options = vars(settings) | {"max_seconds": max_seconds, "bits": bits}
    if part.has("wav.scp"):
        options |= {"channel": channel}

    def build(work: Workspace) -> None:
        sources = only(source_digests(part, read_table(skipped) if skipped else {}), utterances)
        tables = reused(work, sources)
        if fresh := part.weights(
            key for key in part.by_recording if key in sources and key not in tables["utt2num_frames"]
        ):
            dim = settings.num_ceps * (1 + settings.delta_order)
            split = work.split(fresh, sizes.features(part.audio(fresh), dim))
            split.table("sources", sources)
            compute(work, split, part, options | part.cache_with_room(cache, settings.sample_rate, out), skipped)
            tables = {name: tables[name] | split.merged(name) for name in OUTPUTS}
        note_silence(work, tables["utt2num_frames"], data.name, is_training=data.name == "train" and not utterances)
        for name, table in tables.items():
            write_table(out / name, table)

    reads = [data / ("wav.scp" if part.has("wav.scp") else "feats.scp"), utterances, skipped]
    return Task(
        out, reads, [*OUTPUTS, "no_speech"], options, build, jobs, part.paths(*SOURCE_TABLES), reuses_pieces=True
    )


def compute(work: Workspace, split: Split, part: Part, options: dict[str, Any], nonspeech: Path | None) -> None:
    outputs = {"write_vad": split.archive("vad"), "write_num_frames": split.path("utt2num_frames")}
    options = options | outputs | {"write_faults": split.path("faults")} | split.speech_marks(part)
    if part.has("wav.scp"):
        command: list[Any] = ["compute_features.py", options, {"nonspeech": nonspeech}, *split.audio(part)]
    else:
        decisions = {"read_vad": f"scp:{split.table('given_vad.scp', part.table('vad.scp'))}"}
        command = [job, options, decisions, f"scp:{split.table('mfcc.scp', part.table('feats.scp'))}"]
    work.run([*command, split.archive("feats")], split.path("faults"), split, "compute_features")
    if faults := [line for path in split.paths("faults") for _, line in read_lines(path)]:
        for path in split.paths("faults"):  # Those utterances are tried again next time.
            path.unlink()
        raise unreadable(faults)


def source_digests(part: Part, nonspeech: dict[str, str]) -> dict[str, str]:
    """For each utterance, a text that changes when its audio, its segment or the speech marks do."""
    sources, decisions = part.table("wav.scp") or part.table("feats.scp"), part.table("vad.scp")
    marks = stamps.state(part.directory / "speech.ctm")
    states = {source: file_states([source]) for source in [*sources.values(), *decisions.values()]}
    digests = {}
    for key in part.seconds:
        entries = [sources.get(part.recording_of(key), ""), decisions.get(key, "")]
        digests[key] = digest(
            [entries, [states.get(source) for source in entries], part.segments.get(key), marks, nonspeech.get(key)]
        )
    return digests


def reused(work: Workspace, sources: dict[str, str]) -> Tables:
    """The features of unchanged utterances, from the jobs of earlier attempts."""
    tables: Tables = {name: {} for name in OUTPUTS}
    for done in sorted(work.directory.glob("split*/utt2num_frames.*")):
        job = done.suffix
        before, counts = read_table(done.with_name(f"sources{job}")), read_table(done)
        same = {key for key in counts if before[key] == sources.get(key) and key not in tables["utt2num_frames"]}
        archives = [done.with_name(f"{name}{job}.ark") for name in ("feats", "vad")]
        if 2 * len(same) >= len(counts) > 0 and all(map(Path.exists, archives)):  # or it would be mostly dead weight
            work.kept.add(done.parent)
            pieces = [read_table(archive.with_suffix(".scp")) for archive in archives]
            for name, piece in zip(OUTPUTS, [*pieces, counts], strict=True):
                tables[name] |= {key: piece[key] for key in same & piece.keys()}
    return tables


def note_silence(work: Workspace, frames: dict[str, str], part: str, is_training: bool) -> None:
    """The notice names the data and not the output, so that it stands once however many front ends give it."""
    silent = sorted(key for key, count in frames.items() if count == "0")
    write_table(work / "no_speech", dict.fromkeys(silent, ""))
    found = f"{len(silent)} of the {len(frames)} utterances of {part} have no speech"
    if is_training and len(silent) > MOST_SILENT * len(frames):
        raise EigenvoxError(f"{found}, which is more than {MOST_SILENT:.0%}:{listing(silent)}")
    if silent:
        names = ", ".join(silent[:5]) + (", ... (all in no_speech)" if silent[5:] else "")
        work.notices.append(f"{found} and are skipped: {names}.")


def job(
    mfccs: str,
    feats: str,
    *,
    read_vad: str,
    speech_marks: Path | None = None,
    max_seconds: float,
    outputs: FeatureOutputs,
    settings: FeatureSettings,
) -> None:
    """Finish Kaldi's MFCCs, whose first coefficient is taken as the log energy. Speech marks override vad.scp."""
    front_end = FrontEnd(settings, max_seconds)
    marks = read_alignments(speech_marks) if speech_marks else {}
    decisions = open_table(read_vad)
    faults: list[str] = []

    def features() -> Iterator[tuple[str, Features]]:
        for key, cepstra in read_arrays(mfccs):
            marked = decisions[key] != 0 if key in decisions else None
            if cepstra.ndim != 2 or (marked is not None and marked.shape != cepstra.shape[:1]):
                faults.append(f"{key}: not a matrix with one row for each speech decision")
                continue
            if key in marks:
                marked = front_end.marked(0, len(cepstra), marks[key])
            yield key, front_end.from_cepstra(cepstra.astype(np.float32), cepstra[:, :1].ravel(), marked)

    write_features(features(), faults, feats, outputs, {"input": "feats.scp", **vars(settings)})


if __name__ == "__main__":
    run_step(main, job)
