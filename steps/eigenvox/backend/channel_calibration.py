"""Calibration that stays honest when the two sides of a trial share a channel.

    log ratio = trust * (score - allowance)

The score is a weighted mean of the systems' scores, so a closer match never gets a lower ratio. The rest depends on
three signs, which each recording gives alone:

- novelty, the geometric mean of the sizes of the two channel offsets, which is about 1 for clean speech;
- how much of the two vectors lies among the training voices;
- the amount of speech.

The allowance is linear in the signs, and so is the logarithm of the trust. A system loses weight as the audio grows
novel to it, so on a telephone line a narrowband system takes over. One loss fits everything.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import UNRECOGNISABLE, Ratios, balanced, floored, has_speech, require_systems
from eigenvox.backend.channel_space import Evidence


class Condition(IntEnum):
    CLEAN = 0
    TEST_ONLY = 1  # Only the test came through a channel.
    SHARED = 2


# Each condition's share of the loss. A larger one for shared channels makes the model warier of mildly unusual audio.
CONDITION_SHARES = {Condition.CLEAN: 0.8, Condition.TEST_ONLY: 0.05, Condition.SHARED: 0.15}
TRAINING_PRIOR = 0.02  # It is near that of `verify`, since the highest impostors decide what is safe.
TOWARD_EQUAL = 3e-3  # The scores err together, so a few speakers' trials cannot tell their weights apart.
USUAL_RANGE = (0.005, 0.995)  # Of these quantiles of a sign. Nothing is known beyond them.


class Inputs(NamedTuple):
    scores: Array  # (trials, systems, 3), in standard deviations of clean impostors
    novelties: Array  # (trials, systems): the logarithm of each system's novelty, doubled
    signs: Array  # (trials, 4): the three signs less their usual values, and a 1


@dataclass(frozen=True, kw_only=True)
class ChannelCalibration(Ratios):
    """Each system has three kinds of score: its plain one, and the compensated and voice scores of its evidence."""

    kind: ClassVar[str] = "calibration for channels"
    is_protected = True

    centres: Array  # (systems, 3), of clean impostors' scores
    scales: Array
    has_score: Array  # A system that keeps no voice prints has only its plain score.
    sign_ranges: Array  # (3, signs): the least, the usual and the greatest
    most_familiar_novelty: float  # of clean trials; it changes only the advice
    # A score's weight is in proportion to exp(its system's + its kind's - its kind's fading * log novelty).
    system_weights: Array
    kind_weights: Array
    fading: Array
    allowance: Array  # of each sign, and a constant
    trust: Array

    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        require_systems(scores, len(self.scales))
        *_, trust, margin = self.terms(self.inputs(scores, amounts, evidence))
        return trust * margin

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        return _signs(amounts, evidence)[:, 0] > self.most_familiar_novelty

    def inputs(self, scores: Array, amounts: Array, evidence: Array) -> Inputs:
        least, usual, greatest = self.sign_ranges
        signs = np.nan_to_num(np.clip(_signs(amounts, evidence), least, greatest) - usual)
        standard = (_scores(scores, evidence) - self.centres) / self.scales
        return Inputs(standard, evidence[:, :, Evidence.NOVELTY] / 2, np.c_[signs, np.ones(len(signs))])

    def terms(self, inputs: Inputs) -> tuple[Array, Array, Array, Array]:
        """For each trial: the weights, the weighted score, the trust, and the score less the allowance."""
        logs = self.system_weights[:, None] + self.kind_weights - self.fading * inputs.novelties[:, :, None]
        weights = self.has_score * np.exp(logs.clip(-50, 50))
        weights /= np.einsum("tsk->t", weights)[:, None, None]
        score = np.einsum("tsk,tsk->t", weights, inputs.scores)
        return weights, score, np.exp((inputs.signs @ self.trust).clip(-50, 50)), score - inputs.signs @ self.allowance


def train_channel_calibration(
    scores: Array, amounts: Array, evidence: Array, is_target: Array, conditions: Array
) -> ChannelCalibration:
    """`conditions` gives each trial's Condition."""
    scored = has_speech(scores)
    scores, amounts, evidence, is_target, conditions = (
        values[scored] for values in (scores, amounts, evidence, is_target, conditions)
    )
    groups = {condition: conditions == condition for condition in Condition}
    labels, shares = np.zeros((2, len(scores)))
    for condition, rows in groups.items():
        labels[rows], shares[rows] = balanced(is_target[rows], CONDITION_SHARES[condition])

    clean, signs = groups[Condition.CLEAN], _signs(amounts, evidence)
    impostors, (least, greatest) = (
        _scores(scores, evidence)[clean & ~is_target],
        np.quantile(signs, USUAL_RANGE, axis=0),
    )
    # Signs that are worse than any in training go on adding doubt.
    greatest[0], least[1] = np.inf, -np.inf
    start = ChannelCalibration(
        centres=impostors.mean(axis=0),
        scales=impostors.std(axis=0) + 1e-12,
        has_score=np.c_[np.ones(scores.shape[1], bool), impostors[:, :, 1:].any(axis=0)],
        sign_ranges=np.array([least, signs[clean].mean(axis=0), greatest]),
        most_familiar_novelty=float(np.quantile(signs[clean, 0], USUAL_RANGE[1])),
        system_weights=np.zeros(scores.shape[1]),
        kind_weights=np.zeros(3),
        fading=np.ones(3),
        allowance=np.array([0.0, 0, 0, 2]),
        trust=np.array([0.0, 0, 0, 1]),
    )
    fitted = _fit(start, start.inputs(scores, amounts, evidence), labels, shares)
    ratios = fitted(scores, amounts, evidence)
    return fitted.with_impostors([ratios[rows & ~is_target] for rows in groups.values()])


