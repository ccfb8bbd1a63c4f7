"""The calibration of an adapted model: that of the model it was made from, moved to suit the site's impostors.

A few people's trials show where a site's impostors lie and how they spread. They say little about true speakers, whose
recordings often come from one sitting, so the slope stays as it was trained.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import Ratios, floored, most_doubtful

# The false accepts to expect at the default threshold. Strangers of the enrolled person's gender make about twice as
# many. The first opinion moves only if it lies outside this range.
FEWEST_FALSE_ACCEPTS, MOST_FALSE_ACCEPTS = 0.001, 0.005
SPREAD_QUANTILE = 0.9  # The spread is that of the upper side, but leaves out any true speakers with a wrong label.
# The second opinion ranks worse, and guards against channels that are not known. At a known site its threshold lies
# this many standard deviations nearer to the impostors than the first's.
SECOND_LEEWAY = 2
DRAWN_IMPOSTORS = 100_000


@dataclass(frozen=True, kw_only=True)
class SiteCalibration(Ratios):
    kind: ClassVar[str] = "calibration for a site"

    trained: Ratios
    shift: Array  # of each opinion

    @property
    def is_protected(self) -> bool:
        return self.trained.is_protected

    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        return self.moved(self.trained.opinions(scores, amounts, evidence))

    def moved(self, opinions: Array) -> Array:
        """The site's log ratios, with no floor, from the trained calibration's opinions."""
        slope, offset = self.trained.slope, self.trained.offset
        return slope * most_doubtful(opinions + np.reshape(self.shift, (-1, 1)) / slope) + offset

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        return self.trained.is_unfamiliar(amounts, evidence)


def train_site_calibration(trained: Ratios, impostors: Array, people: int, threshold: float) -> SiteCalibration:
    """`impostors` are the trained calibration's opinions on trials between this many people, a row for each opinion.

    Each opinion is nearly normal, though their combination is not. Student's distribution allows for how few the
    people are.
    """
    from scipy.special import ndtri

    middle, upper = np.quantile(impostors, [0.5, SPREAD_QUANTILE], axis=1, keepdims=True)
    spread, lots = (upper - middle) / ndtri(SPREAD_QUANTILE), np.random.default_rng(0)
    correlations = np.atleast_2d(np.corrcoef(impostors))
    deviations = lots.multivariate_normal(np.zeros(len(impostors)), correlations, DRAWN_IMPOSTORS).T
    freedom = people * (people - 1) / 4  # It is half the pairs, because pairs that share a person are alike.
    deviations /= np.sqrt(lots.chisquare(freedom, DRAWN_IMPOSTORS) / freedom)

    def shift_to_accept(least_deviations: Array | float) -> Array:
        return threshold - trained.offset - trained.slope * (middle + spread * least_deviations)[:, 0]

    leeway = SECOND_LEEWAY * np.arange(len(impostors))[:, None]
    shift = shift_to_accept(np.quantile((deviations + leeway).min(axis=0), 1 - MOST_FALSE_ACCEPTS) - leeway)
    shift[0] = np.clip(0, shift_to_accept(np.quantile(deviations[0], 1 - FEWEST_FALSE_ACCEPTS))[0], shift[0])
    floor, half_worth = trained.unrecognisable, trained.half_worth_seconds
    moved = SiteCalibration(trained=trained, shift=shift, unrecognisable=floor, half_worth_seconds=half_worth)
    return moved.with_impostors([floored(moved.moved(middle + spread * deviations), floor)])
