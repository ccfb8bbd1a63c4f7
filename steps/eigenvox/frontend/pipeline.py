"""The whole front end: cepstra, deltas, speech detection and normalisation."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples, per_thread
from eigenvox.frontend import normalise, speech
from eigenvox.frontend.deltas import with_deltas
from eigenvox.frontend.mfcc import Mfcc
from eigenvox.frontend.timing import Span, frame_centres, inside
from eigenvox.settings import FeatureSettings


class Features(NamedTuple):
    frames: Array  # the speech frames alone, normalised
    is_speech: Array  # for every frame, so that alignments can find theirs


class FrontEnd:
    def __init__(self, settings: FeatureSettings, max_seconds: float = 0) -> None:
        self.settings = settings
        self.max_frames = round(1000 * max_seconds / settings.frame_shift)

    def __call__(self, samples: Samples, marks: Sequence[Span] | None = None) -> Features:
        """`marks` are stretches of speech from a transcript, which take the detector's place."""
        pieces = self.pieces(samples, marks)
        frames, is_speech = next(pieces)
        if len(is_speech) == self._frame_count(samples):
            return Features(frames, is_speech)
        values, masks = bytearray(frames.tobytes()), [is_speech]  # It grows in place, where joining would copy it all.
        for frames, is_speech in pieces:
            values.extend(frames.tobytes())
            masks.append(is_speech)
        return Features(np.frombuffer(values, np.float32).reshape(-1, frames.shape[1]), np.concatenate(masks))

    def pieces(self, samples: Samples, marks: Sequence[Span] | None = None) -> Iterator[Features]:
        """A long utterance is analysed in pieces, each as if alone, so that memory does not grow with its length."""
        shift, length = self.settings.shift_samples, self.settings.frame_samples
        frames = self._frame_count(samples)
        most = 60_000 * self.settings.piece_minutes / self.settings.frame_shift or math.inf
        count, wanted = max(1, math.ceil(frames / most)), self.max_frames
        for first, last in pairwise(frames * piece // count for piece in range(count + 1)):
            cepstra, log_energy = self.mfcc(
                samples[first * shift : (last - 1) * shift + length if last < frames else None]
            )
            piece = self.from_cepstra(cepstra, log_energy, self.marked(first, last, marks), wanted)
            wanted -= len(piece.frames)
            yield piece

    @per_thread
    def mfcc(self) -> Mfcc:
        return Mfcc(self.settings)

    def marked(self, first: int, last: int, marks: Sequence[Span] | None) -> Array | None:
        return None if marks is None else inside(frame_centres(np.arange(first, last), self.settings), marks)

    def from_cepstra(
        self, cepstra: Array, log_energy: Array, marked: Array | None = None, most: int | None = None
    ) -> Features:
        """`marked` frames, from a transcript or Kaldi's vad.scp, take the detector's place."""
        is_speech = self._detect(log_energy) if marked is None else marked & np.isfinite(log_energy)
        if self.settings.drop_quietest:
            is_speech = speech.without_quietest(is_speech, log_energy, self.settings.drop_quietest)
        if self.max_frames:
            is_speech &= np.cumsum(is_speech) <= (self.max_frames if most is None else most)
        frames = with_deltas(cepstra, self.settings.delta_order, self.settings.delta_window).compress(is_speech, axis=0)
        return Features(self._normalise(frames) if len(frames) else frames, is_speech)

    def _frame_count(self, samples: Samples) -> int:
        return max(0, 1 + (len(samples) - self.settings.frame_samples) // self.settings.shift_samples)

    def _detect(self, log_energy: Array) -> Array:
        match self.settings.vad:
            case "gmm":
                return speech.three_gaussian_speech(log_energy, self.settings)
            case "hmm":
                return speech.hmm_speech(log_energy, self.settings)
            case "none":
                return np.isfinite(log_energy)

    def _normalise(self, frames: Array) -> Array:
        match self.settings.feature_norm:
            case "none":
                return frames
            case "gain":
                return np.hstack([normalise.subtract_mean(frames[:, :1]), frames[:, 1:]])
            case "mean" | "by_length":
                return normalise.subtract_mean(frames)
            case "mean_variance":
                return normalise.standardise(frames)
            case "gaussianise":
                return normalise.gaussianise(frames, self.settings.gaussianise_window)
