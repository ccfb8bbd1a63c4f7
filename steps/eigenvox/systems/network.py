"""A system whose embeddings come from a pretrained ONNX network that takes Kaldi's filter banks.

The network is data, not code: a model directory holds its graph, and ONNX Runtime runs that.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.fbank import FRAME_SECONDS, SHIFT_SECONDS, filter_energies, log_banks
from eigenvox.frontend.speech import hmm_speech, three_gaussian_speech
from eigenvox.settings import BackendSettings, FeatureSettings, NetworkSettings, SpeechOnlySettings
from eigenvox.store.hub import missing_package
from eigenvox.systems.base import Heard
from eigenvox.systems.campplus import with_gates_by_segment
from eigenvox.systems.embeddings import EmbeddingSystem
from eigenvox.systems.extractor import FULL_SCALE, ExtractorSystem, probe_signal

# The window and the scale of the samples that each maker trains with.
MAKERS = {"3d-speaker": ("povey", 1 / FULL_SCALE), "wespeaker": ("hamming", 1.0)}
# The makers' own exports have no metadata, and differ in the name of their input.
MAKER_OF_INPUT = {"feature": "3d-speaker", "feats": "wespeaker"}
PROBE_FRAMES = 400
ROUNDING = 1e-4  # of an embedding's length
OTHERS = "method=network takes 3D-Speaker's and WeSpeaker's files; run any other with method=extractor"


@dataclass(frozen=True, eq=False)
class Network:
    kind: ClassVar[str] = "network"

    graph: Array  # the bytes of an ONNX file
    window: str = "povey"
    sample_scale: float = 1 / FULL_SCALE  # multiplies samples that are on the 16-bit scale
    sample_rate: int = 16000
    filters: int = 80
    # CAM++ pools 200 frames at a time, and runtimes disagree about a last part that is shorter.
    frame_multiple: int = 200
    piece_frames: int = 6000  # the most that pass through at once, which bounds the memory

    @classmethod
    def from_file(cls, path: Path) -> Network:
        """One of 3D-Speaker's or WeSpeaker's networks, as they or sherpa-onnx publish it."""
        try:
            network = cls(np.frombuffer(path.read_bytes(), np.uint8))
            return replace(network, **_features_of(network._session))._quickened()
        except OSError as error:
            raise EigenvoxError(f"cannot read the network {path}: {error.strerror}") from None
        except EigenvoxError as error:
            raise EigenvoxError(f"{path}: {error}") from None

    def energies(self, samples: Array) -> Array:
        """(frames, filters), from samples on the 16-bit scale at the network's rate. Digital silence gives zeros."""
        return filter_energies(samples * np.float32(self.sample_scale), self.sample_rate, self.filters, self.window)

    def embed(self, windows: Array) -> Array:
        """An embedding for each of (windows, frames, filters), which are `energies`: not logarithms, nor centred."""
        banks, frames = log_banks(windows), windows.shape[1]
        banks -= banks.mean(axis=1, keepdims=True)
        repeated = np.arange(frames + -frames % self.frame_multiple) % frames
        session = self._session
        name = session.get_inputs()[0].name
        try:  # One at a time stays in the cache, and suits a graph whose batch size is fixed.
            embeddings = np.vstack([session.run(None, {name: window[None, repeated]})[-1] for window in banks])
        except MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no other common base.
            raise EigenvoxError(f"the network failed: {error}") from None
        if embeddings.shape[:-1] != (len(windows),) or not np.isfinite(embeddings).all():
            raise EigenvoxError("the network does not give one vector of finite numbers for a recording")
        return embeddings

    def probe(self) -> Array:
        """The embedding of a fixed signal, which identifies the weights however they were exported."""
        vowel = probe_signal(self.sample_rate, seconds=5)
        # Without this chirp, the filters above the vowel would hold only rounding errors, which differ by processor.
        chirp = 30 * np.sin(np.arange(len(vowel)) ** 2 * np.pi / 331)
        return self.embed(self.energies((vowel + chirp).astype(np.float32))[None, :PROBE_FRAMES])[0]

    def _quickened(self) -> Network:
        """With CAM++'s graph rewritten, if the probe shows that nothing else changes."""
        probe = self.probe()
        with suppress(EigenvoxError, LookupError, ValueError):  # Any other graph serves as it is.
            if graph := with_gates_by_segment(self.graph.tobytes()):
                quick = replace(self, graph=np.frombuffer(graph, np.uint8))
                if np.linalg.norm(quick.probe() - probe) <= ROUNDING * np.linalg.norm(probe):
                    return quick
        return self

    @cached_property
    def _session(self) -> Any:
        return _open(self.graph.tobytes())


