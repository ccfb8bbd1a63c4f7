"""`eigenvox pretrained`: its mechanics with a tiny network, and the shipped file with the real one if given."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from onnx import helper

from eigenvox import EigenvoxError, Verifier
from eigenvox.backend.channel_calibration import ChannelCalibration
from eigenvox.backend.channel_space import ChannelSpace
from eigenvox.backend.embedding import Backend
from eigenvox.service.pretrained import SHIPPED, ReadyParts, open_campplus, write_ready_model
from eigenvox.settings import CAMPPLUS
from eigenvox.store.hub import ADDRESS
from eigenvox.store.models import load_model, save_model
from eigenvox.systems.network import Network
from eigenvox.tables.text import invert, read_table
from format_1 import write_voice
from mock_hub import mock_hub
from recipes import eigenvox
from support import ROOT, SHARED, needs_shared
from tiny_network import save_graph

REAL = os.environ.get("EIGENVOX_TEST_NETWORK")


def shipped():
    return load_model(SHIPPED, ReadyParts, Backend, ChannelSpace, ChannelCalibration).model


def stand_in(path, ends_in_relu=False):
    """It has CAM++'s shapes, and other weights."""
    nodes = [
        helper.make_node("Relu", ["x"], ["rectified"]),
        helper.make_node("ReduceMean", ["rectified"], ["mean"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["mean", "projection"], ["signed"]),
        helper.make_node("Relu" if ends_in_relu else "Identity", ["signed"], ["embedding"]),
    ]
    return save_graph(path, nodes, {"projection": np.random.default_rng(0).standard_normal((80, 192), np.float32)})


def test_the_shipped_file_is_small_and_holds_no_voice_print():
    ready, settings = shipped(), json.loads(shipped().settings)
    assert (
        SHIPPED.stat().st_size < 2**20 and not ready.channel_space.impostors.size and settings["score_norm"] == "none"
    )
    assert ready.probe.min() < 0


def test_a_written_model_is_whole_and_an_export_that_ends_in_a_relu_gives_the_same(tmp_path):
    probe = Network.from_file(stand_in(tmp_path / "plain.onnx")).probe()
    save_model(tmp_path / "parts.npz", replace(shipped(), probe=probe), {})
    for name, has_relu in {"plain": False, "rectified": True}.items():
        write_ready_model(tmp_path / name, stand_in(tmp_path / f"{name}.onnx", has_relu), tmp_path / "parts.npz")
        (tmp_path / f"{name}.onnx").unlink()
    plain, rectified, voice = (
        Verifier(tmp_path / "plain"),
        Verifier(tmp_path / "rectified"),
        write_voice(tmp_path / "a.wav", 110),
    )
    assert rectified.embed(voice).min() < 0
    enrolment = plain.enroll(voice)
    assert rectified.verify(enrolment, voice) == plain.verify(enrolment, voice)
    with pytest.raises(EigenvoxError, match="exists: name a new directory"):
        write_ready_model(tmp_path / "plain", None, tmp_path / "parts.npz")


@pytest.mark.parametrize(
    ("is_on_hub", "message"), [(True, "is not the network that"), (False, "give that file as the network")]
)
def test_the_pinned_file_is_fetched_and_checked_and_a_failure_says_what_to_do(tmp_path, is_on_hub, message):
    path = "/{repo_id}/resolve/{revision}/{filename}".format_map(ADDRESS.fullmatch(CAMPPLUS).groupdict())
    with mock_hub(stand_in(tmp_path / "other.onnx").read_bytes(), tmp_path, [path] * is_on_hub) as (env, requests):
        done = eigenvox("pretrained", tmp_path / "model", env=env, check=False)
    assert done.returncode == 1 and message in done.stderr and not (tmp_path / "model").exists()
    assert ("GET", path) in [request[:2] for request in requests] or not is_on_hub


@needs_shared
@pytest.mark.skipif(not REAL, reason="EIGENVOX_TEST_NETWORK does not name CAM++")
def test_the_real_network_accepts_a_speaker_and_no_stranger(tmp_path):
    np.testing.assert_allclose(open_campplus(Path(REAL)).probe(), shipped().probe, atol=1e-2)
    eigenvox("pretrained", "--network", REAL, tmp_path / "model")
    verifier, files = Verifier(tmp_path / "model"), read_table(SHARED / "librispeech-9h/data/test/wav.scp")
    speakers = [
        [soundfile.read(ROOT / files[key]) for key in keys[:3]]
        for keys in list(invert({key: key.split("-")[0] for key in files}).values())[:4]
    ]
    enrolments = [verifier.enroll(recordings[:2]) for recordings in speakers]
    accepted = [
        [verifier.verify(enrolment, recordings[2]).accepted for recordings in speakers] for enrolment in enrolments
    ]
    np.testing.assert_array_equal(accepted, np.eye(4, dtype=bool))
