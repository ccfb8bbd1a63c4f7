#!/usr/bin/env python3
"""Rebuild the back end and calibration that `eigenvox pretrained` adds to CAM++, by running conf/network.conf.

docs/pretrained.md says which open data the shipped file was built from.
"""

import bootstrap

import json
import subprocess
from pathlib import Path
from typing import Annotated

from eigenvox.backend.channel_calibration import ChannelCalibration
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.service.pretrained import SHIPPED, ReadyParts, open_campplus
from eigenvox.service.trained import TrainedModel
from eigenvox.settings import POOLED
from eigenvox.store.models import save_model
from eigenvox.tables.datadir import DataDir, combine, read_data_dir, write_data_dir
from eigenvox.tables.text import invert

RECIPE = Path(__file__).absolute().parents[1]


def main(
    work: Annotated[Path, "a directory for the network and the experiment"],
    *corpora: Annotated[Path, "each with train/. The last one's enroll/, test/ and trials serve only the report"],
    network: Annotated[Path | None, "CAM++ as an ONNX file, in place of downloading it"] = None,
    output: Annotated[Path, "the file to write"] = SHIPPED,
) -> None:
    if not corpora:
        raise EigenvoxError("name a corpus after the work directory")
    opened, file, data = open_campplus(network), work / "campplus.onnx", work / "data"
    parts = {corpus: with_sessions(corpus / "train", f"{number}-") for number, corpus in enumerate(corpora, 1)}
    write_data_dir(data / "train", combine(parts)[0])
    for name in ("enroll", "test", "trials"):
        (data / name).unlink(missing_ok=True)
        (data / name).symlink_to(corpora[-1].resolve() / name)
    if not file.exists():
        file.write_bytes(opened.graph.tobytes())
    elif file.read_bytes() != opened.graph.tobytes():
        raise EigenvoxError(f"{file} is another network: name a new directory")
    options = ["--config", RECIPE / "conf/network.conf", "--network", file, "--data", data, "--exp", work / "exp"]
    if subprocess.run([RECIPE / "run.sh", *map(str, options)]).returncode:
        raise EigenvoxError("the recipe failed")

    model = TrainedModel(work / "exp/model")
    [system], [settings] = model.systems(POOLED), model.manifest.settings.values()
    space, calibration = system.channel_space, model.calibration
    if system.cohort or not space or space.voice_rank or not isinstance(calibration, ChannelCalibration):
        raise EigenvoxError(
            "the ready model must have channel protection and no voice prints: restore conf/network.conf"
        )
    assert system.backend
    save_model(output, ReadyParts(opened.probe(), json.dumps(settings), system.backend, space, calibration), {})


def with_sessions(directory: Path, prefix: str) -> DataDir:
    """Where sessions are not known, each half of a speaker's utterances is one. The prefix keeps corpora apart."""
    tables = read_data_dir(directory).tables
    halves = {
        key: f"{speaker}-{2 * place // len(keys)}"
        for speaker, keys in invert(tables["utt2spk"]).items()
        for place, key in enumerate(sorted(keys))
    }
    labels = {"utt2spk": tables["utt2spk"], "utt2session": tables.get("utt2session", halves)}
    kept = {name: {key: prefix + label for key, label in table.items()} for name, table in labels.items()}
    kept |= {name: tables[name] for name in ("wav.scp", "spk2gender")}
    return DataDir({name: {prefix + key: value for key, value in kept[name].items()} for name in kept}, {})


if __name__ == "__main__":
    run(main)