class NetworkSystem(EmbeddingSystem):
    setting_groups = (NetworkSettings, SpeechOnlySettings, FeatureSettings, BackendSettings)
    hears_audio = True
    # A network seldom gives one person a negative ratio, so less evidence shows a second voice.
    defaults: ClassVar[dict[str, str]] = ExtractorSystem.defaults | {"voice_ratio": "1", "prompt_ratio": "3"}
    defaults |= {"sample_rate": str(Network.sample_rate)}

    @property
    def observing_roles(self) -> list[str]:
        return ["network"]

    def hear(self, samples: Samples) -> Heard:
        """The network hears the pauses too, as it did in training, but not what is muted."""
        network = self.network
        length, shift = (round(network.sample_rate * seconds) for seconds in (FRAME_SECONDS, SHIFT_SECONDS))
        frames = max(0, 1 + (len(samples) - length) // shift)
        count, embeddings, weights = max(1, -(-frames // network.piece_frames)), [], []
        for first, last in pairwise(frames * piece // count for piece in range(count + 1)):
            energies = network.energies(samples[first * shift : (last - 1) * shift + length])
            energies = energies[energies.any(axis=1)]
            if speech_frames := np.count_nonzero(self.is_speech(energies)):
                embeddings.append(network.embed(energies[None])[0])
                weights.append(speech_frames)
        embedding = np.average(embeddings, axis=0, weights=weights) if weights else np.empty(0)
        return Heard(embedding.astype(np.float32), float(sum(weights) * SHIFT_SECONDS))

    def observe_windows(self, samples: Array, windows: Sequence[slice]) -> dict[int, Array]:
        """A longer window is cut to the frames that the network pools at a time, or it would cost twice as much."""
        observed, most = {}, max(self.network.frame_multiple, Network.frame_multiple)
        for number, window in enumerate(windows):
            energies = self.network.energies(samples[window])
            if len(energies := energies[energies.any(axis=1)]):
                observed[number] = self.network.embed(energies[None, max(len(energies) - most, 0) // 2 :][:, :most])[0]
        return observed

    def is_speech(self, energies: Array) -> Array:
        """For each frame of the network's `energies`."""
        with np.errstate(divide="ignore"):
            log_energy = np.log(energies.sum(axis=1))
        if self.settings.vad == "none":
            return np.isfinite(log_energy)
        return (hmm_speech if self.settings.vad == "hmm" else three_gaussian_speech)(log_energy, self.settings)

    @cached_property
    def network(self) -> Network:
        network = self.load("network", Network)
        if network.sample_rate != self.settings.sample_rate:
            raise EigenvoxError(f"this network needs sample_rate={network.sample_rate} on its system's line")
        return network


def _open(graph: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and starts with the import.
    try:
        import onnxruntime
    except ImportError:
        raise missing_package("onnxruntime") from None
    onnxruntime.disable_telemetry_events()
    # A tensor names its outside file under the key "location". The byte before that ends the key's length.
    if b"location" in graph and re.search(rb"[\x00\x08]location", graph):
        raise EigenvoxError("the network keeps weights in other files: save it as one file, without external data")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_pattern = False  # It would plan and keep a block of memory for each length.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=False)
    except MemoryError:
        raise
    except Exception as error:
        raise EigenvoxError(f"it is not an ONNX network that ONNX Runtime can load: {error}") from None


def _features_of(session: Any) -> dict[str, Any]:
    """The fields of a `Network` that say what this one takes."""
    inputs, metadata = session.get_inputs(), session.get_modelmeta().custom_metadata_map
    shapes = [[size if isinstance(size, int) else None for size in each.shape] for each in inputs]
    framework = metadata.get("framework")
    if framework and framework not in MAKERS:
        raise EigenvoxError(f"a {framework} network takes other features than Kaldi's filter banks. {OTHERS}")
    if len(shapes) != 1 or len(shapes[0]) != 3 or shapes[0][1] or (shapes[0][2] or 0) < 2:
        takes = " and ".join(f"{each.name} {each.shape}" for each in inputs)
        raise EigenvoxError(f"the network takes {takes}, not filter banks as [batch, frames, filters]. {OTHERS}")
    maker, rate = framework or MAKER_OF_INPUT.get(inputs[0].name), metadata.get("sample_rate", str(Network.sample_rate))
    if not maker:
        raise EigenvoxError(f"the network does not say which features it takes. {OTHERS}")
    if not (rate.isdecimal() and 4000 <= int(rate) <= 96000):
        raise EigenvoxError(f"the network's sample_rate must lie between 4000 and 96000, and is {rate!r}")
    if (norm := metadata.get("feature_normalize_type")) and norm != "global-mean":
        raise EigenvoxError(f"the network wants its features normalised by {norm}, not by their mean. {OTHERS}")
    window, scale = MAKERS[maker]
    return {"window": window, "sample_scale": scale, "sample_rate": int(rate), "filters": shapes[0][2]}
