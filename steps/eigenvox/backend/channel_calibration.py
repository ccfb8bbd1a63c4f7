"""Calibration that stays honest when the two sides of a trial share a channel.

There are two opinions, and the more doubtful one decides: 1 / ratio = 1 / first ratio + 1 / second ratio. The first
reads the systems' plain and compensated scores, which rank best. The second reads their voice scores, which a channel
raises least, also one that leaves no sign. Each is

    log ratio = trust * (score - allowance)

Its score is a weighted mean over the systems, so a closer match never gets a lower ratio. The allowance and the
logarithm of the trust are linear in three signs, which each recording gives alone:

- novelty, the geometric mean of the sizes of the two channel offsets, which is about 1 for clean speech;
- how much of the two vectors lies among the training voices;
- the amount of speech.

A system loses weight as the audio grows novel to it, so on a telephone line a narrowband system takes over. Its
signs lose weight too, but more slowly, since a system that is not heard still warns of a channel.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import (
    UNRECOGNISABLE,
    Ratios,
    balanced,
    floored,
    has_speech,
    most_doubtful,
    require_systems,
)
from eigenvox.backend.channel_space import Evidence


class Condition(IntEnum):
    CLEAN = 0
    TEST_ONLY = 1  # Only the test came through a channel.
    SHARED = 2


# Each condition's share of the loss. A larger one for shared channels lets in fewer strangers, and fewer true speakers.
CONDITION_SHARES = {Condition.CLEAN: 0.5, Condition.TEST_ONLY: 0.05, Condition.SHARED: 0.45}
TRAINING_PRIOR = 0.01  # It is that of `verify`, since the highest impostors decide what is safe.
TOWARD_EQUAL = 3e-3  # The systems err together, so a few speakers' trials cannot tell their weights apart.
FADING = 6  # A system's weight falls as this power of its novelty. A fit would choose less, and rank worse on one line.
SIGN_FADING = 2  # The same for its weight in the signs.
USUAL_RANGE = (0.005, 0.995)  # Of these quantiles of a sign. Nothing is known beyond them.


class Inputs(NamedTuple):
    scores: Array  # (3, trials, systems): plain, compensated and voice, in standard deviations of clean impostors
    log_novelties: Array  # (trials, systems)
    signs: Array  # (trials, 4): the three signs less their usual values, and a 1


class Terms(NamedTuple):
    weights: Array  # (trials, systems)
    by_system: Array  # (opinions, trials, systems): the score that each opinion reads
    scores: Array  # (opinions, trials)
    trusts: Array
    opinions: Array


@dataclass(frozen=True, kw_only=True)
class ChannelCalibration(Ratios):
    kind: ClassVar[str] = "calibration for channels"
    is_protected = True

    has_voices: Array  # A system that keeps no voice prints gives its plain score in place of the other two.
    centres: Array  # (3, 1, systems), of clean impostors' scores
    scales: Array
    sign_ranges: Array  # (3, signs): the least, the usual and the greatest
    most_familiar_novelty: float  # of clean trials; it changes only the advice
    fading: float
    sign_fading: float = 0
    system_weights: Array  # as logarithms
    plain_share: Array  # of the first opinion's score
    allowance: Array  # (opinions, 4): of each sign and a constant
    trust: Array

    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        return most_doubtful(self.opinions(scores, amounts, evidence))

    def opinions(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        require_systems(scores, len(self.has_voices))
        return self.terms(self.inputs(scores, amounts, evidence)).opinions

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        return _signs(amounts, evidence, self.sign_fading)[:, 0] > self.most_familiar_novelty

    def inputs(self, scores: Array, amounts: Array, evidence: Array) -> Inputs:
        least, usual, greatest = self.sign_ranges
        signs = np.nan_to_num(np.clip(_signs(amounts, evidence, self.sign_fading), least, greatest) - usual)
        standard = (_scores(scores, evidence, self.has_voices) - self.centres) / self.scales
        return Inputs(standard, evidence[:, :, Evidence.NOVELTY] / 4, np.c_[signs, np.ones(len(signs))])

    def terms(self, inputs: Inputs) -> Terms:
        weights = _shares(self.system_weights - self.fading * inputs.log_novelties)
        plain, compensated, voice = inputs.scores
        count = 2 if self.has_voices.any() else 1  # With no voice scores, the second opinion would repeat the first.
        by_system = np.array([compensated + self.plain_share * (plain - compensated), voice][:count])
        scores = np.einsum("ts,ots->ot", weights, by_system)
        trusts = np.exp((self.trust[:count] @ inputs.signs.T).clip(-50, 50))
        return Terms(weights, by_system, scores, trusts, trusts * (scores - self.allowance[:count] @ inputs.signs.T))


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

    clean, signs = groups[Condition.CLEAN], _signs(amounts, evidence, SIGN_FADING)
    has_voices = np.count_nonzero(evidence[:, :, Evidence.VOICE], axis=0) > 0
    impostors = _scores(scores, evidence, has_voices)[:, clean & ~is_target]
    least, greatest = np.quantile(signs, USUAL_RANGE, axis=0)
    greatest[0], least[1] = np.inf, -np.inf  # Signs that are worse than any in training go on adding doubt.
    greatest[1] = signs[clean, 1].mean()  # A codec can pass for a voice, so a high voice share earns nothing.
    start = ChannelCalibration(
        has_voices=has_voices,
        centres=impostors.mean(axis=1, keepdims=True),
        scales=impostors.std(axis=1, keepdims=True) + 1e-12,
        sign_ranges=np.array([least, signs[clean].mean(axis=0), greatest]),
        most_familiar_novelty=float(np.quantile(signs[clean, 0], USUAL_RANGE[1])),
        fading=FADING,
        sign_fading=SIGN_FADING,
        system_weights=np.zeros(len(has_voices)),
        plain_share=np.array([0.5]),
        allowance=np.array([[0.0, 0, 0, 2], [0, 0, 0, 0]])[: 1 + has_voices.any()],
        trust=np.array([[0.0, 0, 0, 1], [0, 0, 0, 0.5]])[: 1 + has_voices.any()],
    )
    fitted = _fit(start, start.inputs(scores, amounts, evidence), labels, shares)
    ratios = fitted(scores, amounts, evidence)
    return fitted.with_impostors([ratios[rows & ~is_target] for rows in groups.values()])


def _fit(start: ChannelCalibration, inputs: Inputs, labels: Array, shares: Array) -> ChannelCalibration:
    """Minimise the cross-entropy at the training prior."""
    from scipy.optimize import minimize

    free, positive, negative, none = (None, None), (0, None), (None, 0), (0, 0)
    bounds: dict[str, list[tuple[int | None, int | None]]] = {
        "system_weights": [free] * len(start.system_weights),
        "plain_share": [(0, 1)],
        # Novelty never lowers an allowance or raises the trust, and more speech never lowers the trust.
        # The second opinion is for channels that the signs miss, so its trust must not rest on them.
        "allowance": [positive, free, free, free, positive, negative, free, free][: start.allowance.size],
        "trust": [negative, none, positive, free, none, none, none, free][: start.trust.size],
    }
    as_target = shares * labels / (1 - TRAINING_PRIOR) / 2
    as_either = as_target + shares * (1 - labels) / TRAINING_PRIOR / 2

    def unpacked(values: Array) -> ChannelCalibration:
        pieces = zip(bounds, np.split(values, np.cumsum(list(map(len, bounds.values())))[:-1]), strict=True)
        return replace(start, **{name: piece.reshape(getattr(start, name).shape) for name, piece in pieces})  # type: ignore[arg-type]

    def loss(values: Array) -> tuple[float, Array]:
        model = unpacked(values)
        weights, by_system, scores, trusts, opinions = model.terms(inputs)
        ratios = floored(odds := most_doubtful(opinions))
        logits = ratios + np.log(TRAINING_PRIOR / (1 - TRAINING_PRIOR))
        softplus = np.logaddexp(0, logits)
        by_odds = (-as_either * np.expm1(-softplus) - as_target) * (1 - UNRECOGNISABLE * np.exp(-ratios))
        by_opinion = by_odds * np.exp(odds - opinions)
        by_score = by_opinion * trusts
        gradient = [
            np.einsum("ot,ots->s", by_score, weights * (by_system - scores[:, :, None]))
            + TOWARD_EQUAL * model.system_weights,
            by_score[0] @ np.einsum("ts,ts->t", weights, inputs.scores[0] - inputs.scores[1]),
            -by_score @ inputs.signs,
            by_opinion * opinions @ inputs.signs,
        ]
        penalty = TOWARD_EQUAL * model.system_weights @ model.system_weights / 2
        return as_either @ softplus - as_target @ logits + penalty, np.concatenate(gradient, axis=None)

    first = np.concatenate([getattr(start, name) for name in bounds], axis=None)
    limits = [limit for limits in bounds.values() for limit in limits]
    return unpacked(minimize(loss, first, jac=True, method="L-BFGS-B", bounds=limits, options={"ftol": 1e-6}).x)


def _scores(scores: Array, evidence: Array, has_voices: Array) -> Array:
    others = (np.where(has_voices, evidence[:, :, column], scores) for column in (Evidence.COMPENSATED, Evidence.VOICE))
    return np.array([scores, *others], np.float64)


def _signs(amounts: Array, evidence: Array, fading: float) -> Array:
    log_novelties = evidence[:, :, Evidence.NOVELTY].astype(np.float64) / 4
    weights = _shares(-fading * log_novelties)
    log_novelty, voice_share = np.einsum("ts,kts->kt", weights, [log_novelties, evidence[:, :, Evidence.VOICE_SHARE]])
    return np.c_[np.exp(log_novelty), voice_share, amounts]


def _shares(log_weights: Array) -> Array:
    weights = np.exp(log_weights.clip(-300, 300))
    return weights / np.einsum("ts->t", weights)[:, None]
