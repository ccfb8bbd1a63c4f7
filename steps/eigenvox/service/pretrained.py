"""The ready model: the pretrained network CAM++, with a back end and a calibration that ship in this package."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.channel_calibration import ChannelCalibration
from eigenvox.backend.channel_space import ChannelSpace
from eigenvox.backend.embedding import Backend
from eigenvox.errors import EigenvoxError
from eigenvox.settings import CAMPPLUS, POOLED
from eigenvox.store import writers
from eigenvox.store.files import file_digest
from eigenvox.store.hub import local_file
from eigenvox.store.manifest import CALIBRATION, MODEL, Manifest
from eigenvox.store.models import load_model, save_model
from eigenvox.systems.base import CHANNEL_SPACE
from eigenvox.systems.campplus import without_last_relu
from eigenvox.systems.extractor import is_same_embedding
from eigenvox.systems.network import Network

SHIPPED = Path(__file__).with_name("ready_model.npz")  # local/make_ready_model.py rebuilds it
SYSTEM = "campplus"


@dataclass(frozen=True)
class ReadyParts:
    """All of the ready model but its network. It holds no recording and no voice print."""

    kind: ClassVar[str] = "ready model"

    probe: Array  # what the network that it was trained with makes of a test signal
    settings: str  # JSON
    backend: Backend
    channel_space: ChannelSpace
    calibration: ChannelCalibration


def write_ready_model(directory: Path, file: Path | None = None, shipped: Path = SHIPPED) -> None:
    """Every copy has one identity, so an enrolment made with one works with all."""
    writers.require_new(directory)
    ready = load_model(shipped, ReadyParts, Backend, ChannelSpace, ChannelCalibration).model
    assert isinstance(ready, ReadyParts)
    network = open_campplus(file)
    if not is_same_embedding(network.probe(), ready.probe):
        raise EigenvoxError(
            f"{file or CAMPPLUS} is not the network that the ready model was built on, which is 3D-Speaker's CAM++ "
            f"for Chinese and English: {CAMPPLUS}. To use another network, train on your own corpus with "
            "./run.sh --config conf/network.conf --network FILE."
        )
    parts = {"network": network, "backend": ready.backend, CHANNEL_SPACE: ready.channel_space}
    layout = {SYSTEM: {POOLED: {role: role for role in parts}}}
    with writers.new_model(directory) as fresh:
        for role, part in parts.items():
            save_model(fresh / role / MODEL, part, {})
        save_model(fresh / CALIBRATION, ready.calibration, {})
        Manifest(file_digest(shipped), "audio", True, [SYSTEM], {SYSTEM: json.loads(ready.settings)}, layout).write(
            fresh
        )


def open_campplus(file: Path | None) -> Network:
    """Some exports end in a ReLU, which 3D-Speaker's network lacks and which loses half of each embedding."""
    network = Network.from_file(file or local_file(CAMPPLUS))
    return replace(network, graph=np.frombuffer(without_last_relu(network.graph.tobytes()), np.uint8))
