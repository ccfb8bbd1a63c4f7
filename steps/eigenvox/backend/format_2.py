"""The channel calibration that models of format 2 hold. It only scores: nothing trains one any more.

Each of four conditions has a regression, and a gate gives each one's probability P from the channel offsets. The
likelihood ratio is 1 / Σ (P / the condition's ratio). An adapted model has one regression.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import Calibration
from eigenvox.backend.channel_space import Evidence

TEST_ONLY, SHARED = 1, 2  # The conditions are clean, these two, and a shared band limit.
SCORES = [Evidence.COMPENSATED, Evidence.VOICE]
SIGNS = [Evidence.VOICE_SHARE, Evidence.AGREEMENT, Evidence.NOVELTY, Evidence.IMBALANCE]


@dataclass(frozen=True, kw_only=True)
class GatedCalibration(Calibration):
    """The inherited weights are those of the clean condition, where an infinite scale leaves a system out."""

    kind: ClassVar[str] = "channel calibration"
    is_protected = True

    evidence_centres: Array  # (systems, columns), where the system's own score follows its evidence
    evidence_scales: Array
    experts: Array  # (inputs, conditions other than clean)
    gate: Array  # (inputs, conditions)
    unknown_channels: float  # the share of shared channels that make strangers score like the true speaker
    most_agreement: float
    most_score: float  # It is not used, because it rejected the closest matches.
    site_blend: Array  # (systems, columns): the weights of an adapted model's one score
    site_weights: Array
    is_adapted: bool

    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        q = self.centred_amounts(amounts)
        if self.is_adapted:
            columns = np.concatenate([evidence, scores[:, :, None]], axis=2, dtype=np.float64)
            blend = ((columns - self.evidence_centres) * self.site_blend).sum(axis=(1, 2))
            odds = np.column_stack([blend, q * blend, q, np.ones(len(q))]) @ self.site_weights
            return np.where(self.is_unfamiliar(amounts, evidence), np.minimum(odds, -self.offset / self.slope), odds)
        chances, (wide, narrow) = self._log_chances(q, evidence), self._by_band(evidence)
        inputs = np.column_stack([wide, narrow[:, SCORES], q * wide[:, Evidence.VOICE], q, np.ones(len(q))])
        ratios = np.column_stack([super().odds(scores, amounts, evidence), inputs @ self.experts])
        not_clean = np.logaddexp.reduce(chances[:, TEST_ONLY:], axis=1)
        unknown = np.log(self.unknown_channels) + chances[:, SHARED] + 3 * not_clean
        return -np.logaddexp.reduce(np.column_stack([chances - ratios, unknown]), axis=1)

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        if not self.is_adapted:
            return np.exp(self._log_chances(self.centred_amounts(amounts), evidence)[:, SHARED:]).sum(axis=1) > 0.5
        # Offsets at the site have an energy of 1, so only larger ones can show another site that both sides share.
        agreement, novelty = evidence[:, :, [Evidence.AGREEMENT, Evidence.NOVELTY]].mean(axis=1).T
        return (agreement > self.most_agreement) & (np.exp(novelty / 2) > 1 + np.sinh(self.most_agreement))

    def _log_chances(self, q: Array, evidence: Array) -> Array:
        bands = self._by_band(evidence)
        for band in bands:
            band[:, Evidence.VOICE_SHARE] = np.minimum(band[:, Evidence.VOICE_SHARE], 0)
        logits = np.column_stack([*(band[:, SIGNS] for band in bands), q, np.ones(len(q))]) @ self.gate
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def _by_band(self, evidence: Array) -> list[Array]:
        """The mean evidence of the systems that clean trials use, and that of any others."""
        standard = (evidence - self.evidence_centres[:, :-1]) / self.evidence_scales[:, :-1]
        is_wide = np.isfinite(self.scales)
        return [standard[:, band].sum(axis=1) / max(band.sum(), 1) for band in (is_wide, ~is_wide)]
