"""Stage 1: features and phones."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from eigenvox import sizes
from eigenvox.errors import EigenvoxError, listing
from eigenvox.io.files import atomic
from eigenvox.io.text import read_lines, read_table, write_table
from eigenvox.recipe.corpus import Part
from eigenvox.recipe.partitions import Selection, everything, shuffled
from eigenvox.recipe.products import Product, read_stamp
from eigenvox.recipe.workspace import Split, Workspace, flags
from eigenvox.settings import FeatureSettings, Perturbation, values_of

MOST_SILENT = 0.05  # of the training utterances
AFTER_MFCC = (
    "delta_order",
    "delta_window",
    "vad",
    "drop_quietest",
    "feature_norm",
    "gaussianise_window",
    "max_seconds",
)
DECODED = "decoded"  # in the store; where the stage has made this directory, front ends share their decoding
PHONE_LOOP_RATE = 16000
OUTPUTS = ("feats.scp", "vad.scp", "utt2num_frames")


def features(selection: Selection, settings: FeatureSettings, channel: int, max_seconds: float = 0) -> Product:
    """Of the whole part, unless the selection is of perturbed copies."""
    part, options = selection.part, values_of(settings, FeatureSettings) | {"max_seconds": max_seconds}
    if part.has("wav.scp"):
        options |= vars(selection.copies.perturbation if selection.copies else Perturbation())
    else:  # systems that differ only in their MFCCs are then one
        options = {name: value for name, value in options.items() if name in AFTER_MFCC}
    label, selection = selection.label, selection.copies.of if selection.copies else everything(part)
    method = options | {"channel": channel} | part.digests("speech.ctm")

    def build(work: Workspace) -> None:
        sources = {key: source for key, source in part.table("utt2source").items() if key in selection.weights}
        tables = _reused(work, method, sources)
        faults = []
        if fresh := [key for key in _by_recording(part) if key in sources and key not in tables["utt2num_frames"]]:
            faults = _compute(work, part, work.split(part.weights(fresh)), options, channel, tables)
        for name, table in (tables | {"utt2source": sources}).items():
            write_table(work / name, table)
        if faults:
            raise EigenvoxError(f"{len(faults)} utterances of {label} cannot be read:{listing(faults)}")
        _list_silent(work, label, tables["utt2num_frames"])

    cost = sizes.features(selection.seconds, part.longest_recording, feature_dim(part, settings), part.slow_share)
    return Product(
        "features", label, method | part.digests("utt2source") | {"#utterances": selection.digest}, [], build, cost
    )


@cache
def augmented(part: Part, seconds: float, seed: int) -> Selection:
    """Copies of about this much of each speaker's speech, as if from other sessions."""
    whole = everything(part)
    speakers = whole.grouped({key: part.speaker_of.get(key, key) for key in whole.keys}).values()
    keys = [key for keys in speakers for key in part.up_to(seconds, shuffled(keys, seed))]
    chosen = whole.only(keys if seconds and part.has("wav.scp") else ())
    return chosen.copied("augmented", Perturbation(seconds, seconds, augment_share=1))


def phones(part: Part, channel: int) -> Product:
    """The alignments that came with the data, or else the phone loop's."""
    given = part.has("phones.ctm")
    if not given and not part.has("wav.scp"):
        raise EigenvoxError("the phone subspace needs train/phones.ctm, or audio for the phone loop")
    options = {"sample_rate": min(part.facts["lowest_rate"] or 0, PHONE_LOOP_RATE), "channel": channel}

    def build(work: Workspace) -> None:
        pieces = [part.directory / "phones.ctm"]
        if not given:
            work.launcher.set_up("phones")
            split = work.split(part.weights(_by_recording(part)))
            ctm, pieces = split.path("phones.ctm"), split.paths("phones.ctm")
            work.run("decode_phones", ["decode_phones.py", *flags(options), *_audio(part, split), ctm], ctm, split)
            work.notices.append("Phones are model-labelled, by PocketSphinx's English phone loop.")
        with atomic(work / "phones.ctm") as stream:
            stream.writelines(piece.read_bytes() for piece in pieces)

    if given:
        return Product("phones", part.label, part.digests("phones.ctm"), [], build)
    cost = sizes.phones(3600 * part.facts["hours"], part.longest_recording)
    return Product("phones", part.label, options | part.digests("utt2source"), [], build, cost)


def feature_dim(part: Part, settings: FeatureSettings) -> int:
    return (part.facts["feature_dim"] or settings.num_ceps) * (1 + settings.delta_order)


