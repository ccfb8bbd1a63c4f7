"""What `eigenvox verify` does with log-likelihood ratios at its default threshold."""

from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.metrics import Costs, Roc
from eigenvox.settings import DecisionSettings

DEFAULT_COSTS = Costs(DecisionSettings.miss_cost, DecisionSettings.false_accept_cost, DecisionSettings.prior)
DEFAULT_THRESHOLD = DEFAULT_COSTS.threshold
CLEAN = "none"  # the name of the entry for trials through no channel


def best_threshold(roc: Roc) -> float | None:
    """The one with the least cost on these trials, as a user would type it. None if it would accept all or nobody."""
    best = roc.thresholds[DEFAULT_COSTS.dcf(roc.miss, roc.false_accept).argmin()]
    return float(np.floor(100 * best) / 100) if np.isfinite(best) else None


def channel_entry(name: str, ratios: Array, is_target: Array) -> dict[str, Any]:
    """One entry of the run record's `channels`. The two rates are fractions, and the EER is in percent.

    A trial without speech counts as a rejection, and is left out of both Cllrs.
    """
    ratios, is_target = np.asarray(ratios, np.float64), np.asarray(is_target, bool)
    if is_target.all() or not is_target.any():
        raise EigenvoxError(f"the channel {name} needs both target and non-target trials")
    roc = Roc(ratios[is_target], ratios[~is_target])
    misses, false_accepts = roc.errors(DEFAULT_THRESHOLD)
    sides = [side[side != REJECT_SCORE] for side in (roc.targets, roc.nontargets)]
    spoken = Roc(*sides) if all(map(len, sides)) else None
    return {
        "name": name,
        "targets": len(roc.targets),
        "nontargets": len(roc.nontargets),
        "false_accept_rate": int(false_accepts) / len(roc.nontargets),
        "miss_rate": int(misses) / len(roc.targets),
        "eer": 100 * roc.eer(),
        "cllr": spoken.cllr() if spoken else None,
        "min_cllr": spoken.min_cllr() if spoken else None,
    }
