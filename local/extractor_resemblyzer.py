"""An extractor for Resemblyzer 0.1.4, a small pretrained speaker encoder whose package includes its weights.

Use it in a conf:

    system resemblyzer method=extractor extractor=local/extractor_resemblyzer.py

To use another model, copy this file. It must define `embed`, and each job imports it once.
"""

import shlex
import sys

import numpy as np
import soxr

from eigenvox.errors import EigenvoxError

MODEL_RATE = 16000
SHORTEST_TO_TRIM = 480  # samples in one window of Resemblyzer's speech detector

try:
    from resemblyzer import VoiceEncoder, preprocess_wav
except ImportError as error:
    # Resemblyzer's own list of dependencies names webrtcvad, which needs a compiler. webrtcvad-wheels replaces it.
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    raise EigenvoxError(
        f"Resemblyzer cannot be imported: {error}. Install it with:\n"
        f"  {pip} torch librosa webrtcvad-wheels\n"
        f"  {pip} --no-deps resemblyzer==0.1.4\n"
        "On Linux, pip's default PyTorch brings several GB of CUDA. To avoid that, install PyTorch's CPU build first."
    ) from None

encoder = VoiceEncoder("cpu", verbose=False)


def embed(samples: np.ndarray, rate: int) -> np.ndarray:
    """Return the 256-dimensional embedding of mono float32 samples in [-1, 1] at `rate` Hz."""
    if rate != MODEL_RATE:
        samples = soxr.resample(samples, rate, MODEL_RATE)
    speech = preprocess_wav(samples) if len(samples) >= SHORTEST_TO_TRIM and samples.any() else samples
    # If Resemblyzer trims everything, it returns one fixed vector, and all such recordings would match each other.
    return encoder.embed_utterance(speech if len(speech) else samples)
