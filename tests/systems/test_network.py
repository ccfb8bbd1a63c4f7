"""Filter banks, the files that are taken or refused, and how a network hears a recording."""

import os
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import kaldi_native_fbank
import numpy as np
import pytest
from onnx.helper import make_node

from eigenvox.errors import EigenvoxError
from eigenvox.frontend.fbank import filter_energies, log_banks
from eigenvox.frontend.nonspeech import Muted
from eigenvox.settings import SystemSettings
from eigenvox.store.manifest import MODEL
from eigenvox.store.models import save_model
from eigenvox.systems.extractor import probe_signal
from eigenvox.systems.network import Network, NetworkSystem
from tiny_network import SHERPA, save_graph, tiny_network

RATE = 16000
REAL = os.environ.get("EIGENVOX_TEST_NETWORK", "")
needs_weights = pytest.mark.skipif(not REAL, reason="EIGENVOX_TEST_NETWORK does not name CAM++'s ONNX file")


def voice(seconds, rate=RATE):
    """Another `rate` gives another pitch."""
    samples = np.resize(probe_signal(rate, 5), round(seconds * RATE))
    return samples + np.random.default_rng(0).normal(0, 20, len(samples)).astype(np.float32)


def kaldi_banks(samples, window):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    computer = kaldi_native_fbank.OnlineFbank(options)
    computer.accept_waveform(RATE, samples.tolist())
    return np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])


def plain_embedding(path, banks):
    session = Network(np.fromfile(path, np.uint8))._session
    return session.run(None, {session.get_inputs()[0].name: (banks - banks.mean(axis=0))[None]})[0][0]


def cosine(one, other):
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


def system_of(network, directory):
    save_model(directory / MODEL, network, {})
    return NetworkSystem(SystemSettings(), {"network": directory})


@pytest.fixture
def system(tmp_path):
    return system_of(Network.from_file(tiny_network(tmp_path / "tiny.onnx")), tmp_path)


@pytest.mark.parametrize("window", ["povey", "hamming"])
def test_filter_banks_are_kaldis(window):
    samples = np.r_[voice(2) + 300, np.zeros(1000, np.float32)]
    ours = log_banks(filter_energies(samples, RATE, 80, window))
    np.testing.assert_allclose(ours, kaldi_banks(samples, window), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "metadata", "window", "scale"),
    [
        ("feature", {}, "povey", 1 / 32768),
        ("x", SHERPA, "povey", 1 / 32768),
        ("feats", {}, "hamming", 1),
        ("feats", {"framework": "wespeaker", "normalize_samples": "0"}, "hamming", 1),
    ],
)
def test_each_makers_file_gets_its_makers_features(tmp_path, name, metadata, window, scale):
    path = tiny_network(tmp_path / "tiny.onnx", name, metadata)
    samples = voice(4.015) / 30  # so quiet that the floor under the energies shows the scale
    heard = system_of(Network.from_file(path), tmp_path).hear(samples)
    np.testing.assert_allclose(
        heard.observation, plain_embedding(path, kaldi_banks(samples * scale, window)), atol=1e-3
    )


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"metadata": {"framework": "nemo"}, "shape": ("N", 80, "T")}, "a nemo network takes other features"),
        ({"metadata": {}, "name": "feats", "shape": ("N", 80, "T")}, "not filter banks"),
        ({"shape": ("N", 300, 80)}, "not filter banks"),
        ({"metadata": {}}, "does not say which features"),
        ({"metadata": SHERPA | {"feature_normalize_type": "per_feature"}}, "normalised by per_feature"),
        ({"metadata": SHERPA | {"sample_rate": "16k"}}, "sample_rate must lie between"),
    ],
)
def test_a_network_that_wants_other_features_is_refused(tmp_path, how, message):
    with pytest.raises(EigenvoxError, match=f"tiny.onnx: .*{message}"):
        Network.from_file(tiny_network(tmp_path / "tiny.onnx", **how))


def test_other_files_are_refused(tmp_path):
    same, path = [make_node("Identity", ["x"], ["embedding"])], tmp_path / "other.onnx"
    with pytest.raises(EigenvoxError, match="cannot read the network"):
        Network.from_file(path)
    with pytest.raises(EigenvoxError, match=r"takes x \['N', 'samples'\], not filter banks"):
        Network.from_file(save_graph(path, same, {}, metadata={}, shape=("N", "samples")))
    with pytest.raises(EigenvoxError, match="does not give one vector"):
        Network.from_file(save_graph(path, same, {}))
    for content in (b"", b"<html>", tiny_network(path).read_bytes()[:999]):
        path.write_bytes(content)
        with pytest.raises(EigenvoxError, match="not an ONNX network"):
            Network.from_file(path)


def test_a_graph_reads_no_other_file_even_from_within_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tiny_network(Path("outer.onnx"), save_as_external_data=True, location="weights")
    assert Path("weights").stat().st_size > path.stat().st_size
    with pytest.raises(EigenvoxError, match="weights in other files"):
        Network.from_file(path)
    with pytest.raises(EigenvoxError, match="weights in other files"):
        system_of(Network(np.fromfile(path, np.uint8)), tmp_path).hear(voice(1))


def test_the_missing_runtime_and_another_rate_are_explained(system, tmp_path, monkeypatch):
    with pytest.raises(EigenvoxError, match="needs sample_rate=16000"):
        NetworkSystem(SystemSettings(sample_rate=8000), system.parts).hear(voice(1))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(EigenvoxError, match=r"onnxruntime.*eigenvox\[network\]"):
        system.hear(voice(1))


