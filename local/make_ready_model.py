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

RECIPE = Path(__file__).absolute().parents[1]


def main(
    data: Annotated[Path, "train/, enroll/, test/ and trials. Only train/ teaches the model"],
    work: Annotated[Path, "a directory for the network and the experiment"],
    *,
    network: Annotated[Path | None, "CAM++ as an ONNX file, in place of downloading it"] = None,
    output: Annotated[Path, "the file to write"] = SHIPPED,
) -> None:
    opened, file = open_campplus(network), work / "campplus.onnx"
    work.mkdir(parents=True, exist_ok=True)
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


if __name__ == "__main__":
    run(main)
