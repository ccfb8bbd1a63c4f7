"""A system whose embeddings come from the user's own function of audio, such as a neural network.

A model directory never holds or names that code. It holds a probe, a test signal with the embedding that it gave in
training, by which the function that a caller supplies is recognised.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from runpy import run_path
from typing import Any, ClassVar

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.nonspeech import Muted
from eigenvox.frontend.pipeline import FrontEnd
from eigenvox.settings import BackendSettings, ExtractorSettings, FeatureSettings, SpeechOnlySettings
from eigenvox.systems.base import Extractor, Heard
from eigenvox.systems.embeddings import EmbeddingSystem

FULL_SCALE = 32768
PROBE_SECONDS = 3
PROBE_TOLERANCE = 0.01  # of the embedding's length: other processors round otherwise
ONE_AT_A_TIME = threading.RLock()  # The user's code need not be safe for threads.

Embed = Callable[[Array, int], Any]


@dataclass(frozen=True)
class Probe:
    kind: ClassVar[str] = "extractor's probe"

    samples: Array
    embedding: Array

    @classmethod
    def of(cls, extractor: Extractor, rate: int) -> Probe:
        samples = probe_signal(rate, PROBE_SECONDS)
        return cls(samples, embed(extractor, samples, rate))

    def recognises(self, extractor: Extractor, rate: int) -> bool:
        return is_same_embedding(embed(extractor, self.samples, rate), self.embedding)


class ExtractorSystem(EmbeddingSystem):
    setting_groups = (ExtractorSettings, SpeechOnlySettings, FeatureSettings, BackendSettings)
    hears_audio = True
    defaults: ClassVar[dict[str, str]] = EmbeddingSystem.defaults | {"channel_whitening": "0.5", "voice_rank": "0"}

    @property
    def observing_roles(self) -> list[str]:
        return ["probe"]

    def hear(self, samples: Samples) -> Heard:
        """Our own detector finds the speech, since an extractor gives some vector even for silence."""
        extractor, frames = self.extractor, len(self._front_end(samples).frames)
        embedding = (
            embed(extractor, samples.rest() if isinstance(samples, Muted) else samples[:], self.settings.sample_rate)
            if frames
            else np.empty(0, np.float32)
        )
        return Heard(embedding, frames * self.settings.frame_shift / 1000)

    @cached_property
    def extractor(self) -> Extractor:
        """The one among the caller's that gives the probe's embedding."""
        if not self.extractors:
            raise EigenvoxError(
                "this model needs the extractor that it was trained with: name it with --extractor FILE.py"
            )
        probe = self.load("probe", Probe)
        for extractor in self.extractors:
            if probe.recognises(extractor, self.settings.sample_rate):
                return extractor
        raise EigenvoxError(
            f"{' and '.join(map(_name, self.extractors))} gives other vectors than the model was trained with. "
            "Use the same extractor and weights, with nothing random such as dropout."
        )

    @cached_property
    def _front_end(self) -> FrontEnd:
        return FrontEnd(self.settings)


def probe_signal(rate: int, seconds: int) -> Array:
    """A gliding vowel in syllables, so that a speech detector lets it through."""
    time = np.arange(seconds * rate) / rate
    pitch, formant = 140 + 25 * np.sin(4 * time), 700 + 350 * np.sin(9 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    vowel = sum(np.sin(n * phase) / (1 + ((n * pitch - formant) / 400) ** 2) for n in range(1, 22))
    return (2000 * vowel * (1.1 + np.sin(20 * time))).astype(np.float32)


def is_same_embedding(found: Array, wanted: Array) -> bool:
    return found.shape == wanted.shape and bool(
        np.linalg.norm(found - wanted) <= PROBE_TOLERANCE * np.linalg.norm(wanted)
    )


def embed(extractor: Extractor, samples: Array, rate: int) -> Array:
    """`samples` are on the 16-bit scale, and the user's function gets them between -1 and 1."""
    try:
        with ONE_AT_A_TIME:
            function = _load(extractor) if isinstance(extractor, Path) else extractor
            embedding = np.asarray(function(samples / np.float32(FULL_SCALE), rate), np.float32)
    except EigenvoxError, MemoryError:
        raise
    except Exception as error:
        raise EigenvoxError(f"{_name(extractor)} failed with {type(error).__name__}: {error}") from error
    if embedding.shape[-1:] != (embedding.size,) or not embedding.size or not np.isfinite(embedding).all():
        raise EigenvoxError(f"{_name(extractor)} must return one vector of finite numbers, not {embedding!r:.80}")
    return embedding.ravel()


@cache
def _load(path: Path) -> Embed:
    function = run_path(str(path), run_name=path.stem).get("embed")
    if not callable(function):
        raise EigenvoxError(f"{path} must define the function embed(samples, rate)")
    return function


def _name(extractor: Extractor) -> str:
    return str(extractor) if isinstance(extractor, Path) else "the extractor"
