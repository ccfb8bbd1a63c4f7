"""What `eigenvox verify` does with log-likelihood ratios at its default threshold."""

from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.metrics import Costs, Roc
from eigenvox.settings import DecisionSettings

_DEFAULTS = DecisionSettings()
DEFAULT_THRESHOLD = Costs(_DEFAULTS.miss_cost, _DEFAULTS.false_accept_cost, _DEFAULTS.prior).threshold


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