def test_the_probe_tells_weights_apart_but_not_exports(system, tmp_path):
    same = Network.from_file(tiny_network(tmp_path / "same.onnx", "feature", {}))
    other = Network.from_file(tiny_network(tmp_path / "other.onnx", seed=1))
    assert np.array_equal(same.probe(), system.network.probe()) and cosine(same.probe(), other.probe()) < 0.999


def test_silence_and_muted_stretches_are_left_out(system):
    samples, hum = voice(6), np.random.default_rng(0).normal(0, 50, 2 * RATE).astype(np.float32)
    assert [system.hear(nothing).speech_seconds for nothing in (samples[:0], samples[:399], 0 * samples, hum)] == [
        0
    ] * 4
    alone, longer = system.hear(samples), np.r_[samples, voice(4, 9000)]
    for heard in map(system.hear, [np.r_[samples, 0 * samples], Muted(longer, RATE, np.array([[6, 10]]))]):
        assert cosine(heard.observation, alone.observation) > 0.995
        assert heard.speech_seconds == pytest.approx(alone.speech_seconds, abs=0.1)
    assert cosine(system.hear(longer).observation, alone.observation) < 0.95


def test_pieces_are_averaged_by_their_speech(system, tmp_path):
    system = system_of(replace(system.network, piece_frames=400), tmp_path)
    pause = np.zeros(RATE, np.float32)
    pieces = [np.r_[voice(3), pause], np.tile(pause, 4), np.r_[voice(1, 9000), np.tile(pause, 3)]]
    whole = system.hear(np.concatenate([*pieces, pause[:240]]))
    first, last = system.hear(pieces[0]), system.hear(pieces[2])
    seconds = [first.speech_seconds, last.speech_seconds]
    np.testing.assert_allclose(whole.observation, np.average([first[0], last[0]], 0, seconds), atol=1e-5)
    assert whole.speech_seconds == pytest.approx(sum(seconds))


def test_memory_does_not_grow_with_a_recording(system):
    peaks = []
    system.hear(voice(1))
    for samples in (voice(60), voice(600)):
        tracemalloc.start()
        system.hear(samples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_threads_and_batches_give_what_single_calls_do(system):
    clips = [voice(1.5, rate) for rate in range(9000, 17000, 500)]
    with ThreadPoolExecutor(8) as pool:
        together = [heard.observation for heard in pool.map(system.hear, clips)]
    assert np.array_equal(together, [system.hear(clip).observation for clip in clips])
    assert np.array_equal(together, system.network.embed(np.stack(list(map(system.network.energies, clips)))))


def gated_network(path, pooling="AveragePool"):
    """One layer in the form of CAM++'s."""
    nodes = [
        make_node("Transpose", ["x"], ["frames"], perm=[0, 2, 1]),
        make_node("ReduceMean", ["frames"], ["mean"], axes=[2]),
        make_node(pooling, ["frames"], ["pooled"], kernel_shape=[100], strides=[100], ceil_mode=1),
        make_node("Resize", ["pooled", "", "scales"], ["spread"]),
        make_node("Shape", ["frames"], ["shape"]),
        make_node("Slice", ["spread", "origin", "shape"], ["cut"]),
        make_node("Add", ["mean", "cut"], ["context"]),
        make_node("Sigmoid", ["context"], ["gate"]),
        make_node("Mul", ["frames", "gate"], ["gated"]),
        make_node("ReduceMean", ["gated"], ["embedding"], axes=[2], keepdims=0),
    ]
    return save_graph(path, nodes, {"scales": np.float32([1, 1, 100]), "origin": np.zeros(3, np.int64)})


@pytest.mark.parametrize("pooling", ["AveragePool", "MaxPool"])
def test_a_graph_is_rewritten_only_where_its_embeddings_stay(tmp_path, pooling):
    path = gated_network(tmp_path / "gated.onnx", pooling)
    network = Network.from_file(path)
    assert (b"Resize" in network.graph.tobytes()) == (pooling == "MaxPool")
    for frames in (130, 200, 201, 600):
        energies = network.energies(voice(7))[None, :frames]
        wanted = Network(np.fromfile(path, np.uint8)).embed(energies)
        np.testing.assert_allclose(network.embed(energies), wanted, atol=1e-5)


@needs_weights
def test_campplus_is_rewritten_and_gives_the_embeddings_of_its_file(tmp_path):
    system = system_of(Network.from_file(Path(REAL)), tmp_path)
    assert b"AveragePool" not in system.network.graph.tobytes()
    for samples in (voice(2.015), voice(6.015, 12000)):
        wanted = plain_embedding(REAL, kaldi_banks(samples / 32768, "povey"))
        assert cosine(system.hear(samples).observation, wanted) > 0.9999


@pytest.mark.parametrize("path", [gated_network, pytest.param(lambda _: Path(REAL), marks=needs_weights)])
def test_an_embedding_does_not_jump_with_length(tmp_path, path):
    network = Network.from_file(path(tmp_path / "gated.onnx"))
    energies = network.energies(voice(7))[None]
    for frames in (200, 300, 400, 600):
        assert cosine(*(network.embed(energies[:, : frames + more])[0] for more in (0, 2))) > 0.97
