"""The calibration of an adapted model: that of the model it was made from, moved to suit the site's impostors.

A few people's trials show where a site's impostors lie and how they spread. They say little about true speakers, whose
recordings often come from one sitting, so the slope stays as it was trained.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import KEPT_RANKS, Ratios, floored

# The ratios move only if the false accepts to expect at the default threshold lie outside this range.
FEWEST_FALSE_ACCEPTS, MOST_FALSE_ACCEPTS = 0.003, 0.01
SPREAD_QUANTILE = 0.9  # The spread is that of the upper side, but leaves out any true speakers with a wrong label.
NOMINAL_TRIALS = 100_000  # The fitted distribution is kept as if it were this many impostors.


@dataclass(frozen=True, kw_only=True)
class SiteCalibration(Ratios):
    kind: ClassVar[str] = "calibration for a site"

    trained: Ratios
    shift: float

    @property
    def is_protected(self) -> bool:
        return self.trained.is_protected

    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        return self.trained.slope * self.trained.odds(scores, amounts, evidence) + self.trained.offset + self.shift

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        return self.trained.is_unfamiliar(amounts, evidence)


def train_site_calibration(trained: Ratios, impostors: Array, people: int, threshold: float) -> SiteCalibration:
    """`impostors` are the trained calibration's log ratios, with no floor, on trials between this many people.

    Student's distribution allows for how few they are.
    """
    from scipy.special import ndtri, stdtrit

    middle, upper = np.quantile(impostors, [0.5, SPREAD_QUANTILE])

    def reached_by(share: Array) -> Array:
        return middle - (upper - middle) / ndtri(SPREAD_QUANTILE) * stdtrit(people - 1, share)

    shift = float(threshold - np.clip(threshold, *reached_by(np.array([MOST_FALSE_ACCEPTS, FEWEST_FALSE_ACCEPTS]))))
    ranks = np.unique(np.geomspace(1, NOMINAL_TRIALS, KEPT_RANKS).round().astype(int) - 1)
    return SiteCalibration(
        trained=trained,
        shift=shift,
        unrecognisable=trained.unrecognisable,
        half_worth_seconds=trained.half_worth_seconds,
        impostor_ranks=ranks,
        impostor_ratios=floored(reached_by((ranks + 0.5) / NOMINAL_TRIALS) + shift, trained.unrecognisable),
    )
