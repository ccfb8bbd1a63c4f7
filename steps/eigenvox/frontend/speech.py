"""Speech detection from log energies. It is fitted to each utterance, so the gain does not matter."""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.settings import FeatureSettings

DECIBEL = math.log(10) / 10
LEAST_VARIANCE = (0.5 * DECIBEL) ** 2
FEWEST_FRAMES = 10
QUANTILES = 128  # the mixture is fitted to these, so an hour costs no more than a second
ITERATIONS = 8
EVIDENCE_UNIT = 2 * DECIBEL
SUREST_FRAME = 1.0  # bounds one frame's log-likelihood ratio, since neighbours are far from independent


class Level(NamedTuple):
    mean: float
    variance: float
    weight: float

    def coefficients(self) -> tuple[float, float, float]:
        """Of 1, x and x² in the weighted log-likelihood."""
        constant = math.log(self.weight) - (math.log(self.variance) + self.mean**2 / self.variance) / 2
        return constant, self.mean / self.variance, -0.5 / self.variance


def three_gaussian_speech(log_energy: Array, settings: FeatureSettings) -> Array:
    return speech_margin(log_energy, settings) > 0


def hmm_speech(log_energy: Array, settings: FeatureSettings) -> Array:
    """Speech segments rather than frames: short dips stay in, and clicks stay out."""
    # Two Gaussians of one variance give log odds that are linear in the energy.
    evidence = np.clip(speech_margin(log_energy, settings) / EVIDENCE_UNIT, -SUREST_FRAME, SUREST_FRAME)
    return viterbi(evidence, math.log(settings.vad_stay_frames)) & np.isfinite(log_energy)


def speech_margin(log_energy: Array, settings: FeatureSettings) -> Array:
    """How far each frame lies above a threshold between the quietest and the loudest of three Gaussians."""
    audible = np.sort(log_energy[np.isfinite(log_energy)]).astype(np.float64)
    if (
        len(audible) < FEWEST_FRAMES
        or audible[-FEWEST_FRAMES] - audible[len(audible) // 10] < settings.vad_least_range * DECIBEL
    ):
        return np.full(len(log_energy), -np.inf)
    quiet, _, loud = fit_levels(audible[(np.arange(QUANTILES) * 2 + 1) * len(audible) // (2 * QUANTILES)])
    return log_energy - (quiet.mean + settings.vad_threshold * (loud.mean - quiet.mean))


def fit_levels(quantiles: Array) -> list[Level]:
    """Three Gaussians by EM, quietest first."""
    powers = np.array([np.ones(QUANTILES), quantiles, quantiles**2])
    low, high = quantiles[2], quantiles[-3]
    variance = max(((high - low) / 6) ** 2, LEAST_VARIANCE)
    levels = [Level(low + share * (high - low), variance, 1 / 3) for share in (0.1, 0.5, 0.9)]
    for _ in range(ITERATIONS):
        posteriors = np.exp(np.array([level.coefficients() for level in levels]) @ powers) + 1e-300
        levels = [
            Level(first / count, max(second / count - (first / count) ** 2, LEAST_VARIANCE), count / QUANTILES)
            for count, first, second in (posteriors / posteriors.sum(axis=0) @ powers.T).tolist()
        ]
    return sorted(levels)


def viterbi(evidence: Array, switch_cost: float) -> Array:
    """The best path through two states. Only the lead of one over the other matters, and a switch bounds it."""

    def step(lead: float, more: float) -> float:
        return more + (switch_cost if lead > switch_cost else -switch_cost if lead < -switch_cost else lead)

    running: Iterable[float] = accumulate(evidence.tolist(), step)
    leads = np.fromiter(running, np.float64, len(evidence))
    settled = np.abs(leads) > switch_cost
    settled[-1:] = True
    anchors = np.flatnonzero(settled)  # any other frame follows the next of these
    return leads[np.repeat(anchors, np.diff(anchors, prepend=-1))] > 0


def without_quietest(speech: Array, log_energy: Array, share: float) -> Array:
    frames = np.flatnonzero(speech)
    kept = speech.copy()
    kept[frames[np.argsort(log_energy[frames], kind="stable")[: int(share * len(frames))]]] = False
    return kept