def _fit(start: ChannelCalibration, inputs: Inputs, labels: Array, shares: Array) -> ChannelCalibration:
    """Minimise the cross-entropy at the training prior."""
    from scipy.optimize import minimize

    free, positive, negative = (None, None), (0, None), (None, 0)
    bounds: dict[str, list[tuple[int | None, int | None]]] = {
        "system_weights": [free] * len(start.system_weights),
        "kind_weights": [free] * 3,
        "fading": [positive] * 3,
        # Novelty never lowers the allowance or raises the trust, and a voice that is known never lowers the trust.
        "allowance": [positive, free, free, free],
        "trust": [negative, positive, free, free],
    }
    as_target = shares * labels / (1 - TRAINING_PRIOR) / 2
    as_either = as_target + shares * (1 - labels) / TRAINING_PRIOR / 2

    def unpacked(values: Array) -> ChannelCalibration:
        pieces: Any = np.split(values, np.cumsum(list(map(len, bounds.values())))[:-1])
        return replace(start, **dict(zip(bounds, pieces, strict=True)))

    def loss(values: Array) -> tuple[float, Array]:
        model = unpacked(values)
        weights, score, trust, margin = model.terms(inputs)
        ratios = floored(trust * margin)
        logits = ratios + np.log(TRAINING_PRIOR / (1 - TRAINING_PRIOR))
        softplus = np.logaddexp(0, logits)
        by_margin = trust * (-as_either * np.expm1(-softplus) - as_target) * (1 - UNRECOGNISABLE * np.exp(-ratios))
        by_logs = by_margin[:, None, None] * weights * (inputs.scores - score[:, None, None])
        by_weights = np.einsum("tsk->sk", by_logs)
        gradient = np.r_[
            by_weights.sum(axis=1),
            by_weights.sum(axis=0),
            -inputs.novelties.ravel() @ by_logs.reshape(-1, 3),
            -by_margin @ inputs.signs,
            by_margin * margin @ inputs.signs,
        ]
        uneven = np.r_[model.system_weights, model.kind_weights, model.fading - model.fading.mean(), np.zeros(8)]
        entropy = as_either @ softplus - as_target @ logits
        return entropy + TOWARD_EQUAL * uneven @ uneven / 2, gradient + TOWARD_EQUAL * uneven

    first = np.concatenate([getattr(start, name) for name in bounds])
    limits = [limit for limits in bounds.values() for limit in limits]
    return unpacked(minimize(loss, first, jac=True, method="L-BFGS-B", bounds=limits, options={"ftol": 1e-6}).x)


def _scores(scores: Array, evidence: Array) -> Array:
    return np.dstack([scores, evidence[:, :, [Evidence.COMPENSATED, Evidence.VOICE]]]).astype(np.float64)


def _signs(amounts: Array, evidence: Array) -> Array:
    log_energies, voice_share = evidence[:, :, [Evidence.NOVELTY, Evidence.VOICE_SHARE]].mean(axis=1).T
    return np.c_[np.exp(log_energies / 4), voice_share, amounts]
