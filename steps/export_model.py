#!/usr/bin/env python3
"""Gather the trained parts in EXP/model, if they give EXP/scores/final from the audio.

Enrolments may depend on a model that is there already, so it moves to EXP/earlier_models and is never deleted.
"""

import bootstrap

import tempfile
from pathlib import Path
from typing import Annotated

from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.decisions import CLEAN
from eigenvox.options import labelled
from eigenvox.recipe.planning.corpus import Corpus
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.ownership import retire_model
from eigenvox.recipe.step.reproduction import why_not_reproduced
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.service.trained import TrainedModel
from eigenvox.settings import FINAL, AudioChannel, JobSettings
from eigenvox.store.files import copy_file, digest, read_json, write_text
from eigenvox.store.manifest import CALIBRATION, MODEL, SPEAKERS, VECTORS, Manifest, checksum
from eigenvox.systems import KINDS
from eigenvox.tables.archives import provenance, read_arrays, write_arrays
from eigenvox.tables.fusion import CHANNEL_FIGURES

MOST_EER = 35  # percent. No threshold makes a worse model of use.


def main(
    settings: Annotated[Path, "JSON with the settings of each system, in the order of the calibration's weights"],
    checked: Annotated[Path, "the checked data that was scored"],
    published: Annotated[Path, "the output directory of publish_scores.py"],
    exp: Annotated[Path, "the experiment directory"],
    out: Annotated[Path, "the directory for this step's record"],
    *,
    part: Annotated[tuple[str, ...], "SYSTEM/GENDER/ROLE=DIRECTORY of a trained part; may repeat"] = (),
    calibration: Annotated[Path | None, "holds calibration.npz"] = None,
    extractor: Annotated[tuple[Path, ...], "the code of a system with method=extractor; may repeat"] = (),
    channel: AudioChannel = 0,
    jobs: JobSettings,
) -> Task:
    parts, model, scores = labelled(part), exp / "model", exp / "scores" / FINAL
    weights, record = calibration and table_in(calibration, CALIBRATION), out / "fingerprint"
    figures = weights and weights.with_name(CHANNEL_FIGURES)

    def build(work: Workspace) -> None:
        corpus, systems = Corpus(checked), read_json(settings)
        with tempfile.TemporaryDirectory(".partial", ".model.", out) as scratch:
            fresh = Path(scratch, "model")
            write_model(fresh, systems, parts, weights, input_of(corpus, systems))
            reason = why_not_reproduced(TrainedModel(fresh, extractor), corpus, scores, published, systems, channel)
            reason = f"it would not give {scores} from the audio: {reason}" if reason else why_useless(figures)
            wanted = "" if reason else fingerprint(fresh)
            if fingerprint(model) != wanted:
                work.notices += retire_model(model)
                if wanted:
                    fresh.rename(model)
        write_text(record, wanted)
        if reason:
            work.notices.append(f"No model is published, because {reason}.")

    def is_intact() -> bool:
        return record.exists() and record.read_text() == fingerprint(model)

    files = [file for directory in dict.fromkeys(parts.values()) for file in part_files(directory)]
    makes, options = [stamps.name_of(model, out), record.name], {"roles": list(parts), "channel": channel}
    return Task(out, [settings, scores, weights, *files], makes, options, build, jobs, is_intact=is_intact)


def why_useless(figures: Path | None) -> str:
    """From the errors on held-out training speakers, since the evaluation trials must not choose the model."""
    entries = read_json(figures) if figures and figures.exists() else []
    if not (clean := [entry for entry in entries if entry["name"] == CLEAN and entry["eer"] > MOST_EER]):
        return ""
    return (
        f"it can hardly tell voices apart: it has {clean[0]['eer']:.0f}% EER on held-out training speakers. Check the "
        "speakers' labels, or train on more speech. For a small team, use `eigenvox pretrained` and `eigenvox adapt`"
    )


def input_of(corpus: Corpus, systems: dict[str, dict[str, str]]) -> str:
    tables = [system["embeddings"] for system in systems.values() if not KINDS[system["method"]].hears_audio]
    return tables[0] if tables else "audio" if corpus.parts["test"].has("wav.scp") else "feats.scp"


def part_files(directory: Path) -> list[Path]:
    return [directory / "vectors.scp", directory / SPEAKERS] if (directory / SPEAKERS).exists() else [directory / MODEL]


def write_model(
    model: Path, systems: dict[str, dict[str, str]], parts: dict[str, Path], weights: Path | None, source: str
) -> None:
    folders: dict[Path, str] = {}
    layout: dict[str, dict[str, dict[str, str]]] = {}
    for label, directory in parts.items():
        system, gender, role = label.split("/")
        layout.setdefault(system, {}).setdefault(gender, {})[role] = folders.setdefault(
            directory, label.replace("/", "-")
        )
    for directory, folder in folders.items():
        for file in part_files(directory):
            if file.suffix != ".scp":
                copy_file(file, model / folder / file.name)
                continue
            with write_arrays(f"ark:{model / folder / VECTORS}", provenance(f"scp:{file}")) as write:
                for key, vector in read_arrays(f"scp:{file}"):
                    write(key, vector)
    settings = {name: system | {"test_seconds": "0"} for name, system in systems.items()}
    identity = digest([settings, layout, sorted(map(checksum, model.glob("*/*")))])
    if weights:
        copy_file(weights, model / CALIBRATION)
    Manifest(identity, source, bool(weights), list(systems), settings, layout).write(model)


def fingerprint(model: Path) -> str:
    """The same for two whole copies of one model, and empty where there is none."""
    try:
        return digest(vars(Manifest.read(model))) if model.exists() else ""
    except EigenvoxError:
        return "damaged"


if __name__ == "__main__":
    run_step(main)
