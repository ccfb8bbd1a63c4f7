"""Calibration that stays honest when the two sides of a trial share a channel.

Each condition has its own logistic regression, and a gate says from the evidence how likely each condition is. The
chances that the speaker is the enrolled one are then mixed, not the log ratios, so no one condition's huge ratio can
outvote the others. An adapted model has one condition, since its evidence is measured against its site.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, Self

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import (
    TOWARD_EQUAL,
    TOWARD_ZERO,
    Calibration,
    balanced,
    fit_ratios,
    has_speech,
    train_calibration,
)
from eigenvox.backend.channel_space import Evidence


class Condition(IntEnum):
    CLEAN = 0
    TEST_ONLY = 1  # only the test came through a channel
    SHARED = 2
    SHARED_NARROWBAND = 3  # where other systems deserve the weight


CONDITION_PRIORS = np.array([0.9, 0.05, 0.03, 0.02])
FEWEST_TRIALS = 100  # of each label, for narrowband channels to have a regression of their own
FAMILIAR_SHARE = 0.995  # of the simulated shared channels lie within the limit of what is judged
MOST_AGREEMENT_AT_A_SITE = 0.75
BLOCK_TRIALS = 2**16


@dataclass(frozen=True, kw_only=True)
class ChannelCalibration(Calibration):
    """The inherited weights are those of the clean condition."""

    kind: ClassVar[str] = "channel calibration"

    evidence_centres: Array  # (systems, columns), where the system's own score follows its evidence
    evidence_scales: Array
    experts: Array  # (inputs, conditions other than clean)
    gate: Array  # (inputs, conditions)
    most_agreement: float  # A pair whose channel offsets agree more than this is not judged.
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
        return np.where(self.is_unfamiliar(evidence), np.minimum(odds, 0), odds)

    def is_unfamiliar(self, evidence: Array) -> Array:
        """Whether each trial's sides share a channel beyond those that calibration, or adaptation, has met."""
        return evidence[:, :, Evidence.AGREEMENT].mean(axis=1) > self.most_agreement

    def shares_a_channel(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        """Whether each trial's sides more likely than not share a channel that adaptation could remove."""
        of_experts, of_gate = self._inputs(scores, amounts, evidence)
        either = np.logaddexp(0, self._by_condition(scores, amounts, of_experts))
        chances = np.exp(_log_chances(of_gate @ self.gate + either))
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
        of_experts, of_gate = self._inputs(scores, amounts, evidence)
        impostor = of_gate @ self.gate
        target = impostor + self._by_condition(scores, amounts, of_experts)
        return np.logaddexp.reduce(target, axis=1) - np.logaddexp.reduce(impostor, axis=1)

    def _by_condition(self, scores: Array, amounts: Array, of_experts: Array) -> Array:
        """Each condition's log ratio."""
        return np.column_stack([super().odds(scores, amounts, None), of_experts @ self.experts])

    def _inputs(self, scores: Array, amounts: Array, evidence: Array) -> tuple[Array, Array]:
        """For the experts, and for the gate. Each starts with two columns for each system, and averages the rest."""
        columns = (_joined(scores, evidence) - self.evidence_centres) / self.evidence_scales
        means, q = columns.mean(axis=1), self.centred_amounts(amounts)

        def inputs(first: Evidence, second: Evidence, averaged: Array) -> Array:
            rest = np.delete(averaged, [first, second], axis=1)
            own = [columns[:, :, first], columns[:, :, second]]
            return np.column_stack([*own, rest, q * means[:, first], q, np.ones(len(q))])

        # A shared channel swamps the systems' own scores, so only the gate sees those.
        of_experts = inputs(Evidence.COMPENSATED, Evidence.VOICE, means[:, :-1])
        return of_experts, inputs(Evidence.AGREEMENT, Evidence.NOVELTY, means)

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
        shares[rows] = prior * balanced(is_target[rows])[1]
    shares /= shares.sum()

    joined = _joined(scores, evidence)
    centres = np.tensordot(shares, joined, 1)
    blend = np.zeros_like(centres)
    blended = [Evidence.COMPENSATED, Evidence.VOICE, -1]
    blend[:, blended] = in_clean_fusion[:, None] / (joined[clean & ~is_target][:, :, blended].std(axis=0) + 1e-12)
    agreements = evidence[conditions >= Condition.SHARED, :, Evidence.AGREEMENT].mean(axis=1)
    calibration = ChannelCalibration(
        **vars(train_calibration(scores[clean], amounts[clean], is_target[clean], in_clean_fusion)),
        evidence_centres=centres,
        evidence_scales=np.sqrt(np.tensordot(shares, (joined - centres) ** 2, 1)) + 1e-12,
        experts=np.empty(0),
        gate=np.empty(0),
        most_agreement=float(np.quantile(agreements, FAMILIAR_SHARE)),
        site_blend=blend / np.count_nonzero(blend),
        site_weights=np.empty(0),
    )

    of_experts, of_gate = calibration._inputs(scores, amounts, evidence)
    penalty, systems = TOWARD_ZERO * np.diag(np.r_[np.ones(of_experts.shape[1] - 1), 0]), scores.shape[1]
    penalty[: 2 * systems, : 2 * systems] += TOWARD_EQUAL * np.kron(np.eye(2), np.eye(systems) - 1 / systems)
    experts = [fit_ratios(of_experts[rows], is_target[rows], penalty) for rows in groups[1:]]
    of_site = calibration._site_inputs(scores[clean], amounts[clean], evidence[clean])
    calibration = replace(calibration, experts=np.column_stack(experts))
    either = np.logaddexp(0, calibration._by_condition(scores, amounts, of_experts))
    calibration = replace(
        calibration,
        gate=_train_gate(of_gate, either, np.column_stack(groups), shares),
        site_weights=fit_ratios(of_site, is_target[clean], TOWARD_ZERO * np.diag([0, 1, 1, 0])),
    )
    ratios = calibration(scores, amounts, evidence)
    return calibration.with_impostors([ratios[rows & ~is_target] for rows in groups])


def _train_gate(inputs: Array, either: Array, is_in: Array, shares: Array) -> Array:
    """Multinomial logistic regression. `either` turns an impostor's log weight into that of any speaker."""
    from scipy.optimize import minimize

    shape = inputs.shape[1], is_in.shape[1]

    def loss(values: Array) -> tuple[float, Array]:
        weights = values.reshape(shape)
        logs, penalised = (
            _log_chances(inputs @ weights + either),
            TOWARD_ZERO * np.vstack([weights[:-1], np.zeros(shape[1])]),
        )
        gradient = inputs.T @ (shares[:, None] * (np.exp(logs) - is_in)) + penalised
        return float(np.vdot(weights, penalised) / 2 - shares @ logs[is_in]), gradient.ravel()

    return minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x.reshape(shape)


def _log_chances(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def _joined(scores: Array, evidence: Array) -> Array:
    return np.concatenate([evidence, scores[:, :, None]], axis=2, dtype=np.float64)
