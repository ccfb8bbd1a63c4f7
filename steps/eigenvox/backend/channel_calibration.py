"""Calibration that stays honest when the two sides of a trial share a channel.

Each condition has its own logistic regression, and a gate says from the channel offsets how likely each condition is.
With those chances P for a true speaker, the likelihood ratio is 1 / Σ (P / the condition's ratio). So the most doubtful
of the likely conditions decides, and a huge score cannot argue that the audio is clean. An adapted model has one
condition, since its evidence is measured against its site.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, Self

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import (
    TOWARD_ZERO,
    Calibration,
    balanced,
    fit_ratios,
    has_speech,
    logistic_regression,
    train_calibration,
)
from eigenvox.backend.channel_space import Evidence


class Condition(IntEnum):
    CLEAN = 0
    TEST_ONLY = 1  # only the test came through a channel
    SHARED = 2
    SHARED_NARROWBAND = 3  # where other systems deserve the weight


CONDITION_PRIORS = np.array([0.45, 0.05, 0.3, 0.2])
# Mild simulated channels sound clean, so the gate as trained is never sure of clean audio, and would cap its ratios.
GATE_SHARPNESS = 2
CLEAN_WEIGHT = 0.8  # Clean trials join those through shared channels, so that their expert suits the mildest too.
# Real channels raise scores more than the simulated ones that a channel space was learnt from. So each trial through a
# shared channel also counts with its scores this many deviations higher: in the wideband systems, and in the others.
EXTRA_SHIFTS = {Condition.SHARED: (1, 1), Condition.SHARED_NARROWBAND: (2.3, 1)}
UNKNOWN_CHANNELS = 0.03  # the share of shared channels that make strangers score like the true speaker
FEWEST_TRIALS = 100  # of each label, for narrowband channels to have a regression of their own
FAMILIAR_SHARE = 0.995  # of the trials through simulated channels lie within each limit of what is judged
MOST_AGREEMENT_AT_A_SITE = 0.75
# An adapted model's score, in standard deviations of clean impostors. The last column is the system's own score.
SITE_BLEND = {Evidence.COMPENSATED: 1, Evidence.VOICE: 2.5, Evidence.VOICE_SHARE: -0.7, len(Evidence): 1}
SCORES = [Evidence.COMPENSATED, Evidence.VOICE]
SIGNS = [Evidence.VOICE_SHARE, Evidence.AGREEMENT, Evidence.NOVELTY, Evidence.IMBALANCE]
BLOCK_TRIALS = 2**16


@dataclass(frozen=True, kw_only=True)
class ChannelCalibration(Calibration):
    """The inherited weights are those of the clean condition."""

    kind: ClassVar[str] = "channel calibration"

    evidence_centres: Array  # (systems, columns), where the system's own score follows its evidence
    evidence_scales: Array
    experts: Array  # (inputs, conditions other than clean)
    gate: Array  # (inputs, conditions)
    unknown_channels: float = UNKNOWN_CHANNELS
    most_agreement: float  # A pair whose channel offsets agree more than this is not judged.
    most_score: float  # Nor is a pair that shares a channel, if every system scores it higher than this.
    site_blend: Array  # (systems, columns): the weights of one score that suits any site
    site_weights: Array  # of that score, of q times it, of q, and the offset
    is_adapted: bool = False
    slope: float = 1.0  # These two come from recalibration on labelled trials.
    offset: float = 0.0

    def odds(self, scores: Array, amounts: Array, evidence: Array | None) -> Array:
        assert evidence is not None
        odds = np.empty(len(scores))
        for start in range(0, len(scores), BLOCK_TRIALS):
            rows = slice(start, start + BLOCK_TRIALS)
            trials = scores[rows], amounts[rows], evidence[rows]
            odds[rows] = self._site_inputs(*trials) @ self.site_weights if self.is_adapted else self._mixed(*trials)
        odds = self.slope * odds + self.offset
        return np.where(self.is_unfamiliar(amounts, evidence), np.minimum(odds, 0), odds)

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        """Whether each trial's sides share a channel beyond those that calibration, or adaptation, has met."""
        is_too_high = _lowest_score(evidence) > self.most_score
        is_too_high[is_too_high] = self.shares_a_channel(amounts[is_too_high], evidence[is_too_high])
        return is_too_high | (_agreement(evidence) > self.most_agreement)

    def shares_a_channel(self, amounts: Array, evidence: Array) -> Array:
        """Whether each trial's sides more likely than not share a channel that adaptation could remove."""
        chances = np.exp(_log_chances(self._gate_inputs(amounts, evidence) @ self.gate))
        return (chances[:, Condition.SHARED :].sum(axis=1) > 0.5) & (not self.is_adapted)

    def adapted(self) -> Self:
        return replace(
            super().adapted(), is_adapted=True, most_agreement=MOST_AGREEMENT_AT_A_SITE, slope=1.0, offset=0.0
        )

    def recalibrated(self, scores: Array, amounts: Array, evidence: Array, is_target: Array) -> "ChannelCalibration":
        """Only the slope and the offset are learnt, because one site's trials cannot teach the other conditions."""
        plain, scored = replace(self, slope=1.0, offset=0.0), has_speech(scores)
        inputs = np.column_stack([plain.odds(scores, amounts, evidence), np.ones(len(scores))])[scored]
        slope, offset = fit_ratios(inputs, is_target[scored], np.zeros((2, 2))).tolist()
        fitted = replace(self, slope=slope, offset=offset)
        return fitted.with_impostors([fitted(scores, amounts, evidence)[scored & ~is_target]])

    def _mixed(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        log_chances = _log_chances(self._gate_inputs(amounts, evidence) @ self.gate)
        ratios = [super().odds(scores, amounts, None), self._expert_inputs(amounts, evidence) @ self.experts]
        # The cube keeps this bound on the ratio away from trials that may well be clean.
        not_clean = np.logaddexp.reduce(log_chances[:, Condition.TEST_ONLY :], axis=1)
        unknown = np.log(self.unknown_channels) + log_chances[:, Condition.SHARED] + 3 * not_clean
        return -np.logaddexp.reduce(np.column_stack([log_chances - np.column_stack(ratios), unknown]), axis=1)

    def _expert_inputs(self, amounts: Array, evidence: Array) -> Array:
        """A shared channel swamps the systems' own scores, so the experts see only the evidence."""
        (wide, narrow), q = self._by_band(evidence), self.centred_amounts(amounts)
        return np.column_stack([wide, narrow[:, SCORES], q * wide[:, Evidence.VOICE], q, np.ones(len(q))])

    def _gate_inputs(self, amounts: Array, evidence: Array) -> Array:
        (wide, narrow), q = self._by_band(evidence), self.centred_amounts(amounts)
        for own in (wide, narrow):  # Noise lowers the voices' share, but a high share does not show clean audio.
            own[:, Evidence.VOICE_SHARE] = np.minimum(own[:, Evidence.VOICE_SHARE], 0)
        return np.column_stack([wide[:, SIGNS], narrow[:, SIGNS], q, np.ones(len(q))])

    def _by_band(self, evidence: Array) -> tuple[Array, Array]:
        """The mean evidence of the systems that clean trials use, and that of any others."""
        standard = (evidence - self.evidence_centres[:, :-1]) / self.evidence_scales[:, :-1]
        is_wide = np.isfinite(self.scales)
        wide, narrow = (standard[:, own].sum(axis=1) / max(own.sum(), 1) for own in (is_wide, ~is_wide))
        return wide, narrow

    def _site_inputs(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        blend = ((_joined(scores, evidence) - self.evidence_centres) * self.site_blend).sum(axis=(1, 2))
        q = self.centred_amounts(amounts)
        return np.column_stack([blend, q * blend, q, np.ones(len(q))])


def train_channel_calibration(
    scores: Array, amounts: Array, evidence: Array, is_target: Array, conditions: Array, in_clean_fusion: Array
) -> ChannelCalibration:
    """`evidence` is (trials, systems, columns), and `conditions` gives each trial's Condition."""
    scored = has_speech(scores)
    scores, amounts, evidence, is_target, conditions = (
        own[scored] for own in (scores, amounts, evidence, is_target, conditions)
    )
    if (
        np.bincount(is_target[conditions == Condition.SHARED_NARROWBAND], minlength=2).min() < FEWEST_TRIALS
        or not (conditions == Condition.SHARED).any()
    ):
        conditions = np.minimum(conditions, Condition.SHARED)
    groups = [conditions == condition for condition in range(max(conditions.max(), Condition.SHARED) + 1)]
    clean, shares = groups[Condition.CLEAN], np.zeros(len(scores))
    for rows, prior in zip(groups, CONDITION_PRIORS, strict=False):
        shares[rows] = balanced(is_target[rows], prior)[1]
    shares /= shares.sum()

    joined = _joined(scores, evidence)
    centres = np.tensordot(shares, joined, 1)
    blend = np.zeros_like(centres)
    for column, weight in SITE_BLEND.items():
        blend[:, column] = weight * in_clean_fusion / (joined[clean & ~is_target, :, column].std(axis=0) + 1e-12)
    is_shared = conditions >= Condition.SHARED
    calibration = ChannelCalibration(
        **vars(train_calibration(scores[clean], amounts[clean], is_target[clean], in_clean_fusion)),
        evidence_centres=centres,
        evidence_scales=np.sqrt(np.tensordot(shares, (joined - centres) ** 2, 1)) + 1e-12,
        experts=np.empty(0),
        gate=np.empty(0),
        most_agreement=float(np.quantile(_agreement(evidence[is_shared]), FAMILIAR_SHARE)),
        most_score=float(np.quantile(_lowest_score(evidence[is_shared & is_target]), FAMILIAR_SHARE)),
        site_blend=blend / (in_clean_fusion.sum() * sum(SITE_BLEND.values())),
        site_weights=np.empty(0),
    )

    of_experts, of_gate = calibration._expert_inputs(amounts, evidence), calibration._gate_inputs(amounts, evidence)

    def expert(condition: Condition) -> Array:
        rows = groups[condition]
        sets = [(of_experts[rows], is_target[rows], 1.0)]
        if shifts := EXTRA_SHIFTS.get(condition):
            shifted = evidence[rows]
            shifted[:, :, SCORES] += np.outer(np.where(in_clean_fusion, *shifts), [1, 0.5])
            sets.append((calibration._expert_inputs(amounts[rows], shifted), is_target[rows], 1.0))
        if condition == Condition.SHARED:
            sets.append((of_experts[clean], is_target[clean], CLEAN_WEIGHT))
        labels, weights = np.hstack([balanced(labels, weight) for _, labels, weight in sets])
        inputs, penalty = np.vstack([own for own, _, _ in sets]), _penalty(condition, all(in_clean_fusion))
        return logistic_regression(inputs, labels, weights / weights.sum(), penalty)

    gate = _train_gate(of_gate[is_target], np.column_stack(groups)[is_target], 2 * shares[is_target])
    of_site = calibration._site_inputs(scores[clean], amounts[clean], evidence[clean])
    calibration = replace(
        calibration,
        experts=np.column_stack([expert(Condition(number)) for number in range(1, len(groups))]),
        gate=GATE_SHARPNESS * gate,
        site_weights=fit_ratios(of_site, is_target[clean], TOWARD_ZERO * np.diag([0, 1, 1, 0])),
    )
    ratios = calibration(scores, amounts, evidence)
    return calibration.with_impostors([ratios[rows & ~is_target] for rows in groups])


def _penalty(condition: Condition, all_are_wide: bool) -> Array:
    """On the weights of `_expert_inputs`. There are few trials, so each expert keeps to the evidence that it needs."""
    wide, narrow, unused = np.full(len(Evidence), TOWARD_ZERO), np.full(len(SCORES), TOWARD_ZERO), 1e3
    if condition == Condition.SHARED:
        narrow[:] = unused
    elif condition == Condition.SHARED_NARROWBAND and not all_are_wide:
        wide[len(SCORES) :] = unused
    return np.diag([*wide, *narrow, TOWARD_ZERO, TOWARD_ZERO, 0])


def _train_gate(inputs: Array, is_in: Array, shares: Array) -> Array:
    """Multinomial logistic regression."""
    from scipy.optimize import minimize

    shape = inputs.shape[1], is_in.shape[1]

    def loss(values: Array) -> tuple[float, Array]:
        weights = values.reshape(shape)
        logs, penalised = _log_chances(inputs @ weights), TOWARD_ZERO * np.vstack([weights[:-1], np.zeros(shape[1])])
        gradient = inputs.T @ (shares[:, None] * (np.exp(logs) - is_in)) + penalised
        return float(np.vdot(weights, penalised) / 2 - shares @ logs[is_in]), gradient.ravel()

    return minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x.reshape(shape)


def _log_chances(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def _agreement(evidence: Array) -> Array:
    return evidence[:, :, Evidence.AGREEMENT].mean(axis=1)


def _lowest_score(evidence: Array) -> Array:
    return evidence[:, :, Evidence.COMPENSATED].min(axis=1)


def _joined(scores: Array, evidence: Array) -> Array:
    return np.concatenate([evidence, scores[:, :, None]], axis=2, dtype=np.float64)