def _by_recording(part: Part) -> list[str]:
    """So that few jobs have to decode the same recording."""
    return sorted(part.segments, key=lambda key: part.segments[key].split()[0]) or list(part.seconds)


def _audio(part: Part, split: Split) -> list[str]:
    if not part.segments:
        return [split.table("wav.scp", part.table("wav.scp"))]
    recordings = {key: line.split()[:1] for key, line in part.segments.items()}
    return [
        f"--segments={split.table('segments', part.segments)}",
        split.table("wav.scp", part.table("wav.scp"), recordings),
    ]


def _compute(
    work: Workspace, part: Part, split: Split, options: dict[str, Any], channel: int, tables: dict[str, dict[str, str]]
) -> list[str]:
    """Add the jobs' outputs to `tables`, and give the faults that they found."""
    outputs = {"write_vad": split.archive("vad"), "write_num_frames": split.path("utt2num_frames")}
    words = flags(options | outputs | {"write_faults": split.path("faults")})
    if part.has("speech.ctm"):
        words.append(f"--speech-marks={split.ctm('speech.ctm', part.directory / 'speech.ctm')}")
    if part.has("wav.scp"):
        command = ["compute_features.py", *words, f"--channel={channel}", *_audio(part, split)]
        if (cache := work.directory.with_name(DECODED)).is_dir():
            command.insert(1, f"--cache={cache}")
    else:
        decisions = f"--read-vad=scp:{split.table('given_vad.scp', part.table('vad.scp'))}"
        command = ["prepare_features.py", *words, decisions, f"scp:{split.table('mfcc.scp', part.table('feats.scp'))}"]
    work.run("compute_features", [*command, split.archive("feats")], split.path("faults"), split)
    for name in OUTPUTS:
        tables[name] |= split.merged(name)
    faults = []
    for path in split.paths("faults"):
        if lines := [line for _, line in read_lines(path)]:
            faults += lines
            path.unlink()  # the job runs again next time, in case the fault has passed
    return faults


def _reused(work: Workspace, method: Mapping[str, Any], sources: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """The features of unchanged utterances, from the store's earlier versions. Hard links keep their archives."""
    tables: dict[str, dict[str, str]] = {name: {} for name in OUTPUTS}
    for earlier in _earlier_versions(work.directory, method):
        old = {name: read_table(earlier / name) for name in (*OUTPUTS, "utt2source")}
        same = [key for key in old["utt2num_frames"] if old["utt2source"][key] == sources.get(key)]
        keys = [key for key in same if key not in tables["utt2num_frames"]]
        if 2 * len(keys) < len(old["utt2source"]):
            continue  # its archives would be mostly dead weight
        tables["utt2num_frames"] |= {key: old["utt2num_frames"][key] for key in keys}
        links: dict[str, Path] = {}
        for name in ("feats.scp", "vad.scp"):
            for key in old[name].keys() & keys:
                archive, _, offset = old[name][key].rpartition(":")
                if archive not in links:
                    links[archive] = _linked(Path(archive), work / "kept")
                tables[name][key] = f"{links[archive]}:{offset}"
    return tables


def _earlier_versions(directory: Path, method: Mapping[str, Any]) -> Iterator[Path]:
    code = read_stamp(directory)["code"]
    for other in sorted(directory.parent.glob("features-*")):
        stamp = read_stamp(other)
        alike = stamp.get("code") == code and method.items() <= stamp["settings"].items()
        if alike and other != directory and (other / "utt2source").exists():
            yield other


def _linked(archive: Path, directory: Path) -> Path:
    directory.mkdir(exist_ok=True)
    link = directory.resolve() / f"{archive.stat().st_ino}.ark"
    for suffix in ("", ".json"):
        if Path(f"{archive}{suffix}").exists() and not Path(f"{link}{suffix}").exists():
            os.link(f"{archive}{suffix}", f"{link}{suffix}")
    return link


def _list_silent(work: Workspace, label: str, frames: Mapping[str, str]) -> None:
    silent = sorted(key for key, count in frames.items() if count == "0")
    write_table(work / "no_speech", dict.fromkeys(silent, ""))
    found = f"{len(silent)} of the {len(frames)} utterances of {label} have no speech"
    if label == "train" and len(silent) > MOST_SILENT * len(frames):
        raise EigenvoxError(f"{found}, which is more than {MOST_SILENT:.0%}:{listing(silent)}")
    if silent:
        names = ", ".join(silent[:5]) + (f", ... (all in {work / 'no_speech'})" if silent[5:] else "")
        work.notices.append(f"{found} and are skipped: {names}.")
